//! Offsets that are committed in a transaction.

use klamm_wire::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use klamm_wire::messages::offset_fetch::OffsetFetchRequest;
use klamm_wire::messages::txn_offset_commit::*;

use super::*;
use crate::transactions::lasting;

/// The first version of TxnOffsetCommit that adds the group to the transaction.
const ADDS_GROUP: i16 = 5;

impl Writer {
    fn add_group(&mut self, group: &Str) {
        let request = AddOffsetsToTxnRequest {
            transactional_id: self.who.id.clone(),
            producer_id: self.who.producer.id,
            producer_epoch: self.who.producer.epoch,
            group_id: group.clone(),
        };
        lasting(|| self.client.ask(&request).error_code.into_result()).unwrap();
    }

    fn commit(&mut self, version: i16, group: &Str, topic: &Topic, offset: i64) -> ErrorCode {
        self.commit_for(version, &Member::of(group), topic, offset)
    }

    fn commit_for(
        &mut self,
        version: i16,
        member: &Member,
        topic: &Topic,
        offset: i64,
    ) -> ErrorCode {
        let partitions =
            vec![TxnOffsetCommitRequestPartition { committed_offset: offset, ..default() }];
        let (name, topic_id) = (topic.name.clone(), topic.id);
        let request = TxnOffsetCommitRequest {
            transactional_id: self.who.id.clone(),
            group_id: member.group.clone(),
            producer_id: self.who.producer.id,
            producer_epoch: self.who.producer.epoch,
            generation_id_or_member_epoch: member.generation,
            member_id: member.id.clone(),
            group_instance_id: member.instance.clone(),
            topics: vec![TxnOffsetCommitRequestTopic { name, topic_id, partitions }],
        };
        wait_for("the last transaction to end", || {
            let response = self.client.ask_at(version, &request);
            Some(only(only(response.topics).partitions).error_code)
                .filter(|code| *code != ErrorCode::CONCURRENT_TRANSACTIONS)
        })
    }
}

impl Client {
    /// `None` while a transaction has an offset pending.
    fn stable_offset(&mut self, group: &Str, topic: &Topic) -> Option<i64> {
        let request =
            OffsetFetchRequest { require_stable: true, ..offset_fetch_request(group, topic) };
        let group = wait_for("the coordinator to load", || {
            Some(only(self.ask(&request).groups)).filter(|it| !it.error_code.is_retriable())
        });
        let partition = only(only(group.topics).partitions);
        let is_pending = partition.error_code == ErrorCode::UNSTABLE_OFFSET_COMMIT;
        assert!(is_pending || partition.error_code == ErrorCode::NONE, "{partition:?}");
        (!is_pending).then_some(partition.committed_offset)
    }
}

#[test]
fn an_offset_counts_only_once_its_transaction_commits_in_every_version() {
    let broker = Broker::any();
    let (mut client, mut writer) = (broker.connect(), Writer::new(broker.connect()));
    let (topic, group, mut committed) = (client.topic(&[]), client.group(), -1);
    for version in TxnOffsetCommitRequest::VERSIONS {
        for commits in [false, true] {
            let offset = 10 * i64::from(version) + i64::from(commits);
            if version < ADDS_GROUP {
                writer.add_group(&group);
            }
            assert_eq!(writer.commit(version, &group, &topic, offset), ErrorCode::NONE);
            assert_eq!(client.stable_offset(&group, &topic), None);
            assert_eq!(client.committed(&group, &topic).committed_offset, committed);

            writer.end(if version < ADDS_GROUP { CLASSIC } else { IMPLICIT }, commits);
            committed = if commits { offset } else { committed };
            assert_eq!(wait_for("the marker", || client.stable_offset(&group, &topic)), committed);
        }
    }
}

