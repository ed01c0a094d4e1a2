use klamm_metadata::{Action, Bound, Grant, NamePattern, Permission, ResourcePattern};

use super::read::parse;
use super::*;

const CLEAN: &str = r#"cluster: abc
rules:
  naming:
    names: dotted
  thrift:
    mode: warn
    except-frameworks: true
    partitions: {max: 64}
    settings:
      retention.ms: {min: 1h, max: 30d}
      cleanup.policy: [delete, compact]
teams:
  sales:
    description: Café orders
    prefixes: [sales.]
    members: [User:alice]
    budget: {partitions: 200, bytes: 5GiB}
topics:
  sales.orders:
    partitions: 6
    public: true
    settings:
      retention.ms: 7d
      cleanup.policy: compact,delete
  1.10: {}
  no: {}
acls:
  - principal: User:bob
    transactional-id: sales.
    prefixed: true
    allow: [write, describe]
quotas:
  - user: alice
    default: client-id
    producer_byte_rate: 1MiB
"#;

fn read(text: impl AsRef<[u8]>) -> Manifest {
    parse(text.as_ref()).unwrap().0
}

fn problems(text: impl AsRef<[u8]>) -> Vec<(usize, String)> {
    let problems = parse(text.as_ref()).unwrap_err().into_iter();
    problems.map(|problem| (problem.line.unwrap(), problem.message)).collect()
}

#[test]
fn a_file_is_read_in_each_settings_own_unit() {
    let file = read(CLEAN);
    let text = |text: &str| Some(text.to_owned());
    assert_eq!(file.cluster, text("abc"));
    let retention = Bound { min: text("3600000"), max: text("2592000000"), ..Bound::default() };
    assert_eq!(file.rule("thrift").unwrap().bounds["retention.ms"], retention);
    assert_eq!(file.team("sales").unwrap().bytes_max, Some(5 << 30));
    let settings = [
        ("cleanup.policy", "compact,delete"),
        ("klamm.public", "true"),
        ("retention.ms", "604800000"),
    ];
    let settings = settings.map(|(name, value)| (name.into(), value.into())).into();
    let orders = TopicSpec { partitions: Some(6), replicas: None, settings };
    assert_eq!(file.topic("sales.orders"), Some(&orders));
    assert_eq!(
        Vec::from_iter(file.topics.as_ref().unwrap().keys()),
        ["1.10", "no", "sales.orders"]
    );
    let acls = file.acls.iter().flatten().map(|acl| Item::Acl(acl.clone()).name());
    let expected = ["write", "describe"]
        .map(|it| format!("allow User:bob {it} on transactional-id prefix sales."));
    assert_eq!(Vec::from_iter(acls), expected);
    let entity = QuotaEntity([("user".into(), text("alice")), ("client-id".into(), None)].into());
    assert_eq!(file.quota(&entity), Some(&[("producer_byte_rate".into(), 1_048_576.0)].into()));
}

#[test]
fn a_file_as_people_save_and_type_it_means_the_same() {
    let utf_16 =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(read(utf_16), read(CLEAN));
    for (clean, typed) in [
        ("\n", "\r\n"),
        ("\n", "  \n\n"),
        ("\n", "\t# a note\n"),
        ("cluster: abc", "\u{feff}# title\n---\nCluster:   'abc'"),
        ("1MiB\n", "1 mib/s\n---\n"),
        ("except-frameworks: true", "exceptFrameworks: Yes"),
        ("mode: warn", "MODE: Warn"),
        ("[User:alice]", "alice"),
        ("User:bob", "user:bob"),
        ("partitions: 6", "partitions: \"6\""),
        ("retention.ms: 7d", "Retention.MS: 604800000"),
        ("compact,delete", "[compact, delete]"),
        ("compact,delete", "compact, delete"),
        ("Café orders", ">\n      Café\n      orders"),
        ("no: {}", "no:"),
        ("transactional-id", "transactional_id"),
        ("[write, describe]", "[WRITE, Describe, write]"),
        ("producer_byte_rate", "producer-byte-rate"),
        (
            "topics:\n  sales.orders:\n",
            "x-usual: &usual {partitions: 1, public: false}\ntopics:\n  sales.orders:\n    <<: *usual\n",
        ),
    ] {
        assert_eq!(read(CLEAN.replace(clean, typed)), read(CLEAN), "{typed:?}");
    }
}

#[test]
fn a_heading_with_nothing_under_it_says_nothing() {
    let file = read("topics:\n  # none yet\nacls: []\nquotas: {}\nrules: []");
    assert!(file.topics.is_none() && file.teams.is_none());
    assert!(
        file.acls.unwrap().is_empty()
            && file.quotas.unwrap().is_empty()
            && file.rules.unwrap().is_empty()
    );
}

