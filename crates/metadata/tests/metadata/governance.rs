//! Rules and teams in the image, on disk and on the wire.

use std::sync::Arc;

use klamm_metadata::{Bound, Image, NamePattern, Record, Rule, Team};
use klamm_wire::NodeId;
use klamm_wire::messages::klamm_governance::{RuleData, TeamData};

use crate::{commit, create};

fn team(name: &str, prefixes: &[&str]) -> Record {
    let prefixes = prefixes.iter().map(|&prefix| prefix.into()).collect();
    Record::Team(Arc::new(Team { name: name.into(), prefixes, ..Team::default() }))
}

fn report(broker: i32, team: &str, bytes: u64) -> Record {
    Record::TeamBytes { broker: NodeId(broker), bytes: Arc::new([(team.into(), bytes)].into()) }
}

#[test]
fn rules_and_teams_in_format_1() {
    const SNAPSHOT: &str = "\
        080110011a020a001a0238001a2da2012a0a017212016418012201742a017830013a060a017012016542100a01\
        62120b0a01311201321a013320011a08a201050a01733a001a13b201100a01741201641a017022016d28003005\
        1a0cc20109080112050a01741004";
    let text = |text: &str| Some(text.to_owned());
    let bound = Bound { min: text("1"), max: text("2"), one_of: vec!["3".into()], required: true };
    let custom = Rule {
        name: "r".into(),
        description: "d".into(),
        only_warns: true,
        topics: text("t"),
        except: text("x"),
        except_frameworks: true,
        names: Some(NamePattern::Custom { pattern: "p".into(), example: "e".into() }),
        bounds: [("b".into(), bound)].into(),
    };
    let dotted = Rule { name: "s".into(), names: Some(NamePattern::Dotted), ..Rule::default() };
    let team = Team {
        name: "t".into(),
        description: "d".into(),
        prefixes: ["p".into()].into(),
        members: ["m".into()].into(),
        partitions_max: Some(0),
        bytes_max: Some(5),
    };
    assert_eq!(Rule::from(&RuleData::from(&custom)), custom);
    assert_eq!(Rule::from(&RuleData::from(&dotted)), dotted);
    assert_eq!(Team::from(&TeamData::from(&team)), team);

    let mut image = Image::default();
    let rules = [custom, dotted].map(|rule| Record::Rule(rule.into()));
    commit(&mut image, [rules, [Record::Team(team.into()), report(1, "t", 4)]].concat());
    let hex: String = image.to_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex, SNAPSHOT);
    assert_eq!(Image::from_bytes(&image.to_bytes()), Ok(image));
}

#[test]
fn a_team_owns_what_begins_with_its_prefixes_with_or_without_a_mark() {
    let mut image = Image::default();
    commit(&mut image, [team("sales", &["sales.", "crm-"]), team("short", &["p", "_"])]);
    let owners = [
        ("sales.eu", Some("sales")),
        ("public.sales.eu", Some("sales")),
        ("private.crm-x", Some("sales")),
        ("public.pay", Some("short")),
        ("pay", Some("short")),
        ("salesforce", None),
        ("public.other", None),
        ("a", None),
    ];
    commit(&mut image, Vec::from_iter((1..).zip(owners).map(|(id, (name, _))| create(id, name))));
    commit(&mut image, [create(99, "__consumer_offsets")]);
    for (name, owner) in owners {
        assert_eq!(image.teams().owner_of(name).map(|team| &*team.name), owner, "{name}");
    }
    let topics_of = |team| {
        let topics = image.teams().get(team).unwrap().topics(&image);
        topics.map(|topic| &*topic.name).collect::<Vec<_>>()
    };
    assert_eq!(topics_of("sales"), ["private.crm-x", "sales.eu", "public.sales.eu"]);
    assert_eq!(topics_of("short"), ["pay", "public.pay"]);
}

#[test]
fn a_prefix_changes_hands_whichever_team_is_recorded_first() {
    let mut image = Image::default();
    commit(&mut image, [team("old", &["a.", "b."])]);
    commit(&mut image, [team("new", &["a."]), team("old", &["b."])]);
    assert_eq!(image.teams().owner_of("a.x").unwrap().name, "new");
    commit(&mut image, [Record::TeamRemoved("new".into())]);
    assert_eq!(image.teams().owner_of("a.x"), None);
}

#[test]
fn a_teams_bytes_are_the_sum_of_the_brokers_latest_reports() {
    let mut image = Image::default();
    commit(&mut image, [report(1, "t", 5), report(2, "t", 7), report(1, "t", 1)]);
    assert_eq!(image.teams().bytes_of("t"), 8);
    commit(&mut image, [Record::BrokerRemoved(NodeId(2))]);
    assert_eq!(image.teams().bytes_of("t"), 1);
}
