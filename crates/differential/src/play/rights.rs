//! ACLs, and the users who hold only some rights.
//!
//! The player itself is a super user. Rights on the cluster and on wildcards are shared by all
//! plays, so they are fixed. Each play grants and revokes rights on its own names at random.

use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::delete_acls::{DeleteAclsFilter, DeleteAclsRequest};
use klamm_wire::messages::describe_acls::DescribeAclsRequest;

use super::*;

pub(super) const STEPS: &[Step] = &[
    step::<DescribeAclsRequest>(2, describe),
    step::<CreateAclsRequest>(2, create),
    step::<DeleteAclsRequest>(2, delete),
];

const ANY: i8 = 1;

const TOPIC: i8 = 2;
const GROUP: i8 = 3;
const CLUSTER: i8 = 4;
const TRANSACTIONAL_ID: i8 = 5;

const MATCH: i8 = 2;
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;

const ALL: i8 = 2;
const READ: i8 = 3;
const WRITE: i8 = 4;
const CREATE: i8 = 5;
const DELETE: i8 = 6;
const ALTER: i8 = 7;
const DESCRIBE: i8 = 8;
const DESCRIBE_CONFIGS: i8 = 10;
const ALTER_CONFIGS: i8 = 11;
const IDEMPOTENT_WRITE: i8 = 12;

const DENY: i8 = 2;
const ALLOW: i8 = 3;

/// The one user who may alter the cluster.
pub(super) const OPERATOR: &str = "cy";
/// Those whom plays give rights. Each gets a producer id by a fixed right, since one play's grant
/// would otherwise decide that for another.
const GRANTEES: [&str; 4] = ["ann", "bob", OPERATOR, "dee"];
/// Each logs in by PLAIN, with its name as its password.
pub const USERS: [&str; 5] = ["ann", "bob", OPERATOR, "dee", "eve"];

const FIXED: &[(&str, i8, &str, &[i8])] = &[
    ("ann", TOPIC, "elsewhere", &[WRITE]),
    ("bob", CLUSTER, "kafka-cluster", &[DESCRIBE, DESCRIBE_CONFIGS, IDEMPOTENT_WRITE]),
    (OPERATOR, CLUSTER, "kafka-cluster", &[ALTER, ALTER_CONFIGS, IDEMPOTENT_WRITE]),
    ("dee", CLUSTER, "kafka-cluster", &[CREATE, DELETE, IDEMPOTENT_WRITE]),
    ("eve", TOPIC, "*", &[DESCRIBE]),
    ("eve", GROUP, "*", &[READ]),
];

fn acl(user: &str, resource_type: i8, name: Str, operation: i8) -> AclCreation {
    AclCreation {
        resource_type,
        resource_name: name,
        resource_pattern_type: LITERAL,
        principal: format!("User:{user}").into(),
        host: "*".into(),
        operation,
        permission_type: ALLOW,
    }
}

/// Makes the fixed ACLs, if the broker has an authorizer.
pub(super) fn warm_up(client: &mut Client<'_>) -> Played {
    let creations = FIXED.iter().flat_map(|&(user, kind, name, operations)| {
        operations.iter().map(move |&operation| acl(user, kind, name.into(), operation))
    });
    client.probe(&CreateAclsRequest { creations: creations.collect() }).map(drop)
}

/// Gives each user most of what it could need, and then makes exceptions.
pub(super) fn prepare(play: &mut Play<'_>) -> Played {
    let (dice, mut creations) = (&play.dice, Vec::new());
    for user in GRANTEES {
        for kind in [TOPIC, GROUP, TRANSACTIONAL_ID] {
            let held = operations(kind).iter().filter(|_| dice.percent(45));
            creations.extend(held.map(|&operation| AclCreation {
                resource_pattern_type: PREFIXED,
                ..acl(user, kind, play.name(""), operation)
            }));
        }
    }
    creations.extend((0..30).map(|_| sound_acl(play)));
    play.client.probe(&CreateAclsRequest { creations }).map(drop)
}

fn operations(kind: i8) -> &'static [i8] {
    match kind {
        TOPIC => &[READ, WRITE, CREATE, DELETE, ALTER, DESCRIBE, DESCRIBE_CONFIGS, ALTER_CONFIGS],
        GROUP => &[READ, DELETE, DESCRIBE, DESCRIBE_CONFIGS, ALTER_CONFIGS],
        _ => &[WRITE, DESCRIBE],
    }
}