#[test]
fn a_commit_outside_a_transaction_or_by_a_fenced_producer_is_refused() {
    let broker = Broker::any();
    let (mut client, mut writer) = (broker.connect(), Writer::new(broker.connect()));
    let (topic, group) = (client.topic(&[]), client.group());
    assert_eq!(writer.commit(3, &group, &topic, 1), ErrorCode::INVALID_TXN_STATE);
    assert_eq!(writer.commit(4, &group, &topic, 1), ErrorCode::TRANSACTION_ABORTABLE);
    assert_eq!(writer.commit(ADDS_GROUP, &"".into(), &topic, 1), ErrorCode::INVALID_GROUP_ID);

    assert_eq!(writer.commit(ADDS_GROUP, &group, &topic, 1), ErrorCode::NONE);
    writer.be_fenced();
    for version in TxnOffsetCommitRequest::VERSIONS {
        assert_eq!(writer.commit(version, &group, &topic, 2), ErrorCode::INVALID_PRODUCER_EPOCH);
        let unknown = match version {
            6.. => ErrorCode::UNKNOWN_TOPIC_ID,
            _ => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        };
        assert_eq!(writer.commit(version, &group, &Topic::unknown(), 2), unknown);
    }
    assert_eq!(client.stable_offset(&group, &topic), Some(-1));
}

#[test]
fn a_commit_for_a_member_is_fenced_by_its_generation_or_epoch() {
    use ErrorCode as E;
    let broker = Broker::hastened_by(&["group.initial.rebalance.delay.ms=0"]);
    let (mut client, mut writer) = (broker.connect(), Writer::new(broker.connect()));
    let (topic, classic_group, consumer_group) =
        (client.topic(&[]), client.group(), client.group());
    let mut codes = |member: Member| [5, 6].map(|it| writer.commit_for(it, &member, &topic, 1));
    let stranger = Member { id: "stranger".into(), generation: 1, ..Member::of(&classic_group) };
    assert_eq!(codes(stranger.clone()), [E::ILLEGAL_GENERATION, E::GROUP_ID_NOT_FOUND]);

    let instance = Some("ada".into());
    let ada = client.join_alone(Member { instance, ..Member::of(&classic_group) });
    assert_eq!(codes(ada.clone()), [E::NONE; 2]);
    assert_eq!(codes(Member { generation: 2, ..ada.clone() }), [E::ILLEGAL_GENERATION; 2]);
    assert_eq!(codes(Member { id: "earlier".into(), ..ada }), [E::FENCED_INSTANCE_ID; 2]);
    assert_eq!(codes(stranger), [E::UNKNOWN_MEMBER_ID; 2]);

    let mut reader = Reader::of(&consumer_group, &topic);
    client.await_partitions(&mut reader, 1);
    let bob = reader.committer();
    assert_eq!(codes(bob.clone()), [E::NONE; 2]);
    for generation in [bob.generation - 1, bob.generation + 1] {
        let stale = Member { generation, ..bob.clone() };
        assert_eq!(codes(stale), [E::ILLEGAL_GENERATION, E::STALE_MEMBER_EPOCH]);
    }
    assert_eq!(codes(Member { id: "stranger".into(), ..bob }), [E::UNKNOWN_MEMBER_ID; 2]);
    for group in [classic_group, consumer_group] {
        assert_eq!(codes(Member::of(&group)), [E::NONE; 2], "the producer names no member");
    }
    writer.end(IMPLICIT, false);
}

#[test]
fn a_pending_offset_outlives_a_crash_and_is_then_committed() {
    let mut node = Node::start(&[]);
    let mut writer = Writer::new(node.connect());
    let (topic, group) = (writer.client.topic(&[]), writer.client.group());
    assert_eq!(writer.commit(ADDS_GROUP, &group, &topic, 5), ErrorCode::NONE);

    writer.client = node.crash_and_resume();
    assert_eq!(writer.client.stable_offset(&group, &topic), None);
    writer.end(IMPLICIT, true);
    assert_eq!(wait_for("the marker", || writer.client.stable_offset(&group, &topic)), 5);
}
