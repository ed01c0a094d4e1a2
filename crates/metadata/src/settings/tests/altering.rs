//! Checking and editing overrides.

use klamm_wire::ErrorCode;

use super::overrides;
use crate::settings::*;

fn edit(current: &[(&str, &str)], name: &str, operation: Operation) -> Result<String, ErrorCode> {
    let edits = [Edit { name: name.into(), operation }];
    let edited = apply_edits(Level::Topic, &overrides(current), &edits).map_err(|e| e.code)?;
    Ok(edited.get(name).cloned().unwrap_or("unset".into()))
}

#[test]
fn values_are_stored_as_kafka_spells_them() {
    for (name, typed, stored) in [
        ("retention.ms", " +010 ", "10"),
        ("preallocate", "TRUE", "true"),
        ("cleanup.policy", " compact , delete", "compact,delete"),
        ("cleanup.policy", "delete,delete", "delete"),
        ("cleanup.policy", "", ""),
        ("min.cleanable.dirty.ratio", "1", "1.0"),
        ("min.cleanable.dirty.ratio", ".01", "0.01"),
        ("min.cleanable.dirty.ratio", "0.0001", "1.0E-4"),
        ("leader.replication.throttled.replicas", "*", "*"),
        ("leader.replication.throttled.replicas", "0:1, 1:1", "0:1,1:1"),
    ] {
        assert_eq!(edit(&[], name, Operation::Set(typed.into())).as_deref(), Ok(stored));
    }
}

#[test]
fn a_topics_mistakes_are_invalid_config() {
    for set in [
        &[("nope", "1")][..],
        &[("retention.ms", "")],
        &[("retention.ms", "-2")],
        &[("segment.bytes", "5")],
        &[("segment.bytes", "3000000000")],
        &[("cleanup.policy", "delete,")],
        &[("cleanup.policy", "Compact")],
        &[("preallocate", "yes")],
        &[("compression.type", "none")],
        &[("compression.gzip.level", "0")],
        &[("min.cleanable.dirty.ratio", "2")],
        &[("min.cleanable.dirty.ratio", "NaN")],
        &[("remote.storage.enable", "TRUE")],
        &[("leader.replication.throttled.replicas", "*,1:2")],
        &[("min.compaction.lag.ms", "10"), ("max.compaction.lag.ms", "5")],
    ] {
        let refusal = validate(Level::Topic, &overrides(set)).unwrap_err();
        assert_eq!(refusal.code, ErrorCode::INVALID_CONFIG, "{set:?}");
        assert!(refusal.message.contains(set[0].0), "{refusal}");
    }
}

#[test]
fn only_some_settings_change_on_a_running_broker() {
    let check = |level, name, value| {
        validate(level, &overrides(&[(name, value)])).map(drop).map_err(|refusal| refusal.code)
    };
    for level in [Level::Broker, Level::Cluster] {
        assert_eq!(check(level, "log.retention.ms", "-5"), Ok(()));
        for (name, value) in [
            ("log.roll.ms", "0"),
            ("log.retention.hours", "1"),
            ("num.partitions", "2"),
            ("nope", "1"),
            ("log.cleaner.enable", "false"),
            ("num.io.threads", "many"),
            ("max.connections.per.ip.overrides", "host"),
            ("max.connection.creation.rate", "-1"),
            ("ssl.keystore.location", "/keys"),
        ] {
            assert_eq!(check(level, name, value), Err(ErrorCode::INVALID_REQUEST), "{name}");
        }
    }
    assert_eq!(check(Level::Cluster, "min.insync.replicas", "2"), Ok(()));
    assert_eq!(check(Level::Broker, "min.insync.replicas", "2"), Err(ErrorCode::INVALID_CONFIG));
}

#[test]
fn append_and_subtract_work_on_lists_and_start_from_the_default() {
    use Operation::{Append, Delete, Subtract};
    const POLICY: &str = "cleanup.policy";
    let both = &[(POLICY, "delete,compact")];
    assert_eq!(edit(&[], POLICY, Append("compact".into())).unwrap(), "delete,compact");
    assert_eq!(edit(both, POLICY, Append("compact".into())).unwrap(), "delete,compact");
    assert_eq!(edit(&[], POLICY, Subtract("compact".into())).unwrap(), "delete");
    assert_eq!(edit(both, POLICY, Subtract("delete".into())).unwrap(), "compact");
    assert_eq!(edit(both, POLICY, Subtract("delete,compact".into())).unwrap(), "");
    assert_eq!(edit(&[(POLICY, "")], POLICY, Append("compact".into())).unwrap(), "compact");
    assert_eq!(edit(both, POLICY, Delete).unwrap(), "unset");
    assert_eq!(edit(&[], "nope", Delete).unwrap(), "unset");
    for name in [POLICY, "retention.ms", "nope"] {
        assert_eq!(edit(&[], name, Append("1".into())), Err(ErrorCode::INVALID_CONFIG));
    }
}

#[test]
fn a_list_cannot_grow_past_what_a_reply_can_carry() {
    const LIST: &str = "leader.replication.throttled.replicas";
    let replicas =
        |broker| (0..3000).map(|index| format!("{index}:{broker}")).collect::<Vec<_>>().join(",");
    let half = edit(&[], LIST, Operation::Append(replicas(1))).unwrap();
    assert_eq!(
        edit(&[(LIST, &half)], LIST, Operation::Append(replicas(2))),
        Err(ErrorCode::INVALID_CONFIG)
    );
}

#[test]
fn an_edit_is_checked_against_what_is_already_set() {
    let current = [("max.compaction.lag.ms", "5")];
    let set = |value: &str| edit(&current, "min.compaction.lag.ms", Operation::Set(value.into()));
    assert_eq!((set("5"), set("6")), (Ok("5".into()), Err(ErrorCode::INVALID_CONFIG)));
}

#[test]
fn a_refusal_names_the_remedy_in_one_short_line() {
    let message = |level, name: &str, value: &str| {
        validate(level, &overrides(&[(name, value)])).unwrap_err().message
    };
    assert!(message(Level::Topic, "retension.ms", "1").ends_with("did you mean retention.ms?"));
    assert!(message(Level::Topic, "log.roll.hours", "1").ends_with("did you mean segment.ms?"));
    assert!(message(Level::Cluster, "retention.ms", "1").ends_with("set log.retention.ms instead"));
    let hostile = "é\n".repeat(10_000);
    for text in [message(Level::Topic, &hostile, "1"), message(Level::Topic, "flush.ms", &hostile)]
    {
        assert!(text.len() < 1000 && !text.contains('\n'), "{text}");
    }
}
