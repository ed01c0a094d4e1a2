//! CreateAcls, DescribeAcls and DeleteAcls, and what ACLs imply.

use klamm_metadata::PatternFilter;
use klamm_wire::messages::create_acls::AclCreation;
use klamm_wire::messages::describe_acls::DescribeAclsRequest;
use klamm_wire::messages::metadata::MetadataRequest;

use super::*;

fn described(client: &mut Client, filter: &AclFilter) -> Vec<Acl> {
    Acl::described(&client.ask(&DescribeAclsRequest::from(filter))).unwrap()
}

#[test]
fn acls_fail_separately_outlive_a_crash_and_are_found_by_what_they_cover() {
    let mut guarded = Guarded::start(&[]);
    let [whole, mut prefix, all, other] = ["sales.eu", "sales.", "*", "sales"]
        .map(|name| allow("ann", Action::Read, Resource::topic(name)));
    prefix.resources.pattern = PatternType::Prefixed;
    let sound = || AclCreation::from(&whole);
    let mistaken = [
        AclCreation { operation: 1, ..sound() },
        AclCreation { resource_pattern_type: 2, ..sound() },
        AclCreation { resource_type: 4, ..sound() },
        AclCreation { resource_name: Str::new(), ..sound() },
        AclCreation { principal: "ann".into(), ..sound() },
        AclCreation { host: "10.0.0.0/33".into(), ..sound() },
    ];
    let valid = [&whole, &prefix, &all, &other, &whole].map(AclCreation::from);
    let request = CreateAclsRequest { creations: [&mistaken[..], &valid].concat() };
    let codes = Vec::from_iter(guarded.admin.ask(&request).results.iter().map(|it| it.error_code));
    assert_eq!(codes, [&[ErrorCode::INVALID_REQUEST; 6][..], &[ErrorCode::NONE; 5]].concat());

    guarded.node.crash_and_resume();
    let mut admin = guarded.connect("admin");
    let covering =
        AclFilter { name: Some("sales.eu".into()), pattern: PatternFilter::Covering, ..default() };
    assert_eq!(described(&mut admin, &covering), [all, whole.clone(), prefix]);
    let filters = vec![(&covering).into(), (&AclFilter::exactly(&whole)).into()];
    let results = admin.ask(&DeleteAclsRequest { filters }).filter_results;
    assert_eq!(Vec::from_iter(results.iter().map(|it| it.matching_acls.len())), [3, 1]);
    assert_eq!(described(&mut admin, &default()), [other]);
}

#[test]
fn authorized_operations_are_those_held_and_those_that_they_imply() {
    let mut guarded = Guarded::start(&[]);
    let topic = guarded.admin.topic(&[]);
    guarded.add(
        &[Action::Write, Action::AlterConfigs]
            .map(|it| allow("ann", it, Resource::topic(&topic.name))),
    );
    let request = MetadataRequest {
        include_topic_authorized_operations: true,
        ..metadata_request(&topic.name, false)
    };
    let found = only(guarded.connect("ann").ask(&request).topics).topic_authorized_operations;
    assert_eq!(found, 1 << 4 | 1 << 8 | 1 << 10 | 1 << 11);
}

#[test]
fn a_filter_for_any_kind_passes_no_subject_which_kafkas_clients_could_not_read() {
    let mut guarded = Guarded::start(&[]);
    let acls =
        [Resource::topic("t"), Resource::subject("t")].map(|it| allow("ann", Action::Read, it));
    guarded.add(&acls);
    assert_eq!(described(&mut guarded.admin, &default()), acls[..1]);
    guarded.remove_all();
    assert_eq!(described(&mut guarded.admin, &AclFilter::exactly(&acls[1])), acls[1..]);
}