fn sound_acl(play: &Play<'_>) -> AclCreation {
    let dice = &play.dice;
    let (kind, suffixes): (_, &[_]) = match dice.below(4) {
        0 => (GROUP, &["classic", "c", "range", "uniform", "mixed", groups::CONFIGURED]),
        1 => (TRANSACTIONAL_ID, &["classic", "bumping", "b"]),
        _ => (TOPIC, &["a", "a", "b", "b", "c", "c.d", "re"]),
    };
    let operation = if dice.percent(20) { ALL } else { dice.pick(operations(kind)) };
    let permission_type = dice.pick(&[ALLOW, DENY]);
    let is_for_all =
        dice.percent(15) && (permission_type == DENY || ![ALL, WRITE].contains(&operation));
    let user = if is_for_all { "*" } else { dice.pick(&GRANTEES) };
    AclCreation {
        resource_pattern_type: dice.pick(&[LITERAL, LITERAL, PREFIXED]),
        host: dice
            .pick(&["*", "*", "*", "127.0.0.1", "127.0.0.0/8", "10.0.0.1", "128.0.0.0/1"])
            .into(),
        permission_type,
        ..acl(user, kind, play.name(dice.pick(suffixes)), operation)
    }
}

/// An ACL in which any field may be wrong.
fn any_acl(play: &Play<'_>) -> AclCreation {
    let (dice, sound) = (&play.dice, sound_acl(play));
    let code = |usual| if dice.percent(4) { dice.pick(&[0, ANY, 99]) } else { usual };
    AclCreation {
        resource_type: code(dice.mostly(sound.resource_type, &[CLUSTER])),
        resource_name: dice.mostly(sound.resource_name, &[Str::new()]),
        resource_pattern_type: code(dice.mostly(sound.resource_pattern_type, &[MATCH])),
        principal: dice.mostly(sound.principal, &["ann".into(), "Group:ann".into()]),
        host: dice
            .mostly(sound.host, &["", "localhost", "127.0.0.1/33", "a/8", "::1/64"].map(Str::from)),
        operation: code(sound.operation),
        permission_type: code(sound.permission_type),
    }
}

/// It has a name of the play's and a principal, and so passes no fixed ACL.
fn filter(play: &Play<'_>) -> DeleteAclsFilter {
    let (dice, acl) = (&play.dice, any_acl(play));
    let or_any = |code| dice.pick(&[code, ANY]);
    DeleteAclsFilter {
        resource_type_filter: or_any(acl.resource_type),
        resource_name_filter: Some(acl.resource_name),
        pattern_type_filter: dice.pick(&[acl.resource_pattern_type, ANY, MATCH]),
        principal_filter: Some(acl.principal),
        host_filter: dice.percent(20).then_some(acl.host),
        operation: or_any(acl.operation),
        permission_type: or_any(acl.permission_type),
    }
}

fn describe(play: &mut Play<'_>) -> Played {
    let filter = filter(play);
    play.compare(&DescribeAclsRequest {
        resource_type_filter: filter.resource_type_filter,
        resource_name_filter: filter.resource_name_filter.filter(|_| play.dice.percent(75)),
        pattern_type_filter: filter.pattern_type_filter,
        principal_filter: filter.principal_filter.filter(|_| play.dice.flip()),
        host_filter: filter.host_filter,
        operation: filter.operation,
        permission_type: filter.permission_type,
    })
}

fn create(play: &mut Play<'_>) -> Played {
    // Kafka fails a whole request for a code of 0 or one of a filter's, so such a request must hold
    // nothing that Klamm would keep.
    let mut creations = play.dice.several(|| any_acl(play));
    let has_odd_code = |it: &AclCreation| {
        let codes = [it.resource_type, it.resource_pattern_type, it.operation, it.permission_type];
        codes.contains(&0) || codes.contains(&ANY) || it.resource_pattern_type == MATCH
    };
    if let Some(odd) = creations.iter().find(|it| has_odd_code(it)) {
        creations = vec![odd.clone()];
    }
    play.compare(&CreateAclsRequest { creations })?;
    catalog::settle(play)
}

fn delete(play: &mut Play<'_>) -> Played {
    let mut filters = play.dice.several(|| filter(play));
    let has_odd_code = |it: &DeleteAclsFilter| {
        [it.resource_type_filter, it.pattern_type_filter, it.operation, it.permission_type]
            .contains(&0)
    };
    if let Some(odd) = filters.iter().find(|it| has_odd_code(it)) {
        filters = vec![odd.clone()];
    }
    play.compare(&DeleteAclsRequest { filters })?;
    catalog::settle(play)
}

/// Kafka reads every ACL for some requests, so those of finished plays would slow the rest.
pub(super) fn tidy(play: &mut Play<'_>) -> Played {
    let listed = play.client.probe(&DescribeAclsRequest {
        resource_type_filter: ANY,
        resource_name_filter: None,
        pattern_type_filter: ANY,
        principal_filter: None,
        host_filter: None,
        operation: ANY,
        permission_type: ANY,
    })?;
    let prefix = play.name("");
    let own = listed.resources.into_iter().filter(|it| it.resource_name.starts_with(&*prefix));
    let filters = own.map(|resource| DeleteAclsFilter {
        resource_type_filter: resource.resource_type,
        resource_name_filter: Some(resource.resource_name),
        pattern_type_filter: resource.pattern_type,
        principal_filter: None,
        host_filter: None,
        operation: ANY,
        permission_type: ANY,
    });
    play.client.probe(&DeleteAclsRequest { filters: filters.collect() }).map(drop)
}
