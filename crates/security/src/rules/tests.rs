use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Bound, Image, Team, check_topic_name};
use proptest::prelude::*;

use super::*;

fn dotted() -> Rule {
    Rule { name: "naming".into(), names: Some(NamePattern::Dotted), ..Rule::default() }
}

fn bounding(name: &str, bound: Bound) -> Rule {
    Rule { name: "r".into(), bounds: [(name.into(), bound)].into(), ..Rule::default() }
}

fn range(min: &str, max: &str) -> Bound {
    let end = |text: &str| (!text.is_empty()).then(|| text.into());
    Bound { min: end(min), max: end(max), ..Bound::default() }
}

/// A topic's name, partitions, replicas and settings.
type Sketch<'a> = (&'a str, usize, usize, &'a [(&'a str, &'a str)]);

fn judge(rule: &Rule, before: Option<Sketch>, after: Sketch) -> Vec<Violation> {
    let (image, node) = (Image::default(), BrokerSettings::default());
    let overrides = |(.., pairs): Sketch| -> Overrides {
        pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
    };
    let (old, new) = (before.map(overrides).unwrap_or_default(), overrides(after));
    let [old, new] = [(before.unwrap_or(after), &old), (after, &new)].map(|(sketch, overrides)| {
        let (name, partitions, replicas, _) = sketch;
        let shape = Shape { name, partitions, replicas: [replicas; 2], overrides };
        Situation { shape, defaults: Defaults::of(&image, &node) }
    });
    Rulebook::new([&Arc::new(check_rule(rule).unwrap())]).violations(before.map(|_| old), new)
}

fn passes(rule: &Rule, name: &str) -> bool {
    judge(rule, None, (name, 1, 1, &[])).is_empty()
}

#[test]
fn the_ready_made_pattern_takes_dotted_names_of_any_depth() {
    for name in ["orders", "sales.ecommerce.shoppingcarts", "public.a.b.c.d.v2", "private.a.b-c"] {
        assert!(passes(&dotted(), name), "{name}");
    }
    for (name, example) in [
        ("ShoppingCarts", "shopping.carts"),
        ("SALES_EU", "sales.eu"),
        ("sales..eu.", "sales.eu"),
        ("-a--b", "a-b"),
        ("public.", "public"),
        ("___", "sales.ecommerce.shoppingcarts"),
    ] {
        assert_eq!(judge(&dotted(), None, (name, 1, 1, &[]))[0].example, example);
    }
}

#[test]
fn the_frameworks_internal_topics_pass_it_and_any_rule_that_excepts_them() {
    let strict = bounding(Rule::PARTITIONS, range("3", ""));
    for name in [
        "word-count-totals-changelog",
        "word-count-totals-repartition",
        "My_App-KSTREAM-AGGREGATE-STATE-STORE-0000000003-repartition",
        "app-KSTREAM-JOINTHIS-0000000004-store-changelog",
        "app-KTABLE-FK-JOIN-SUBSCRIPTION-RESPONSE-0000000014-topic",
        "app-Join-subscription-registration-topic",
        "connect-configs",
        "_connect-offsets",
        "docker-connect-status",
        "connect_statuses",
        "mm2-configs.kafka.internal",
        "mm2-offsets.A.internal",
        "mm2-status.us_east.internal",
        "mm2-offset-syncs.B.internal",
        "A.checkpoints.internal",
        "heartbeats",
        "B.A.heartbeats",
    ] {
        assert!(passes(&dotted(), name) && !passes(&strict, name), "{name}");
        assert!(passes(&Rule { except_frameworks: true, ..strict.clone() }, name), "{name}");
    }
    assert!(passes(&dotted(), "__consumer_offsets") && passes(&strict, "__transaction_state"));
    for name in ["Changelog", "My-changelog", "Order_status", "__mine"] {
        assert!(!passes(&dotted(), name), "{name}");
    }
}

#[test]
fn patterns_are_for_whole_names() {
    let names = NamePattern::Custom { pattern: "a|ab".into(), example: "ab".into() };
    let (topics, except) = (Some("a.*".into()), Some(".*z".into()));
    let rule = Rule { names: Some(names), topics, except, ..dotted() };
    let verdicts = ["a", "ab", "abc", "ba", "abz", "azb"].map(|name| passes(&rule, name));
    assert_eq!(verdicts, [true, true, false, true, true, false]);
}

