//! Leaders and followers: what is copied, and what clients may see of it.

use klamm_wire::messages::fetch::{FetchRequest, PartitionData};
use klamm_wire::messages::list_offsets::ListOffsetsRequest;
use klamm_wire::messages::produce::ProduceRequest;

use crate::harness::*;

/// The replica id with which ListOffsets asks any replica about its whole log.
const DEBUGGER: i32 = -2;
/// Nothing in these tests may depend on a follower's fetch timing out.
const ENDLESS_POLLS: &str = "replica.fetch.wait.max.ms=300000";
const NO_FENCING: &str = "broker.session.timeout.ms=300000";

/// Where the first partition's log on `node` starts or ends.
pub(crate) fn stored_offset(node: &Node, topic: &Topic, which: i64) -> Result<i64, ErrorCode> {
    let request = ListOffsetsRequest { replica_id: DEBUGGER, ..list_offsets_request(topic, which) };
    let response = listed(node.ask(&request));
    response.error_code.into_result().map(|()| response.offset)
}

fn write(node: &Node, topic: &Topic, value: &str, acks: i16, timeout_ms: i32) -> ErrorCode {
    let request = produce_request(topic, &[(0, batch(&[value]))]);
    produced(node.ask(&ProduceRequest { acks, timeout_ms, ..request })).error_code
}

/// A fetch from `rack` that waits until there is something to tell.
fn awaiting(topic: &Topic, rack: &str, offset: i64) -> FetchRequest {
    let request = fetch_request(topic, &[(0, offset)]);
    FetchRequest { rack_id: rack.into(), min_bytes: 1, max_wait_ms: FOREVER_MS, ..request }
}

/// Brokers 1 to 3, which can fail without the quorum, node 4, noticing more than that.
fn brokers(settings: &[&str]) -> Cluster {
    Cluster::plan(&[Role::Broker, Role::Broker, Role::Broker, Role::Controller], settings)
}

#[test]
fn nothing_is_acknowledged_shown_or_deleted_ahead_of_a_replica_that_is_in_sync() {
    let mut cluster = brokers(&[ENDLESS_POLLS, NO_FENCING]);
    cluster.start_all();
    let topic = cluster.create_on("orders", &[&[1, 2, 3]], &[]);
    cluster.produce(&topic, 0, &["a", "b"]);
    assert_eq!(stored_offset(&cluster[2], &topic, LATEST), Ok(2));
    assert_eq!(stored_offset(&cluster[3], &topic, LATEST), Ok(2));

    cluster[3].freeze();
    assert_eq!(write(&cluster[1], &topic, "c", -1, 100), ErrorCode::REQUEST_TIMED_OUT);
    assert_eq!(write(&cluster[1], &topic, "d", 1, 100), ErrorCode::NONE);
    assert_eq!(cluster.values(&topic, 0), ["a", "b"]);
    assert_eq!(stored_offset(&cluster[1], &topic, LATEST), Ok(4));
    let mut deletion = delete_records_request(&topic, 1);
    deletion.timeout_ms = 100;
    let refused = only(only(cluster[1].ask(&deletion).topics).partitions);
    assert_eq!(refused.error_code, ErrorCode::REQUEST_TIMED_OUT);

    cluster[3].thaw();
    assert_eq!(values_of(&fetched(cluster[1].ask(&awaiting(&topic, "", 2))))[0], "c");
    assert_eq!(cluster[1].connect().delete_records(&topic, 2), Ok(2));
    assert_eq!(stored_offset(&cluster[2], &topic, EARLIEST), Ok(2));
    assert_eq!(stored_offset(&cluster[3], &topic, EARLIEST), Ok(2));

    // These join links whose fetches are already waiting at the leader.
    let synced = cluster.create_on("synced", &[&[1, 2, 3], &[1, 3, 2]], &[("flush.messages", "1")]);
    for (partition, offset) in [(0, 0), (1, 0), (0, 1)] {
        assert_eq!(cluster.produce(&synced, partition, &["x"]), offset);
    }
}

#[test]
fn a_follower_that_lags_leaves_the_set_and_comes_back_by_itself() {
    let mut cluster = brokers(&[NO_FENCING, "replica.lag.time.max.ms=2000"]);
    cluster.start_all();
    let topic = cluster.create_on("orders", &[&[1, 2, 3]], &[]);
    cluster[3].freeze();
    cluster.produce(&topic, 0, &["a"]);
    cluster.await_isr(&topic, 0, &[1, 2]);

    cluster[3].thaw();
    cluster.await_in_sync(&topic);
    assert_eq!(stored_offset(&cluster[3], &topic, LATEST), Ok(1));
}

