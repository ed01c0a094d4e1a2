//! Transactions whose coordinator or partitions' leaders are lost.

use klamm_wire::messages::fetch::FetchRequest;

use crate::harness::*;

/// Every id has the same coordinator.
const SETTINGS: &[&str] =
    &["transaction.state.log.num.partitions=1", "auto.leader.rebalance.enable=false"];

/// Each node leads one partition.
const SPREAD: &[&[i32]] = &[&[1, 2, 3], &[2, 3, 1], &[3, 1, 2]];

const NOBODY: [i64; 0] = [];

#[test]
fn the_next_coordinator_finishes_a_prepared_transaction_and_carries_on_an_open_one() {
    let mut cluster = Cluster::start(3, SETTINGS);
    let (prepared, open, abandoned) = (start(&cluster), start(&cluster), start(&cluster));
    let coordinator = coordinator_of(&cluster, &open).id;
    let holder = coordinator % 3 + 1;
    let (spread, lone) =
        (cluster.create_on("spread", SPREAD, &[]), cluster.create_on("lone", &[&[holder]], &[]));
    for who in [&prepared, &open, &abandoned] {
        (0..3).for_each(|index| write(&cluster, who, &spread, index));
    }
    write(&cluster, &prepared, &lone, 0);

    cluster[holder].kill();
    let next_epoch = commit(&cluster, &prepared);
    await_state(&cluster, &prepared, "PrepareCommit", &["lone"]);
    cluster[coordinator].kill();
    cluster[holder].start();

    await_state(&cluster, &prepared, "CompleteCommit", &[]);
    assert_eq!(commit(&cluster, &prepared), next_epoch, "a repeated request gets the same answer");
    commit(&cluster, &open);
    init(&cluster, &abandoned);
    assert_eq!(aborted_once_stable(&cluster, &lone, 0), NOBODY);
    for index in 0..3 {
        assert_eq!(aborted_once_stable(&cluster, &spread, index), [abandoned.producer.id]);
    }
}

#[test]
fn a_frozen_broker_holds_up_only_the_markers_that_no_other_can_take() {
    let mut cluster = Cluster::start(3, SETTINGS);
    let (stuck, redirected) = (start(&cluster), start(&cluster));
    let frozen = coordinator_of(&cluster, &stuck).id % 3 + 1;
    let (spread, lone) =
        (cluster.create_on("spread", SPREAD, &[]), cluster.create_on("lone", &[&[frozen]], &[]));
    write(&cluster, &stuck, &lone, 0);
    for who in [&stuck, &redirected] {
        (0..3).for_each(|index| write(&cluster, who, &spread, index));
    }

    cluster[frozen].freeze();
    commit(&cluster, &stuck);
    commit(&cluster, &redirected);
    await_state(&cluster, &redirected, "CompleteCommit", &[]);
    await_state(&cluster, &stuck, "PrepareCommit", &["lone"]);
    let too_early = coordinator_of(&cluster, &stuck).ask(&stuck.end_request(true));
    assert_eq!(too_early.error_code, ErrorCode::CONCURRENT_TRANSACTIONS);
    (0..3).for_each(|index| assert_eq!(aborted_once_stable(&cluster, &spread, index), NOBODY));

    cluster[frozen].thaw();
    await_state(&cluster, &stuck, "CompleteCommit", &[]);
    assert_eq!(aborted_once_stable(&cluster, &lone, 0), NOBODY);
}

#[test]
fn writes_that_pile_up_for_one_coordinator_each_get_their_own_answer() {
    let mut cluster = Cluster::start(3, SETTINGS);
    let producers = Vec::from_iter((0..24).map(|_| start(&cluster)));
    let coordinator = coordinator_of(&cluster, &producers[0]).id;
    let leader = coordinator % 3 + 1;
    let topic = cluster.create_on("lone", &[&[leader]], &[]);
    // Every third is in an epoch that it was never given.
    let writes = producers.iter().enumerate().map(|(number, who)| {
        let who = who.with(who.producer.id, (number % 3 == 0).into());
        (who.producer.epoch == 0, who.produce_request(&topic, &[(0, who.batch(0, "x"))]))
    });

    cluster[coordinator].freeze();
    let sent = Vec::from_iter(writes.map(|(is_valid, request)| {
        let mut client = cluster[leader].connect();
        client.assert_open();
        (is_valid, Some(client.send(&request)), request, client)
    }));
    cluster[coordinator].thaw();
    for (is_valid, mut sent, request, mut client) in sent {
        let code = wait_for("a lasting answer", || {
            let sent = sent.take().unwrap_or_else(|| client.send(&request));
            Some(produced(client.receive(sent)).error_code).filter(|code| !code.is_retriable())
        });
        assert_eq!(
            code,
            if is_valid { ErrorCode::NONE } else { ErrorCode::INVALID_PRODUCER_EPOCH }
        );
    }
}

#[track_caller]
fn coordinator_of<'a>(cluster: &'a Cluster, who: &Transactor) -> &'a Node {
    cluster.serving_coordinator(&who.find_request())
}

fn start(cluster: &Cluster) -> Transactor {
    init(cluster, &Transactor::new())
}

/// Starts a new producer under the id.
fn init(cluster: &Cluster, who: &Transactor) -> Transactor {
    retry("a producer id", || {
        let response = coordinator_of(cluster, who).ask(&who.with(-1, -1).init_request());
        settled(response.error_code)
            .map(|()| who.with(response.producer_id, response.producer_epoch))
    })
}

/// The partition's leader adds it to the transaction.
fn write(cluster: &Cluster, who: &Transactor, topic: &Topic, index: i32) {
    let request = who.produce_request(topic, &[(index, who.batch(0, "x"))]);
    retry("a write", || {
        settled(produced(cluster[cluster.leader(topic, index)].ask(&request)).error_code)
    });
}

/// Gives the producer's next epoch.
fn commit(cluster: &Cluster, who: &Transactor) -> i16 {
    retry("a commit", || {
        let response = coordinator_of(cluster, who).ask(&who.end_request(true));
        settled(response.error_code).map(|()| response.producer_epoch)
    })
}

/// Waits for the state, with markers owed to exactly these topics.
#[track_caller]
fn await_state(cluster: &Cluster, who: &Transactor, state: &str, topics: &[&str]) {
    retry(state, || {
        let response = coordinator_of(cluster, who).ask(&who.describe_request());
        let found = only(response.transaction_states);
        let has_topics = found.topics.iter().map(|it| &*it.topic).eq(topics.iter().copied());
        if found.transaction_state == state && has_topics { Ok(()) } else { Err(found) }
    });
}

/// Waits until no transaction is open in a partition, and gives the producers of those aborted.
#[track_caller]
fn aborted_once_stable(cluster: &Cluster, topic: &Topic, index: i32) -> Vec<i64> {
    let request = FetchRequest { isolation_level: 1, ..fetch_request(topic, &[(index, 0)]) };
    retry("every marker", || {
        let data = fetched(cluster[cluster.leader(topic, index)].ask(&request));
        let (stable, end) = (data.last_stable_offset, data.high_watermark);
        if settled(data.error_code).is_err() || stable < end || end == 0 {
            return Err((data.error_code, stable, end));
        }
        Ok(data.aborted_transactions.iter().flatten().map(|it| it.producer_id).collect())
    })
}