#[test]
fn each_mistake_is_named_on_its_line() {
    for (clean, typed, line, words) in [
        ("teams:", "team:", 12, r#"did you mean "teams"?"#),
        ("names: dotted", "names: '[a-z]+'", 4, "a `pattern` and an `example`"),
        ("names: dotted", "names:\n      pattern: a\n      example: b", 6, "does not match"),
        ("mode: warn", "mode: maybe", 6, "one of: enforce, warn"),
        ("min: 1h", "min: 31d", 10, "cannot be both"),
        ("[sales.]", "[sales.*]", 15, "plain text"),
        ("5GiB", "5 gigs", 17, "expected a size"),
        ("    partitions: 6", "\tpartitions: 6", 20, "not tabs"),
        ("partitions: 6", "partitions: 1,000", 20, "expected a whole number"),
        ("partitions: 6", "partitions:", 20, "the value is missing"),
        ("public: true", "Partitions: 7", 21, "already on line 20"),
        ("public: true", "public: !secret x", 21, "the tag !secret"),
        ("7d", "1M", 23, "minutes or months"),
        ("no: {}", "sales.orders: {}", 26, "already on line 19"),
        ("no: {}", "a b: {}", 26, "cannot contain ' '"),
        ("no: {}", "__consumer_offsets: {}", 26, "looks after"),
        ("id: sales.", "id: sales.*", 29, "no wildcard"),
        ("id: sales.", "id: *", 29, "in quotes"),
        ("prefixed: true", "topic: t", 28, "exactly one of"),
        ("[write, ", "[wirte, ", 31, r#"did you mean "write"?"#),
        ("user: alice", "user: <default>", 33, "`default: user`"),
        ("1MiB\n", "1MiB\n---\ntopics: {}", 37, "second document"),
    ] {
        let problems = problems(CLEAN.replace(clean, typed));
        assert!(
            matches!(&problems[..], [(at, it)] if *at == line && it.contains(words)),
            "{typed:?}: {problems:?}"
        );
    }
    let two = problems(CLEAN.replace("warn", "x").replace("7d", "x"));
    assert_eq!(Vec::from_iter(two.iter().map(|(line, _)| *line)), [6, 23]);
    let (latin_1, _, _) = encoding_rs::WINDOWS_1252.encode(CLEAN);
    assert_eq!(problems(latin_1), [(14, "this is not UTF-8 text; save the file as UTF-8".into())]);
    assert!(problems("# nothing\n")[0].1.contains("empty"));
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let chain = |width: usize, length: usize| {
        let link = |n: usize| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(width));
        format!("x-0: &a0 x\n{}", String::from_iter((1..length).map(link)))
    };
    for (text, words) in [
        (format!("topics: {}{}", "[".repeat(17), "]".repeat(17)), "nested more than"),
        ("- ".repeat(100_000), "nested more than"),
        (chain(1, 1000), "nested more than"),
        (chain(100, 10), "over 64 MiB"),
        ("x-a: &a [*a]".into(), "inside what it stands for"),
    ] {
        let problems = problems(&text);
        assert!(problems[0].1.contains(words), "{problems:?}");
    }
}

#[test]
fn what_is_written_reads_back_the_same_and_is_inert() {
    let awkward = [
        "no",
        "null",
        "~",
        "1.10",
        "007",
        "*",
        "a*",
        "<default>",
        "default",
        "<<",
        "- x",
        "a: b #c",
        "[a, b]",
        "é'\"\\",
        "user:x",
        "\u{202e}\u{feff}\u{2028}x",
        "\u{1b}[2J\u{9b}\u{7f}\u{85}\n\tx",
    ];
    let mut file = read(CLEAN);
    for (number, text) in awkward.into_iter().enumerate() {
        let settings =
            ["klamm.owner", "klamm.placement"].map(|name| (name.into(), text.into())).into();
        let name = if klamm_metadata::check_topic_name(text).is_ok() {
            text.into()
        } else {
            format!("t{number}")
        };
        file.topics.as_mut().unwrap().insert(name, TopicSpec { settings, ..TopicSpec::default() });
        let (kind, pattern) = (ResourceType::Group, PatternType::Literal);
        let (action, permission) = (Action::DescribeConfigs, Permission::Deny);
        let grant =
            Grant { principal: format!("{text}:x").into(), host: "::1".into(), action, permission };
        let resources = ResourcePattern { kind, pattern, name: text.into() };
        file.acls.as_mut().unwrap().insert(Acl { resources, grant });
        let entity = QuotaEntity([("client-id".into(), Some(text.into()))].into());
        file.quotas.as_mut().unwrap().insert(entity, [("request_percentage".into(), 0.1)].into());
    }
    let names = NamePattern::Custom { pattern: r"[a-z]+\.x{1,2}".into(), example: "a.x".into() };
    file.rules.as_mut().unwrap().get_mut("naming").unwrap().names = Some(names);
    file.teams.as_mut().unwrap().get_mut("sales").unwrap().members.insert("User:CN=a, O=b".into());

    let yaml = to_yaml(&file.tree());
    assert_eq!(read(&yaml), file, "{yaml}");
    assert!(yaml.lines().all(|line| crate::output::escape(line) == line), "{yaml}");
    let mut json = Vec::new();
    crate::output::json(&mut json, &file.tree());
    assert_eq!(read(json), file);
}
