//! Rules and budgets, on every path by which a topic can change.

use klamm_controller::{
    AlterConfigs, AlterGovernance, ConfigChange, ConfigResource, CreatePartitions, CreateTopics,
    EnsureTopics, NewPartitions, NewTopic, RULES_MAX, Refusal, ReportTeamBytes, SetReplication,
};
use klamm_metadata::{Bound, NamePattern, Rule, Team};
use klamm_wire::{ErrorCode, NodeId};

use crate::{Cluster, assigned, code_of, named, sized};

const NONE: ErrorCode = ErrorCode::NONE;
const REFUSED: ErrorCode = ErrorCode::POLICY_VIOLATION;

/// Dotted names, at most 4 partitions, 2 or 3 replicas, and at most ten days.
fn house_rule() -> Rule {
    let bound = |name: &str, min: Option<&str>, max: &str| {
        (
            name.into(),
            Bound { min: min.map(String::from), max: Some(max.into()), ..Bound::default() },
        )
    };
    let bounds = [
        bound("partitions", None, "4"),
        bound("replicas", Some("2"), "3"),
        bound("retention.ms", None, "864000000"),
    ];
    Rule {
        name: "house".into(),
        names: Some(NamePattern::Dotted),
        bounds: bounds.into(),
        ..Rule::default()
    }
}

fn team(name: &str) -> Team {
    let prefixes = [format!("{name}.")].into();
    Team {
        name: name.into(),
        prefixes,
        partitions_max: Some(5),
        bytes_max: Some(100),
        ..Team::default()
    }
}

impl Cluster {
    fn govern(&mut self, rules: &[Rule], teams: &[Team]) -> ErrorCode {
        let (rules, teams) = (rules.to_vec(), teams.to_vec());
        let result = self.ask(AlterGovernance { rules, teams, ..AlterGovernance::default() });
        self.verdict(result)
    }

    fn try_create(&mut self, topic: NewTopic) -> Result<(), Refusal> {
        let result = self.ask(CreateTopics(vec![topic])).remove(0).map(drop);
        self.verdict(result.clone());
        result
    }

    fn try_grow(&mut self, topic: &str, count: i32) -> ErrorCode {
        let wish = NewPartitions { topic: topic.into(), count, assignments: None };
        let result = self.ask(CreatePartitions(vec![wish])).remove(0);
        self.verdict(result)
    }

    fn report_bytes(&mut self, id: i32, team: &str, bytes: u64) {
        let (broker, epoch, bytes) = (NodeId(id), self.epoch(id), [(team.into(), bytes)].into());
        self.ask(ReportTeamBytes { broker, epoch, bytes }).unwrap();
    }
}

#[test]
fn a_refusal_names_each_rule_and_what_would_pass() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.govern(&[house_rule()], &[]);
    let refusal = cluster.try_create(sized("ShoppingCarts", 9, 3)).unwrap_err();
    assert_eq!(refusal.code, REFUSED);
    assert_eq!(
        refusal.message,
        "topic ShoppingCarts would break rule house: its name must be lower-case words with dots \
         between them. For example, shopping.carts would pass. It would also break rule house: \
         partitions must be at most 4, not 9. For example, 4 partitions would pass"
    );
    assert_eq!(cluster.try_create(sized("shopping.carts", 4, 3)), Ok(()));
}

#[test]
fn every_path_is_judged() {
    let mut cluster = Cluster::with_partition(&[1, 2]);
    cluster.govern(&[house_rule()], &[]);
    assert_eq!(code_of(cluster.try_create(assigned("u", &[(0, &[1])]))), REFUSED);
    let ensured =
        cluster.ask(EnsureTopics(["U", "u", "__consumer_offsets"].map(String::from).into()));
    assert_eq!(Vec::from_iter(ensured.into_iter().map(code_of)), [REFUSED, NONE, NONE]);
    assert_eq!([cluster.try_grow("t", 5), cluster.try_grow("t", 4)], [REFUSED, NONE]);
    assert_eq!(
        [cluster.set("retention.ms", "-1"), cluster.set("retention.ms", "5")],
        [REFUSED, NONE]
    );
    assert_eq!([cluster.reassign(Some(&[3])), cluster.reassign(Some(&[3, 4]))], [REFUSED, NONE]);
    assert_eq!(cluster.reassign(None), NONE);
    for (replication_factor, code) in [(1, REFUSED), (4, REFUSED), (3, NONE)] {
        let result = cluster.ask(SetReplication { topic: "t".into(), replication_factor });
        assert_eq!(cluster.verdict(result), code);
    }
    // Topic u has no retention of its own.
    for resource in [ConfigResource::Cluster, ConfigResource::Broker(NodeId(1))] {
        for (value, code) in [("-1", REFUSED), ("5", NONE)] {
            let change = ConfigChange::Replace([("log.retention.ms".into(), value.into())].into());
            let result = cluster.ask(AlterConfigs(vec![(resource.clone(), change)])).remove(0);
            assert_eq!(cluster.verdict(result), code);
        }
    }
}

