//! Validation on produce, on brokers that learn of schemas from another.

use crate::harness::*;

/// Names the schema `id`, and holds the Avro record `{"x": 1}`.
fn value(id: u64) -> String {
    format!("\0\0\0\0{}\x02", char::from(id as u8))
}

#[test]
fn a_schema_counts_everywhere_at_once_and_a_broker_that_is_cut_off_refuses_none_for_good() {
    let mut cluster = Cluster::start(3, &[]);
    let topic =
        cluster.create_on("orders", &[&[1], &[2], &[3]], &[("klamm.validate.value", "full")]);
    let produce = |node: &Node, index, id| {
        let request = produce_request(&topic, &[(index, batch(&[&value(id)]))]);
        produced(node.ask(&request)).error_code
    };
    for (id, kind) in [(1, "int"), (2, "long")] {
        let registered =
            cluster[id as i32].registry().register("orders-value", &avro_record("R", kind));
        assert_eq!(registered, Ok(id));
        for index in 0..3 {
            assert_eq!(produce(&cluster[index + 1], index, id), ErrorCode::NONE);
            assert_eq!(produce(&cluster[index + 1], index, id + 1), ErrorCode::INVALID_RECORD);
        }
    }

    [2, 3].into_iter().for_each(|id| cluster[id].kill());
    assert_eq!(produce(&cluster[1], 0, 2), ErrorCode::NONE);
    assert_eq!(produce(&cluster[1], 0, 3), ErrorCode::NOT_ENOUGH_REPLICAS);
}
