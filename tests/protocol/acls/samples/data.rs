//! Records and transactions.

use Action::*;
use Thing::{Cluster, Group, Topic, TransactionalId};
use klamm_wire::messages as m;
use m::fetch::{FetchRequest, ReplicaState};
use m::init_producer_id::InitProducerIdRequest;
use m::write_txn_markers::*;

use super::*;

pub(in crate::acls) fn replica_fetch(topic: &crate::support::Topic) -> FetchRequest {
    let replica_state = ReplicaState { replica_id: 2, ..default() };
    FetchRequest { replica_id: 2, replica_state, ..fetch_request(topic, &[(0, 0)]) }
}

pub(in crate::acls) fn marker(
    topic: &crate::support::Topic,
    commits: bool,
) -> WriteTxnMarkersRequest {
    let topics =
        vec![WritableTxnMarkerTopic { name: topic.name.clone(), partition_indexes: vec![0] }];
    let marker =
        WritableTxnMarker { producer_id: 7, transaction_result: commits, topics, ..default() };
    WriteTxnMarkersRequest { markers: vec![marker] }
}

pub(super) fn all() -> Vec<Sample> {
    records().into_iter().chain(transactions()).collect()
}

fn records() -> Vec<Sample> {
    use m::describe_producers::*;
    use m::offset_for_leader_epoch::*;
    vec![
        sample(&[(Write, Topic)], |it| produce_request(&it.topic, &[(0, batch(&["a"]))])),
        sample(&[(Read, Topic)], |it| fetch_request(&it.topic, &[(0, 0)])),
        sample(&[(ClusterAction, Cluster)], |it| replica_fetch(&it.topic)),
        sample(&[(Describe, Topic)], |it| list_offsets_request(&it.topic, LATEST)),
        sample(&[(Delete, Topic)], |it| delete_records_request(&it.topic, 0)),
        sample(&[(Describe, Topic)], |it| {
            let topic =
                OffsetForLeaderTopic { topic: it.topic.name.clone(), partitions: vec![default()] };
            OffsetForLeaderEpochRequest { topics: vec![topic], ..default() }
        }),
        sample(&[(Read, Topic)], |it| DescribeProducersRequest {
            topics: vec![TopicRequest { name: it.topic.name.clone(), partition_indexes: vec![0] }],
        }),
    ]
}

fn transactions() -> Vec<Sample> {
    use m::txn_offset_commit::*;
    let idempotent = |_: &World| InitProducerIdRequest { transactional_id: None, ..default() };
    vec![
        sample(&[(Write, Topic)], idempotent),
        sample(&[(IdempotentWrite, Cluster)], idempotent),
        sample(&[(Write, TransactionalId)], |it| it.transactor.init_request()),
        sample(&[(Describe, TransactionalId)], |it| it.transactor.find_request()).at(1..),
        sample(&[(Write, TransactionalId), (Write, Topic)], |it| {
            it.transactor.add_request(&it.topic, &[0])
        })
        .at(..4),
        sample(&[(ClusterAction, Cluster)], |it| it.transactor.add_request(&it.topic, &[0]))
            .at(4..),
        sample(&[(Write, TransactionalId), (Write, Topic)], |it| {
            let transactor = it.transactor.with(it.transactor.producer.id.max(0), 0);
            transactor.produce_request(&it.topic, &[(0, transactor.batch(0, "a"))])
        }),
        sample(&[(Write, TransactionalId), (Read, Group)], |it| {
            m::add_offsets_to_txn::AddOffsetsToTxnRequest {
                transactional_id: it.transactor.id.clone(),
                group_id: it.group.clone(),
                ..default()
            }
        }),
        sample(&[(Write, TransactionalId), (Read, Group), (Read, Topic)], |it| {
            let (name, topic_id) = (it.topic.name.clone(), it.topic.id);
            TxnOffsetCommitRequest {
                transactional_id: it.transactor.id.clone(),
                group_id: it.group.clone(),
                topics: vec![TxnOffsetCommitRequestTopic {
                    name,
                    topic_id,
                    partitions: vec![default()],
                }],
                ..default()
            }
        }),
        sample(&[(Write, TransactionalId)], |it| it.transactor.end_request(false)),
        sample(&[(Describe, TransactionalId)], |it| it.transactor.describe_request()),
        sample(&[(Describe, TransactionalId)], |_| {
            m::list_transactions::ListTransactionsRequest::default()
        })
        .listing(),
        sample(&[(Alter, Cluster)], |it| marker(&it.topic, false)),
        sample(&[(ClusterAction, Cluster)], |it| marker(&it.topic, true)),
    ]
}
