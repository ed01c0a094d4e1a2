//! Decisions, against a model that reads every ACL.

use klamm_metadata::{AclFilter, Grant, PatternFilter, Record, ResourcePattern, Team};

use super::*;

const PRINCIPALS: [&str; 4] = ["User:ann", "User:an", "User:bob", EVERYONE];
const HOSTS: [&str; 5] = ["*", "*", "10.0.0.1", "10.0.0.0/24", "10.0.1.1"];
const ACTIONS: [Action; 6] = [
    Action::All,
    Action::Read,
    Action::Write,
    Action::Describe,
    Action::AlterConfigs,
    Action::DescribeConfigs,
];
const ANN: Asker<'static> =
    Asker { principal: "User:ann", host: IpAddr::V4(std::net::Ipv4Addr::new(10, 0, 0, 1)) };

/// Short, so that names are often each other's prefixes. Two letters share their first byte.
fn name(random: &mut fastrand::Rng) -> String {
    (0..random.usize(1..5)).map(|_| random.choice(['a', 'b', 'é', 'è', '*']).unwrap()).collect()
}

fn random_acl(random: &mut fastrand::Rng) -> Acl {
    let resources = ResourcePattern {
        kind: random
            .choice([ResourceType::Topic, ResourceType::Topic, ResourceType::Group])
            .unwrap(),
        pattern: *random.choice(PatternType::ALL).unwrap(),
        name: name(random).into(),
    };
    let grant = Grant {
        principal: random.choice(PRINCIPALS).unwrap().into(),
        host: random.choice(HOSTS).unwrap().into(),
        action: random.choice(ACTIONS).unwrap(),
        permission: *random.choice(Permission::ALL).unwrap(),
    };
    Acl { resources, grant }
}

fn covers(Acl { resources, .. }: &Acl, topic: &str) -> bool {
    let is_prefix = resources.pattern == PatternType::Prefixed;
    resources.kind == ResourceType::Topic
        && if is_prefix {
            topic.starts_with(&*resources.name)
        } else {
            [topic, "*"].contains(&&*resources.name)
        }
}

fn model_allows(acls: &[Acl], is_open: bool, action: Action, topic: &str) -> bool {
    let says = |permission, actions: &[Action]| {
        acls.iter().filter(|acl| covers(acl, topic)).any(|Acl { grant, .. }| {
            ["User:ann", "User:*"].contains(&&*grant.principal)
                && *grant.host != *"10.0.1.1"
                && grant.permission == permission
                && actions.contains(&grant.action)
        })
    };
    let implying: &[Action] = match action {
        Action::Describe => &[Action::Read, Action::Write],
        Action::DescribeConfigs => &[Action::AlterConfigs],
        _ => &[],
    };
    let is_allowed = says(Permission::Allow, &[&[action, Action::All], implying].concat());
    let is_unprotected = !acls.iter().any(|acl| covers(acl, topic));
    !says(Permission::Deny, &[action, Action::All]) && (is_allowed || is_open && is_unprotected)
}

#[test]
fn every_decision_and_search_is_the_models() {
    let mut outcomes = [0; 2];
    for seed in 0..300 {
        let (mut random, mut image) = (fastrand::Rng::with_seed(seed), Image::default());
        let mut acls = Vec::from_iter((0..random.usize(..60)).map(|_| random_acl(&mut random)));
        acls.iter().for_each(|acl| image.apply(&Record::Acl(acl.clone())).unwrap());
        acls.sort();
        acls.dedup();
        acls.retain(|acl| random.bool() || image.apply(&Record::AclRemoved(acl.clone())).is_err());
        assert_eq!(
            (Vec::from_iter(image.acls().iter()), image.acls().count()),
            (acls.clone(), acls.len())
        );

        let authorizer = Authorizer { super_users: Vec::new(), allows_unprotected: random.bool() };
        for _ in 0..40 {
            let (topic, action) = (name(&mut random), ACTIONS[random.usize(1..ACTIONS.len())]);
            let found = authorizer.decide(&image, ANN, action, Resource::topic(&topic)).allows();
            let expected = model_allows(&acls, authorizer.allows_unprotected, action, &topic);
            assert_eq!(found, expected, "seed {seed}: {action} on {topic}");
            outcomes[usize::from(found)] += 1;
            if found && action == Action::Write {
                assert!(authorizer.may_write_some_topic(&image, ANN), "seed {seed}");
            }

            let (kind, name) = (Some(ResourceType::Topic), Some(topic.as_str().into()));
            let filter =
                AclFilter { kind, name, pattern: PatternFilter::Covering, ..AclFilter::default() };
            let expected = Vec::from_iter(acls.iter().filter(|acl| covers(acl, &topic)));
            assert_eq!(image.acls().matching(&filter), expected, "seed {seed}: {topic}");
        }
    }
    assert!(outcomes.iter().all(|&count| count > 2000), "{outcomes:?}");
}

#[test]
fn a_producer_id_needs_a_grant_that_no_denial_covers_whole() {
    use Permission::{Allow, Deny};
    // A name that ends with a dot is a prefix.
    let cases: [(&[_], _); 7] = [
        (&[], false),
        (&[(Allow, "a.b")], true),
        (&[(Allow, "a.b"), (Deny, "a.b")], false),
        (&[(Allow, "a.b."), (Deny, "a.")], false),
        (&[(Allow, "a."), (Deny, "a.b.")], true),
        (&[(Allow, "a."), (Deny, "*")], false),
        (&[(Allow, "*"), (Deny, "a.")], true),
    ];
    for (acls, expected) in cases {
        let mut image = Image::default();
        for &(permission, name) in acls {
            let pattern =
                if name.ends_with('.') { PatternType::Prefixed } else { PatternType::Literal };
            let resources =
                ResourcePattern { kind: ResourceType::Topic, pattern, name: name.into() };
            let (principal, host) = (ANN.principal.into(), WILDCARD.into());
            let grant = Grant { principal, host, action: Action::Write, permission };
            image.apply(&Record::Acl(Acl { resources, grant })).unwrap();
        }
        assert_eq!(Authorizer::default().may_write_some_topic(&image, ANN), expected, "{acls:?}");
    }
}

#[test]
fn an_unprotected_cluster_opens_no_teams_topic_even_under_a_denial_to_everyone() {
    let mut image = Image::default();
    let team = Team { name: "sales".into(), prefixes: ["sales.".into()].into(), ..Team::default() };
    image.apply(&Record::Team(team.into())).unwrap();
    let (kind, pattern) = (ResourceType::Topic, PatternType::Literal);
    let resources = ResourcePattern { kind, pattern, name: "sales.eu".into() };
    let (principal, host) = (EVERYONE.into(), WILDCARD.into());
    let grant = Grant { principal, host, action: Action::Delete, permission: Permission::Deny };
    image.apply(&Record::Acl(Acl { resources, grant })).unwrap();

    let authorizer = Authorizer { super_users: Vec::new(), allows_unprotected: true };
    let may_delete = |name| {
        authorizer.decide_with_cluster(&image, ANN, Action::Delete, Resource::topic(name)).allows()
    };
    assert_eq!(["sales.eu", "sales.us", "stock"].map(may_delete), [false, false, true]);
}
