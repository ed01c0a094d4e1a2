//! AddPartitionsToTxn and AddOffsetsToTxn.

use klamm_wire::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;

use super::*;

const NONE: ErrorCode = ErrorCode::NONE;
/// The absolute value of Java's hash code for `my-group`.
const HASH: i32 = 1_906_497_762;

#[test]
fn partitions_are_added_all_or_not_at_all_in_every_version() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.create_topic(&unique_name(), 3, &[]);
    for version in AddPartitionsToTxnRequest::VERSIONS {
        let who = client.transactor();
        for who in [&who, &Transactor { id: Str::new(), ..who.clone() }] {
            assert_eq!(
                client.enlist(version, &who.add_request(&topic, &[1, 3])),
                [ErrorCode::OPERATION_NOT_ATTEMPTED, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION]
            );
        }
        let unmapped = [ErrorCode::INVALID_PRODUCER_ID_MAPPING];
        for stranger in [who.with(who.producer.id + 1, 0), Transactor::new().with(1, 0)] {
            assert_eq!(client.enlist(version, &stranger.add_request(&topic, &[1])), unmapped);
        }
        assert_eq!(client.transaction(&who).transaction_state, "Empty");

        assert_eq!(client.enlist(version, &who.add_request(&topic, &[2])), [NONE]);
        assert_eq!(client.enlist(version, &who.add_request(&topic, &[0, 2])), [NONE; 2]);
        let mut added = only(client.await_state(&who, "Ongoing").topics);
        added.partitions.sort_unstable();
        assert_eq!((&added.topic, added.partitions), (&topic.name, vec![0, 2]));
    }
}

#[test]
fn a_broker_verifies_and_adds_for_several_transactions_at_once() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.create_topic(&unique_name(), 2, &[]);
    for version in 4..=5 {
        let (verified, added) = (client.transactor(), client.transactor());
        client.begin(&verified, &topic);
        let mut request = verified.add_request(&topic, &[0, 1]);
        request.transactions[0].verify_only = true;
        assert_eq!(client.enlist(version, &request), [NONE, ErrorCode::TRANSACTION_ABORTABLE]);

        request.transactions.extend(added.add_request(&topic, &[1]).transactions);
        let results = client.ask_at(version, &request).results_by_transaction;
        let mut ids = Vec::from_iter(results.iter().map(|result| &result.transactional_id));
        ids.sort_by_key(|id| **id != verified.id);
        assert_eq!(ids, [&verified.id, &added.id]);
        assert_eq!(only(client.transaction(&verified).topics).partitions, [0]);
        assert_eq!(only(client.transaction(&added).topics).partitions, [1]);
    }
}

#[test]
fn a_groups_partition_is_added_in_every_version_even_before_any_group_exists() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for version in AddOffsetsToTxnRequest::VERSIONS {
        let who = client.transactor();
        let mut add = |producer_epoch| {
            let request = AddOffsetsToTxnRequest {
                transactional_id: who.id.clone(),
                producer_id: who.producer.id,
                producer_epoch,
                group_id: "my-group".into(),
            };
            lasting(|| client.ask_at(version, &request).error_code.into_result())
        };
        assert_eq!([add(1), add(0)], [Err(fence(version >= 2)), Ok(())]);
        let added = only(client.transaction(&who).topics);
        let count = client.metadata("__consumer_offsets").partitions.len() as i32;
        assert_eq!((&*added.topic, only(added.partitions)), ("__consumer_offsets", HASH % count));
        client.end(4, &who, true).unwrap();
        client.await_state(&who, "CompleteCommit");
    }
}