#[test]
fn a_topic_that_is_older_than_a_rule_can_still_be_worked_on() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.set("retention.ms", "-1");
    cluster.govern(&[house_rule()], &[]);
    assert_eq!(cluster.set("segment.ms", "60000"), NONE);
    assert_eq!(cluster.reassign(Some(&[2])), NONE);
    assert_eq!(cluster.try_grow("t", 2), NONE);
    assert_eq!(cluster.set("retention.ms", "900000000"), NONE);
    assert_eq!(cluster.set("retention.ms", "900000001"), REFUSED);
}

#[test]
fn a_rule_that_warns_lets_a_change_through_and_tells_the_audit_trail() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.govern(&[Rule { only_warns: true, ..house_rule() }], &[]);
    assert_eq!(cluster.try_create(named("Carts")), Ok(()));
    let events = cluster.image.audit_queue().iter().map(|(_, event)| event);
    let events: Vec<_> =
        events.map(|it| format!("{} {}: {}", it.action, it.resource, it.detail)).collect();
    for start in [
        "AlterGovernance Rule:house: warns: names dotted",
        "RuleWarning Topic:Carts: breaks rule house",
    ] {
        assert!(events.iter().any(|event| event.starts_with(start)), "{events:?}");
    }
}

#[test]
fn past_its_partitions_only_that_team_is_refused() {
    let mut cluster = Cluster::new(1, &[]);
    cluster.govern(&[], &[team("a"), team("b")]);
    let wishes = [("a.x", 3), ("b.x", 5), ("public.a.y", 3), ("c.x", 9), ("a.z", 1)];
    let results =
        cluster.ask(CreateTopics(wishes.map(|(name, count)| sized(name, count, 1)).into()));
    assert_eq!(Vec::from_iter(results.into_iter().map(code_of)), [NONE, NONE, REFUSED, NONE, NONE]);
    assert_eq!([cluster.try_grow("a.x", 5), cluster.try_grow("a.x", 4)], [REFUSED, NONE]);
}

#[test]
fn past_its_bytes_a_team_adds_nothing_until_space_is_freed() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.govern(&[], &[team("a"), team("b")]);
    cluster.report_bytes(1, "a", 60);
    cluster.report_bytes(2, "a", 40);
    assert_eq!(code_of(cluster.try_create(named("a.x"))), REFUSED);
    assert_eq!(cluster.try_create(named("b.x")), Ok(()));
    cluster.report_bytes(1, "a", 59);
    assert_eq!(cluster.try_create(named("a.x")), Ok(()));

    cluster.fence(2);
    cluster.report_bytes(2, "a", 41);
    assert_eq!(cluster.image.teams().bytes_of("a"), 59, "a fenced broker leads nothing");
}

#[test]
fn changes_are_made_together_or_not_at_all_and_only_once() {
    let mut cluster = Cluster::new(1, &[]);
    let usurper = Team { name: "b".into(), ..team("a") };
    assert_eq!(
        cluster.govern(&[house_rule()], &[team("a"), usurper.clone()]),
        ErrorCode::INVALID_REQUEST
    );
    assert_eq!(cluster.govern(&[house_rule()], &[team("a")]), NONE);
    assert_eq!(cluster.govern(&[house_rule()], &[team("a")]), NONE);
    assert_eq!(cluster.records, []);

    let handover = AlterGovernance {
        teams: vec![usurper],
        deleted_teams: vec!["a".into()],
        ..Default::default()
    };
    assert_eq!(cluster.ask(handover.clone()), Ok(()));
    assert_eq!(cluster.image.teams().owner_of("a.x").unwrap().name, "b");
    assert_eq!(code_of(cluster.ask(handover)), ErrorCode::RESOURCE_NOT_FOUND);

    let many = (0..RULES_MAX).map(|number| Rule { name: number.to_string(), ..house_rule() });
    assert_eq!(cluster.govern(&Vec::from_iter(many), &[]), REFUSED);
}
