//! FindCoordinator and InitProducerId: who has a transactional id, and until when.

use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;

use super::*;

#[test]
fn a_lone_node_coordinates_transactions_in_every_version_whatever_replication_is_asked_for() {
    let broker = Broker::hastened_by(&["transaction.state.log.min.isr=2"]);
    let mut client = broker.connect();
    let who = client.transactor();
    let port = i32::from(client.socket.peer_addr().unwrap().port());
    for version in 1..=latest::<FindCoordinatorRequest>() {
        let response = client.ask_at(version, &who.find_request());
        let found = match version {
            ..=3 => (response.error_code, response.port),
            _ => response.coordinators.iter().map(|it| (it.error_code, it.port)).next().unwrap(),
        };
        assert_eq!(found, (ErrorCode::NONE, port), "v{version}");
    }
    assert!(client.metadata("__transaction_state").is_internal);
}

#[test]
fn each_new_producer_gets_the_same_id_and_the_next_epoch() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let first = client.transactor();
    assert_eq!(first.producer.epoch, 0);
    for version in InitProducerIdRequest::VERSIONS {
        let named = client.init(version, &first.with(-1, -1).init_request());
        assert_eq!(named, Ok((first.producer.id, version + 1)));
    }
    assert_ne!(client.transactor().producer.id, first.producer.id);
}

#[test]
fn a_producer_raises_its_own_epoch_once_unless_another_has_taken_over() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    for version in 3..=latest::<InitProducerIdRequest>() {
        let who = client.transactor();
        client.begin(&who, &topic);
        for _ in 0..2 {
            assert_eq!(client.init(version, &who.init_request()), Ok((who.producer.id, 1)));
        }
        client.take_over(&who);
        for stale in [who.with(who.producer.id, 1), who.with(who.producer.id + 1, 2)] {
            assert_eq!(client.init(version, &stale.init_request()), Err(fence(version >= 4)));
        }
    }
    assert_eq!(client.markers(&topic), [(1, false); 3]);
}

#[test]
fn a_new_producer_aborts_the_open_transaction_and_fences_the_old() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, old) = (client.topic(&[]), client.transactor());
    client.begin(&old, &topic);
    assert_eq!(client.take_over(&old).producer.epoch, 2);
    assert_eq!(client.markers(&topic), [(1, false)]);
    for version in 0..=5 {
        assert_eq!(client.end(version, &old, true), Err(fence(version >= 2)));
        assert_eq!(client.enlist(version, &old.add_request(&topic, &[0])), [fence(version >= 2)]);
    }
}

#[test]
fn a_transaction_that_times_out_is_aborted_and_its_producer_can_recover() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, first) = (client.topic(&[]), client.transactor());
    let hasty = InitProducerIdRequest { transaction_timeout_ms: 50, ..first.init_request() };
    let (id, epoch) = client.init(5, &hasty).unwrap();
    let who = first.with(id, epoch);
    client.begin(&who, &topic);
    client.await_state(&who, "CompleteAbort");
    assert_eq!(client.markers(&topic), [(epoch + 1, false)]);
    assert_eq!(client.end(4, &who, true), Err(ErrorCode::PRODUCER_FENCED));
    assert_eq!(client.end(5, &who, false), Ok((id, epoch + 1)));
    assert_eq!(client.init(5, &who.init_request()), Ok((id, epoch + 1)));
}

#[test]
fn bad_ids_and_timeouts_are_refused() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let who = client.transactor();
    for transaction_timeout_ms in [-1, 0, 900_001] {
        let request = InitProducerIdRequest { transaction_timeout_ms, ..who.init_request() };
        assert_eq!(client.init(5, &request), Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT));
    }
    let nameless = Transactor { id: Str::new(), ..who.clone() };
    for bad in [&nameless, &who.with(who.producer.id, -1), &who.with(-1, 0)] {
        assert_eq!(client.init(5, &bad.init_request()), Err(ErrorCode::INVALID_REQUEST));
    }
    assert_eq!(client.end(5, &nameless, true), Err(ErrorCode::INVALID_REQUEST));
    assert_eq!(client.transaction(&nameless).error_code, ErrorCode::INVALID_REQUEST);
    assert_eq!(client.transaction(&who).producer_epoch, 0);
}

#[test]
fn a_producer_with_no_transactional_id_always_gets_a_new_id() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let Producer { id: producer_id, epoch: producer_epoch } = client.producer();
    let again =
        InitProducerIdRequest { transactional_id: None, producer_id, producer_epoch, ..default() };
    assert!(matches!(client.init(5, &again), Ok((id, 0)) if id != producer_id));
}

#[test]
fn an_idle_id_expires_for_good() {
    let mut node = Node::start(&[
        "transactional.id.expiration.ms=1",
        "transaction.remove.expired.transaction.cleanup.interval.ms=20",
    ]);
    let mut client = node.connect();
    let who = client.transactor();
    let unknown = ErrorCode::TRANSACTIONAL_ID_NOT_FOUND;
    wait_until("the id to expire", || client.transaction(&who).error_code == unknown);
    node.settings.clear();
    let mut client = node.crash_and_resume();
    assert_eq!(client.end(5, &who, false), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
    assert_ne!(client.init(5, &who.init_request()).unwrap().0, who.producer.id);
}
