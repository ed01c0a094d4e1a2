//! What records do to an image.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_metadata::{
    ConfigScope, DELETED_TOPICS_MAX, Delta, Image, Overrides, Record, ReplayError, TopicNameError,
    check_topic_name,
};
use klamm_wire::PartitionId;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{commit, create, delete, entry, id, led_in, partitions};

#[test]
fn an_entry_has_no_effect_on_another_version() {
    let mut image = Image::default();
    let late = entry(&image, [create(2, "late")]);
    commit(&mut image, [create(1, "first")]);
    assert_eq!(image.replay(&late), Ok(None));
}

#[test]
fn a_deleted_topic_differs_from_an_absent_one_even_after_a_snapshot() {
    let mut image = Image::default();
    commit(&mut image, [create(1, "orders"), partitions(1, 0..3, &led_in(0))]);
    let delta = commit(&mut image, [delete(1, "orders"), create(2, "orders")]);
    assert_eq!((delta.deleted_topics[0].id, &*delta.deleted_topics[0].name), (id(1), "orders"));

    let image = Image::from_bytes(&image.to_bytes()).unwrap();
    assert_eq!([1, 2, 3].map(|number| image.is_deleted(id(number))), [true, false, false]);
    assert_eq!(image.topic_named("orders").unwrap().id, id(2));
    assert_eq!(Delta::everything(&image).deleted_topics, delta.deleted_topics);
}

#[test]
fn only_the_oldest_deletions_are_forgotten() {
    let mut image = Image::default();
    for number in (0..=DELETED_TOPICS_MAX as u128).rev() {
        image.apply(&delete(number, "gone")).unwrap();
    }
    assert!(!image.is_deleted(id(DELETED_TOPICS_MAX as u128)));
    assert!(image.is_deleted(id(DELETED_TOPICS_MAX as u128 - 1)) && image.is_deleted(id(0)));
}

#[test]
fn a_wide_topic_shares_one_state_and_a_change_leaves_the_rest_shared() {
    let mut image = Image::default();
    commit(&mut image, [create(1, "wide"), partitions(1, 0..9000, &led_in(0))]);
    let before = image.clone();
    let delta = commit(&mut image, [partitions(1, [4000], &led_in(1))]);
    let at = |index| PartitionId { topic: id(1), index };
    assert_eq!(delta.changed_partitions, BTreeSet::from([at(4000)]));
    assert!(Arc::ptr_eq(before.partition(at(0)).unwrap(), image.partition(at(8999)).unwrap()));
    assert_eq!(**before.partition(at(4000)).unwrap(), led_in(0));
    assert_eq!(**image.partition(at(4000)).unwrap(), led_in(1));
}

#[test]
fn records_that_do_not_fit_are_refused() {
    let mut image = Image::default();
    commit(&mut image, [create(1, "a.b"), create(2, "gone"), delete(2, "gone")]);
    let error = |record| image.replay(&entry(&image, [record])).unwrap_err();
    for taken in [create(1, "other"), create(2, "other"), create(3, "a.b"), create(3, "a_b")] {
        assert!(matches!(error(taken), ReplayError::TopicExists { .. }));
    }
    assert_eq!(error(partitions(2, [0], &led_in(0))), ReplayError::UnknownTopic(id(2)));
    for index in [-1, 1] {
        assert!(matches!(error(partitions(1, [index], &led_in(0))), ReplayError::PartitionGap(_)));
    }
}

#[test]
fn topic_names_are_kafkas() {
    assert_eq!(check_topic_name("Az09._-"), Ok(()));
    assert_eq!(check_topic_name("..."), Ok(()));
    assert_eq!(check_topic_name(&"x".repeat(249)), Ok(()));
    assert_eq!(check_topic_name(&"x".repeat(250)), Err(TopicNameError::TooLong(250)));
    assert_eq!(check_topic_name(""), Err(TopicNameError::Empty));
    assert_eq!(check_topic_name(".."), Err(TopicNameError::Dots));
    assert_eq!(check_topic_name("a/b"), Err(TopicNameError::Character('/')));
    assert_eq!(check_topic_name("é"), Err(TopicNameError::Character('é')));
}

/// A record that fits `image`, about one of a few names that can collide.
fn fitting_record(image: &Image, serial: u128, (name, action, index): (usize, u8, i32)) -> Record {
    let name = ["a.b", "a_b", "c", "d.", "e"][name];
    let Some(topic) = image.topic_colliding_with(name) else { return create(serial, name) };
    match action {
        0 => delete(topic.id.0.0, &topic.name),
        1 => Record::Overrides {
            scope: ConfigScope::Topic(topic.id),
            overrides: Overrides::from([("key".into(), serial.to_string())]),
        },
        _ => {
            let first = index.min(topic.partition_count());
            partitions(topic.id.0.0, first..first + 3, &led_in(serial as i32))
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn deltas_and_snapshots_both_rebuild_the_image(
        steps in prop::collection::vec(prop::collection::vec((0..5usize, 0..5u8, 0..8), 1..6), 1..20),
    ) {
        let (mut image, mut serials) = (Image::default(), 1..);
        let (mut states, mut settings) = (BTreeMap::new(), BTreeMap::new());
        for choices in steps {
            let mut scratch = image.clone();
            let records = choices.into_iter().map(|choice| {
                let record = fitting_record(&scratch, serials.next().unwrap(), choice);
                scratch.apply(&record).unwrap();
                record
            });
            let delta = commit(&mut image, records.collect::<Vec<_>>());

            for deleted in delta.deleted_topics {
                states.retain(|partition: &PartitionId, _| partition.topic != deleted.id);
                settings.remove(&ConfigScope::Topic(deleted.id));
            }
            let created = delta.created_topics.into_iter().map(ConfigScope::Topic);
            for scope in created.chain(delta.changed_configs) {
                settings.insert(scope, image.overrides(scope).clone());
            }
            for partition in delta.changed_partitions {
                states.insert(partition, image.partition(partition).unwrap().clone());
            }

            prop_assert_eq!(states.len(), image.partition_count());
            prop_assert!(states.iter().all(|(&id, state)| image.partition(id) == Some(state)));
            prop_assert_eq!(settings.len(), image.topics().len());
            prop_assert!(settings.iter().all(|(&scope, set)| image.overrides(scope) == set));
            prop_assert_eq!(&Image::from_bytes(&image.to_bytes()).unwrap(), &image);
        }
    }
}