#[test]
fn a_bound_is_on_the_value_in_force_and_its_example_passes() {
    let choices = Bound { one_of: vec!["compact,delete".into()], ..Bound::default() };
    let required = Bound { required: true, ..Bound::default() };
    for (name, bound, value, problem) in [
        ("retention.ms", range("", "1000"), None, "at most 1000, not 604800000"),
        ("retention.ms", range("1", "1000"), Some("-1"), "from 1 to 1000, not -1 (no limit)"),
        ("retention.bytes", range("", "5"), None, "at most 5, not -1 (no limit)"),
        ("min.cleanable.dirty.ratio", range("0.2", ""), Some("0.1"), "at least 0.2, not 0.1"),
        (
            "flush.ms",
            range("", "9223372036854775806"),
            None,
            "at most 9223372036854775806, not 9223372036854775807",
        ),
        ("cleanup.policy", choices.clone(), None, "compact,delete, not delete"),
        ("klamm.owner", required.clone(), None, "set"),
        ("klamm.owner", required, Some(""), "set"),
    ] {
        let (rule, set) = (bounding(name, bound), Vec::from_iter(value.map(|it| (name, it))));
        let violation = judge(&rule, None, ("t", 1, 1, &set)).remove(0);
        assert_eq!(violation.problem, format!("{name} must be {problem}"));
        let example = violation.example.split_once('=').unwrap();
        assert_eq!(judge(&rule, None, ("t", 1, 1, &[example])), []);
    }
    let reordered = [("cleanup.policy", "delete,compact")];
    assert_eq!(judge(&bounding("cleanup.policy", choices), None, ("t", 1, 1, &reordered)), []);
    let for_ever = [("retention.ms", "-1")];
    assert_eq!(judge(&bounding("retention.ms", range("9", "")), None, ("t", 1, 1, &for_ever)), []);
}

#[test]
fn min_in_sync_counts_only_as_far_as_there_are_replicas() {
    let rule = bounding(MIN_IN_SYNC, range("2", ""));
    let is_kept = |replicas, set| judge(&rule, None, ("t", 1, replicas, set)).is_empty();
    let two = [(MIN_IN_SYNC, "2")];
    assert!(is_kept(3, &[]) && is_kept(2, &two));
    assert!(!is_kept(2, &[]) && !is_kept(1, &two));
}

#[test]
fn a_change_answers_only_for_what_it_makes_worse() {
    let rule =
        Rule { names: Some(NamePattern::Dotted), ..bounding(Rule::REPLICAS, range("3", "4")) };
    for (from, to, is_allowed) in [
        (1, 1, true),
        (1, 2, true),
        (2, 1, false),
        (3, 2, false),
        (1, 5, false),
        (6, 5, true),
        (5, 6, false),
    ] {
        let violations = judge(&rule, Some(("Old", 1, from, &[])), ("Old", 2, to, &[]));
        assert_eq!(violations.is_empty(), is_allowed, "from {from} to {to}");
    }
}

#[test]
fn a_rule_that_cannot_work_is_refused_with_the_part_at_fault() {
    let named = |pattern: &str, example: &str| {
        let names = NamePattern::Custom { pattern: pattern.into(), example: example.into() };
        Rule { names: Some(names), ..dotted() }
    };
    for (rule, part, words) in [
        (Rule { name: "a b".into(), ..dotted() }, "name", "ASCII"),
        (Rule { description: "a\nb".into(), ..dotted() }, "description", "one line"),
        (Rule { topics: Some("*".into()), ..dotted() }, "topics", "not a regular expression"),
        (Rule { names: None, ..dotted() }, "names", "asks for nothing"),
        (named("a)|(b", "a"), "names", "unopened group"),
        (named("((a{99}){99}){99}", "a"), "names", "too large"),
        (named(&"a".repeat(401), "a"), "names", "400 bytes"),
        (named("a", "ab"), "example", "does not match"),
        (named("a", ""), "example", "needs an example"),
        (bounding("partitions", range("0", "")), "partitions", "1 or more"),
        (bounding("replicas", range("3", "2")), "replicas", "cannot be both"),
        (bounding("replicas", range("", "")), "replicas", "allows anything"),
        (bounding("retension.ms", range("", "")), "retension.ms", "did you mean retention.ms"),
        (bounding("cleanup.policy", range("delete", "")), "cleanup.policy", "no number"),
    ] {
        let invalid = check_rule(&rule).unwrap_err();
        assert!(invalid.part == part && invalid.message.contains(words), "{invalid:?}");
    }
}

#[test]
fn no_name_has_two_owners() {
    let team = |name: &str, prefixes: &[&str]| Team {
        name: name.into(),
        prefixes: prefixes.iter().map(|&prefix| prefix.into()).collect(),
        ..Team::default()
    };
    assert!(check_teams([&team("a", &["a.", "ab."]), &team("b", &["b"])]).is_ok());
    for prefix in ["a.", "a.x", "a"] {
        assert!(check_teams([&team("a", &["a.", "c"]), &team("b", &["0", prefix])]).is_err());
    }
    for prefixes in [&[][..], &[""], &["sales.*"], &["public.sales."]] {
        assert_eq!(check_team(&team("a", prefixes)).unwrap_err().part, "prefixes");
    }
    for member in ["alice", "User:", "User:*", "User:a\n"] {
        let team = Team { members: [member.into()].into(), ..team("a", &["a"]) };
        assert_eq!(check_team(&team).unwrap_err().part, "members");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_name_that_a_refusal_suggests_passes(name in "[abAB0._-]{1,12}|(aA){124}") {
        let suggested = names::dotted_spelling(&name);
        prop_assert!(check_topic_name(&suggested).is_ok() && Pattern::dotted().matches(&suggested));
    }
}
