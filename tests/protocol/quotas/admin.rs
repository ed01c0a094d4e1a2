//! Setting and describing quotas. The differential test has the rest of Kafka's rules.

use klamm_wire::messages::describe_client_quotas::{ComponentData, DescribeClientQuotasRequest};

use super::*;

/// Each quota of the entities that have `user`, as `client-id,user key=value`.
fn described(client: &mut Client, user: &str, strict: bool) -> Vec<String> {
    let component =
        ComponentData { entity_type: "user".into(), match_type: 0, r#match: Some(user.into()) };
    let response = client.ask(&DescribeClientQuotasRequest { components: vec![component], strict });
    let mut lines = Vec::new();
    for entry in response.entries.unwrap() {
        let mut types = Vec::from_iter(entry.entity.iter().map(|part| &*part.entity_type));
        types.sort_unstable();
        let line = |it: &klamm_wire::messages::describe_client_quotas::ValueData| {
            format!("{} {}={}", types.join(","), it.key, it.value)
        };
        lines.extend(entry.values.iter().map(line));
    }
    lines.sort();
    lines
}

#[test]
fn a_change_is_made_wholly_or_not_at_all_and_a_strict_filter_allows_no_other_part() {
    let (broker, user) = (Broker::any(), unique_name());
    let mut client = broker.connect();
    let alone: Entity<'_> = &[("user", Some(&user))];
    let with_client: Entity<'_> = &[("user", Some(&user)), ("client-id", None)];
    let half_wrong = [("consumer_byte_rate", Some(5.0)), ("producer_byte_rate", Some(1.5))];
    assert_eq!(alter(&mut client, alone, &half_wrong), ErrorCode::INVALID_REQUEST);
    set(&mut client, alone, "producer_byte_rate", 1024.0);
    set(&mut client, with_client, "request_percentage", 0.1 + 0.2);

    let both =
        ["client-id,user request_percentage=0.30000000000000004", "user producer_byte_rate=1024"];
    wait_until("both quotas", || described(&mut client, &user, false) == both);
    assert_eq!(described(&mut client, &user, true), both[1..]);
    assert_eq!(alter(&mut client, alone, &[("producer_byte_rate", None)]), ErrorCode::NONE);
    assert_eq!(alter(&mut client, with_client, &[("request_percentage", None)]), ErrorCode::NONE);
    wait_until("no quota", || described(&mut client, &user, false).is_empty());
}

#[test]
fn quotas_outlive_a_crash_and_what_is_refused_or_only_validated_leaves_no_trace() {
    let mut node = Node::start(&[]);
    let (mut client, ann): (_, Entity<'_>) = (node.connect(), &[("user", Some("ann"))]);
    set(&mut client, ann, "klamm_max_connections", 7.0);
    for value in [f64::NAN, f64::INFINITY] {
        let code = alter(&mut client, ann, &[("request_percentage", Some(value))]);
        assert_eq!(code, ErrorCode::INVALID_REQUEST);
    }
    let entry = quota_entry(ann, &[("request_percentage", Some(1.0))]);
    for (count, code) in [(1, ErrorCode::NONE), (2, ErrorCode::INVALID_REQUEST)] {
        let entries = vec![entry.clone(); count];
        let response = client.ask(&AlterClientQuotasRequest { entries, validate_only: count == 1 });
        assert_eq!(only(response.entries).error_code, code);
    }
    let mut client = node.crash_and_resume();
    assert_eq!(described(&mut client, "ann", false), ["user klamm_max_connections=7"]);
}
