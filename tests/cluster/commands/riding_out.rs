//! `produce`, `consume` and `group` while nodes die.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;

use super::Running;
use crate::harness::*;

/// Writes each number as a key and a value.
fn feed(producer: &mut Running, numbers: Range<u32>) {
    let lines = String::from_iter(numbers.map(|number| format!("{number}:{number}\n")));
    producer.0.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
}

#[test]
fn a_producer_and_a_group_ride_out_the_death_of_each_node_in_turn() {
    let mut cluster = Cluster::start(3, &[]);
    let topic = cluster.create("t", 3, 3, &[]);
    // Both know only node 1's address, which is the first to die.
    let mut producer = cluster.spawn("produce t -K :");
    let mut consumer = cluster.spawn("consume t --group g --from-beginning");
    let (sender, lines) = std::sync::mpsc::channel();
    let output = BufReader::new(consumer.0.stdout.take().unwrap());
    std::thread::spawn(move || {
        output.lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
    });
    let mut seen = BTreeSet::new();
    let mut pass_on = |numbers: Range<u32>| {
        feed(&mut producer, numbers.clone());
        while seen.len() < numbers.end as usize {
            seen.insert(lines.recv_timeout(PATIENCE).unwrap());
        }
    };

    pass_on(0..100);
    for id in 1..=3 {
        cluster[id].kill();
        pass_on(100 * id as u32..100 * (id as u32 + 1));
        let bootstrap = format!("{},{}", cluster[id].address(), cluster.any().address());
        assert_eq!(cluster.json(&format!("group list -b {bootstrap}"))[0]["name"], "g");
        cluster[id].start();
        cluster.await_ready();
    }
    assert!(producer.wait().success().starts_with("Produced 400 records"));
    let stored = (0..3).flat_map(|index| cluster.values(&topic, index));
    assert_eq!(
        sorted(&Vec::from_iter(stored.map(|it| it.parse().unwrap()))),
        Vec::from_iter(0..400)
    );

    cluster[1].freeze();
    let describe = format!("group describe g -b {},{}", cluster[1].address(), cluster[2].address());
    cluster.await_isr(&topic, 0, &[2, 3]);
    wait_until("the group to have committed all", || cluster.json(&describe)["lag"] == 0);
}