#[test]
fn a_deposed_leader_drops_what_it_alone_had_and_names_its_successor() {
    let mut cluster = brokers(&[NO_FENCING, "auto.leader.rebalance.enable=false"]);
    cluster.start_all();
    let topic = cluster.create_on("orders", &[&[1, 2]], &[]);
    cluster.produce(&topic, 0, &["kept"]);
    // The fetch that the follower had out carries off the first write, and nothing the second.
    cluster[2].freeze();
    assert_eq!(write(&cluster[1], &topic, "unsure", -1, 1000), ErrorCode::REQUEST_TIMED_OUT);
    assert_eq!(write(&cluster[1], &topic, "orphan", 1, 1000), ErrorCode::NONE);
    cluster[1].kill();
    cluster[2].thaw();
    let epoch =
        cluster.await_partition(&topic, 0, "a successor", |it| it.leader_id == 2).leader_epoch;
    cluster.produce(&topic, 0, &["successor", "more"]);
    let values = cluster.values(&topic, 0);
    assert!(!values.contains(&"orphan".into()), "{values:?}");

    cluster[1].start();
    cluster.await_in_sync(&topic);
    let mut shown = Vec::new();
    while shown.len() < values.len() {
        let next = awaiting(&topic, "", shown.len() as i64);
        shown.extend(values_of(&fetched(cluster[1].ask(&next))));
    }
    assert_eq!(shown, values);

    let successor = cluster[2].address();
    let response = cluster[1].ask(&produce_request(&topic, &[(0, batch(&["x"]))]));
    let endpoint = only(response.node_endpoints.clone());
    assert_eq!(format!("{}:{}", endpoint.host, endpoint.port), successor);
    let hint = produced(response).current_leader;
    assert_eq!((hint.leader_id, hint.leader_epoch), (2, epoch));

    let mut stale = fetch_request(&topic, &[(0, 0)]);
    stale.topics[0].partitions[0].current_leader_epoch = epoch - 1;
    let response = cluster[1].ask(&stale);
    let endpoint = only(response.node_endpoints.clone());
    assert_eq!(format!("{}:{}", endpoint.host, endpoint.port), successor);
    let PartitionData { error_code, current_leader: hint, .. } = fetched(response);
    assert_eq!(error_code, ErrorCode::FENCED_LEADER_EPOCH);
    assert_eq!((hint.leader_id, hint.leader_epoch), (2, epoch));
}

#[test]
fn a_consumer_is_sent_to_the_follower_in_its_rack_and_is_kept_up_to_date_there() {
    let mut cluster = brokers(&[ENDLESS_POLLS, NO_FENCING]);
    for (id, rack) in [(1, "a"), (2, "b"), (3, "c")] {
        cluster[id].set(&format!("broker.rack={rack}"));
    }
    cluster.start_all();
    let topic = cluster.create_on("orders", &[&[1, 2, 3]], &[]);
    cluster.produce(&topic, 0, &["a"]);
    let read = |id, rack, offset| fetched(cluster[id].ask(&awaiting(&topic, rack, offset)));
    assert_eq!(values_of(&read(1, "a", 0)), ["a"]);
    assert_eq!(read(1, "c", 0).preferred_read_replica, 3);
    assert_eq!(values_of(&read(3, "c", 0)), ["a"]);

    let mut consumer = cluster[3].connect();
    let waiting = consumer.send(&awaiting(&topic, "c", 1));
    cluster.produce(&topic, 0, &["b"]);
    assert_eq!(values_of(&fetched(consumer.receive(waiting))), ["b"]);

    let too_old = fetched(consumer.ask_at(10, &fetch_request(&topic, &[(0, 0)])));
    assert_eq!(too_old.error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);
    let latest = listed(consumer.ask(&list_offsets_request(&topic, LATEST)));
    assert_eq!(latest.error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);
}

#[test]
fn followers_get_in_when_clients_have_taken_every_connection() {
    let mut cluster = brokers(&[NO_FENCING]);
    cluster[1].set("max.connections=8");
    cluster.start_all();
    let mut client = cluster[1].connect();
    client.assert_open();
    let _crowd = Vec::from_iter((0..8).map(|_| cluster[1].connect()));

    let mut request = create_request("orders", -1, &[]);
    request.topics[0].assignments = vec![default()];
    request.topics[0].assignments[0].broker_ids = vec![1, 2, 3];
    let topic = cluster[2].create(&request);
    assert_eq!(client.try_append(&topic, &batch(&["a"])), Ok(0));
    assert_eq!(stored_offset(&cluster[3], &topic, LATEST), Ok(1));
}

#[test]
fn a_deposed_leader_does_not_tell_clients_that_they_are_ahead_of_the_log() {
    let mut cluster = Cluster::start(3, &[]);
    // The quorum's leader is the hard case, since it would be asking itself.
    let old = cluster.quorum_leader();
    let [new, third] = [old % 3 + 1, (old + 1) % 3 + 1];
    let topic = cluster.create_on("orders", &[&[old, new, third]], &[]);
    let producer = cluster[old].connect().producer();
    cluster.produce_batch(&topic, 0, &producer.batch(0, &["a"]));
    let refusals = |node: &Node| {
        let mut client = node.connect();
        let fourth = producer.batch(3, &["d"]);
        [client.fetch(&topic, 3).error_code, client.produce(&topic, &fourth).error_code]
    };
    let ahead = [ErrorCode::OFFSET_OUT_OF_RANGE, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER];
    wait_until("clients that are ahead to be told so", || refusals(&cluster[old]) == ahead);

    cluster[old].freeze();
    cluster.await_isr(&topic, 0, &[new.min(third), new.max(third)]);
    cluster.produce_batch(&topic, 0, &producer.batch(1, &["b", "c"]));
    cluster[new].kill();
    cluster[third].kill();
    cluster[old].thaw();
    assert_eq!(refusals(&cluster[old]), [ErrorCode::NOT_LEADER_OR_FOLLOWER; 2]);
}
