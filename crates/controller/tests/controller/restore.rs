//! Deleted topics: who leads them when they return, and when they are purged.

use klamm_controller::{
    DeleteTopics, Duty, NewTopic, PurgeTopics, RETIRED_PARTITIONS_MAX, RestoreTopic, TopicRef,
};
use klamm_metadata::{AUDIT_TOPIC, Drain, Origin};
use klamm_wire::{ErrorCode, Timestamp, TopicId};

use crate::cluster::{Cluster, log_end};
use crate::code_of;

const DAY_MS: i64 = 86_400_000;

impl Cluster {
    fn delete(&mut self, name: &str) -> TopicId {
        self.ask(DeleteTopics(vec![TopicRef::Name(name.into())])).remove(0).unwrap().id
    }

    fn restore(&mut self, id: TopicId) -> ErrorCode {
        code_of(self.ask(RestoreTopic { id, name: "t".into() }))
    }

    fn last_event(&self) -> String {
        let (_, event) = self.image.audit_queue().iter().last().unwrap();
        format!("{} {}", event.action, event.resource)
    }
}

#[test]
fn a_topic_returns_as_it_was_in_a_higher_epoch() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    let (sets, epoch, id) = (cluster.sets(), cluster.leader_epoch(), cluster.delete("t"));
    for _ in 0..2 {
        assert_eq!(cluster.restore(id), ErrorCode::NONE);
        assert_eq!((cluster.sets(), cluster.leader_epoch()), (sets.clone(), epoch + 1));
    }
    assert_eq!(cluster.state().restoration.unwrap().first_epoch.0, epoch + 1);
    assert_eq!(cluster.last_event(), "RestoreTopic Topic:t");
}

#[test]
fn what_befell_its_brokers_meanwhile_counts() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    let id = cluster.delete("t");
    cluster.restart(1);
    cluster.fence(2);
    cluster.restore(id);
    assert_eq!(cluster.sets(), "leader 3; in sync 3; eligible 2; survivors 1");
}

#[test]
fn if_all_have_restarted_the_longest_log_leads() {
    let mut cluster = Cluster::with_partition(&[1, 2]);
    let id = cluster.delete("t");
    [1, 2].into_iter().for_each(|broker| _ = cluster.restart(broker));
    cluster.restore(id);
    assert_eq!(cluster.sets(), "survivors 1 2");
    cluster.report(1, log_end(0, 0));
    cluster.report(2, log_end(0, 9));
    assert_eq!(cluster.sets(), "leader 2; in sync 2");
}

#[test]
fn it_is_purged_when_its_time_is_up_and_the_trail_says_so() {
    let mut cluster = Cluster::with_partition(&[1]);
    let id = cluster.delete("t");
    for (at, is_over) in [(DAY_MS - 1, false), (DAY_MS, true)] {
        let origin = Origin { at: Timestamp(at), ..Origin::default() };
        let mut draft = cluster.controller.draft(&cluster.image).asked_by(&origin);
        assert_eq!(draft.perform(&Duty::PurgeTopics), is_over);
        cluster.image = draft.finish().1;
    }
    assert!(cluster.image.is_deleted(id));
    assert_eq!(cluster.last_event(), "PurgeTopics Topic:t");
    assert_eq!(cluster.restore(id), ErrorCode::UNKNOWN_TOPIC_ID);
    assert_eq!(cluster.ask(PurgeTopics(vec![id])), [Ok(())]);
}

#[test]
fn the_oldest_make_room_when_too_much_is_kept() {
    let mut cluster = Cluster::new(1, &[]);
    let wide = NewTopic { name: "t".into(), partitions: Some(10_000), ..NewTopic::default() };
    let ids = Vec::from_iter((0..=RETIRED_PARTITIONS_MAX / 10_000).map(|_| {
        cluster.create(wide.clone());
        cluster.delete("t")
    }));
    cluster.perform(Duty::PurgeTopics);
    assert!(cluster.image.is_deleted(ids[0]) && !cluster.image.is_deleted(ids[1]));
}

#[test]
fn the_audit_topic_does_not_keep_a_cluster_from_shrinking() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.run(|draft| draft.ensure_topic(AUDIT_TOPIC)).unwrap();
    assert_eq!(cluster.first_partition(AUDIT_TOPIC).replication_factor(), 3);
    assert_eq!(cluster.drain(3, Drain::Replicas), ErrorCode::NONE);
    cluster.perform(Duty::MoveReplicas);
    assert_eq!(cluster.first_partition(AUDIT_TOPIC).replication_factor(), 2);
}

#[test]
fn no_topic_can_take_the_audit_topics_name() {
    let mut cluster = Cluster::new(1, &[]);
    for name in [AUDIT_TOPIC, "__klamm.audit"] {
        let topic = NewTopic { name: name.into(), ..NewTopic::default() };
        let code = cluster.refused(|draft| draft.create_topics(&[topic]).remove(0));
        assert_eq!(code, ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
}
