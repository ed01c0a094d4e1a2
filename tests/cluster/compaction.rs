//! Compaction while a broker is down.

use klamm_wire::messages::end_txn::EndTxnRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::ProduceRequest;

use crate::harness::*;

/// Nothing but the other replicas holds a tombstone or a marker back.
const EAGER: [(&str, &str); 4] = [
    ("cleanup.policy", "compact"),
    ("max.compaction.lag.ms", "1"),
    ("delete.retention.ms", "1"),
    ("min.insync.replicas", "1"),
];
const ID: &str = "transfers";
/// The key of an abort marker.
const ABORT: &str = "\0\0\0\0";

fn keyed(key: &str, value: Option<&str>) -> BatchBuilder {
    let mut builder = BatchBuilder::new(Compression::None);
    builder.push(now(), Some(key.as_bytes()), value.map(str::as_bytes), &[]);
    builder
}

fn put(cluster: &Cluster, topic: &Topic, key: &str, value: Option<&str>) {
    let producer = cluster.any().connect().producer();
    cluster.produce_batch(topic, 0, &producer.sign(0, keyed(key, value)));
}

/// Repeats a request to the coordinator of [`ID`] until that has an answer.
fn coordinated(cluster: &Cluster, ask: impl Fn(&Node) -> (ErrorCode, i64, i16)) -> Producer {
    let find = FindCoordinatorRequest { key_type: 1, ..find_coordinator_request(&ID.into()) };
    retry("the transaction's coordinator", || {
        let found = only(cluster.any().ask(&find).coordinators);
        found.error_code.into_result()?;
        let coordinator = Some(&cluster[found.node_id]).filter(|node| node.is_serving());
        let (code, id, epoch) = ask(coordinator.ok_or(ErrorCode::NOT_COORDINATOR)?);
        code.into_result().map(|()| Producer { id, epoch })
    })
}

fn begin(cluster: &Cluster, topic: &Topic, producer: Producer, key: &str, value: &str) {
    let mut records = keyed(key, Some(value));
    records.set_transactional();
    let request = produce_request(topic, &[(0, producer.sign(0, records))]);
    let request = ProduceRequest { transactional_id: Some(ID.into()), ..request };
    retry("a write in a transaction", || {
        produced(cluster[1].ask(&request)).error_code.into_result()
    });
}

fn end(cluster: &Cluster, producer: Producer, committed: bool) -> Producer {
    let Producer { id: producer_id, epoch: producer_epoch } = producer;
    let request =
        EndTxnRequest { transactional_id: ID.into(), producer_id, producer_epoch, committed };
    coordinated(cluster, |node| {
        let response = node.ask(&request);
        (response.error_code, response.producer_id, response.producer_epoch)
    })
}

/// The values that `node` has for `key`, whether committed or not.
fn stored(node: &Node, topic: &Topic, key: &str) -> Vec<Option<String>> {
    let records = node.connect().consume(topic).into_iter();
    records.filter(|it| it.key.as_deref() == Some(key)).map(|it| it.value).collect()
}

#[test]
fn a_broker_that_missed_a_deletion_and_an_abort_brings_neither_record_back() {
    let roles = [Role::Broker, Role::Broker, Role::Broker, Role::Controller];
    let settings = ["log.cleaner.backoff.ms=50", "replica.fetch.wait.max.ms=100"];
    let mut cluster = Cluster::plan(&roles, &settings);
    cluster.start_all();
    let topic = cluster.create_on("accounts", &[&[1, 2, 3]], &EAGER);
    let init = InitProducerIdRequest {
        transactional_id: Some(ID.into()),
        transaction_timeout_ms: FOREVER_MS,
        ..default()
    };
    let producer = coordinated(&cluster, |node| {
        let response = node.ask(&init);
        (response.error_code, response.producer_id, response.producer_epoch)
    });
    put(&cluster, &topic, "closed", Some("1"));
    put(&cluster, &topic, "open", Some("1"));
    begin(&cluster, &topic, producer, "open", "aborted");

    cluster[3].kill();
    let producer = end(&cluster, producer, false);
    put(&cluster, &topic, "closed", None);
    // Without the abort marker, this commit would seem to cover the aborted record too.
    begin(&cluster, &topic, producer, "other", "1");
    end(&cluster, producer, true);
    wait_until("compaction", || stored(&cluster[1], &topic, "closed") == [None]);

    // By the time that a later tombstone is gone, these would have gone too.
    let witness = cluster.create_on("witness", &[&[1, 2]], &EAGER);
    put(&cluster, &witness, "closed", None);
    wait_until("a tombstone to go", || stored(&cluster[1], &witness, "closed").is_empty());
    assert_eq!(stored(&cluster[1], &topic, "closed"), [None]);
    assert_eq!(stored(&cluster[1], &topic, ABORT).len(), 1);

    cluster[3].start();
    cluster.await_in_sync(&topic);
    wait_until("the tombstone and the marker to go", || {
        ["closed", ABORT].iter().all(|key| stored(&cluster[1], &topic, key).is_empty())
    });
    cluster[1].stop();
    cluster[2].stop();
    cluster.await_partition(&topic, 0, "the third broker to lead", |it| it.leader_id == 3);
    put(&cluster, &topic, "last", Some("1"));
    assert!(stored(&cluster[3], &topic, "closed").iter().all(Option::is_none));
    assert_eq!(stored(&cluster[3], &topic, "open"), [Some("1".into())]);
    assert_eq!(stored(&cluster[3], &topic, "other"), [Some("1".into())]);
    let answer = cluster[3].connect().fetch(&topic, 0);
    assert_eq!(answer.last_stable_offset, answer.high_watermark);
}
