//! ApiVersions, and the data and group APIs at every version.
//!
//! The administrative APIs are tried at every version where they are tested.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use klamm_wire::messages::api_versions::*;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::describe_groups::DescribeGroupsRequest;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::join_group::JoinGroupRequest;
use klamm_wire::messages::leave_group::LeaveGroupRequest;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::offset_commit::OffsetCommitRequest;
use klamm_wire::messages::offset_fetch::OffsetFetchRequest;
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::messages::sync_group::SyncGroupRequest;
use klamm_wire::messages::visit_requests;
use klamm_wire::{Request, RequestVisitor, frame};

use crate::support::*;

fn api_versions_request() -> ApiVersionsRequest {
    let (client_software_name, client_software_version) = ("test".into(), "1.0".into());
    ApiVersionsRequest { client_software_name, client_software_version, ..default() }
}

#[test]
fn every_api_is_advertised_over_kafkas_whole_range() {
    struct Advertised(BTreeMap<i16, RangeInclusive<i16>>);

    impl RequestVisitor for Advertised {
        fn visit<R: Request>(&mut self) {
            // Older librdkafka turns compression off unless it sees Produce v0.
            let oldest = if R::KEY == ProduceRequest::KEY { 0 } else { *R::VERSIONS.start() };
            assert_eq!(self.0.get(&R::KEY.0), Some(&(oldest..=latest::<R>())), "{}", R::NAME);
        }
    }

    let broker = Broker::any();
    for version in ApiVersionsRequest::VERSIONS {
        let response = broker.connect().ask_at(version, &api_versions_request());
        assert_eq!(response.error_code, ErrorCode::NONE);
        let ranges = response.api_keys.iter().map(|a| (a.api_key, a.min_version..=a.max_version));
        visit_requests(&mut Advertised(ranges.collect()));
    }
}

#[test]
fn api_versions_from_the_future_gets_a_version_0_answer_and_may_try_again() {
    let broker = Broker::any();
    let mut client = broker.connect();
    client.write(&sized(&unsized_frame(99, &api_versions_request())));
    let (_, response) =
        frame::decode_response::<ApiVersionsRequest>(client.read_frame(), 0).unwrap();
    assert_eq!(response.error_code, ErrorCode::UNSUPPORTED_VERSION);
    let own =
        ApiVersion { api_key: 18, min_version: 0, max_version: latest::<ApiVersionsRequest>() };
    assert!(response.api_keys.contains(&own));
    client.assert_open();
}

#[test]
fn a_client_that_expects_another_cluster_or_node_must_bootstrap_again() {
    let broker = Broker::any();
    let metadata = broker.connect().ask(&MetadataRequest::default());
    let (cluster, node) = (metadata.cluster_id.unwrap(), metadata.brokers[0].node_id);
    for (cluster_id, node_id, code) in [
        (Some(cluster.clone()), node, ErrorCode::NONE),
        (Some(cluster.clone()), node + 1, ErrorCode::REBOOTSTRAP_REQUIRED),
        (Some("other".into()), node, ErrorCode::REBOOTSTRAP_REQUIRED),
        (Some(cluster), -1, ErrorCode::INVALID_REQUEST),
    ] {
        let request = ApiVersionsRequest { cluster_id, node_id, ..api_versions_request() };
        assert_eq!(broker.connect().ask(&request).error_code, code, "{request:?}");
    }
}

#[test]
fn produce_and_fetch_work_at_every_version() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let mut sent = Vec::new();
    for version in ProduceRequest::VERSIONS {
        let value = format!("v{version}");
        let request = produce_request(&topic, &[(0, batch(&[&value]))]);
        let response = produced(client.ask_at(version, &request));
        assert_eq!((response.error_code, response.base_offset), (default(), sent.len() as i64));
        assert_eq!(response.log_start_offset, if version >= 5 { 0 } else { -1 });
        sent.push(value);
    }
    for version in FetchRequest::VERSIONS {
        let partition = fetched(client.ask_at(version, &fetch_request(&topic, &[(0, 0)])));
        assert_eq!(values_of(&partition), sent);
        assert_eq!(
            [partition.high_watermark, partition.last_stable_offset],
            [sent.len() as i64; 2]
        );
        assert_eq!(partition.log_start_offset, if version >= 5 { 0 } else { -1 });
        assert_eq!(partition.preferred_read_replica, -1);
    }
}

#[test]
fn every_version_of_init_producer_id_gives_a_new_id() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let mut seen = vec![client.producer().id];
    for version in InitProducerIdRequest::VERSIONS {
        let request = InitProducerIdRequest { transactional_id: None, ..default() };
        let response = client.ask_at(version, &request);
        assert_eq!((response.error_code, response.producer_epoch), (ErrorCode::NONE, 0));
        assert!(response.producer_id >= 0 && !seen.contains(&response.producer_id));
        seen.push(response.producer_id);
    }
}

/// The nearest version that `M` has.
fn near<M: Message>(version: i16) -> i16 {
    version.clamp(*M::VERSIONS.start(), *M::VERSIONS.end())
}

#[test]
fn a_group_lives_its_whole_life_at_every_version() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    for version in 0..=latest::<OffsetCommitRequest>() {
        let group = client.group();
        find_coordinator(&mut client, &group, version);
        let member = join(&mut client, &group, version);
        observe(&mut client, &member, version);
        commit(&mut client, &member, &topic, version);

        let left = client.ask_at(near::<LeaveGroupRequest>(version), &member.leave_request());
        assert_eq!(left.error_code, ErrorCode::NONE);
        let request = DeleteGroupsRequest { groups_names: vec![group] };
        let deleted = client.ask_at(near::<DeleteGroupsRequest>(version), &request);
        assert_eq!(only(deleted.results).error_code, ErrorCode::NONE);
    }
}

fn find_coordinator(client: &mut Client, group: &Str, version: i16) {
    let request = find_coordinator_request(group);
    let found = client.ask_at(near::<FindCoordinatorRequest>(version), &request);
    let port = if version >= 4 { only(found.coordinators).port } else { found.port };
    assert_eq!(port, i32::from(client.socket.peer_addr().unwrap().port()));
}

fn join(client: &mut Client, group: &Str, version: i16) -> Member {
    let mut member = Member::of(group);
    if version >= 4 {
        let response = client.ask_at(near::<JoinGroupRequest>(version), &member.join_request());
        assert_eq!(response.error_code, ErrorCode::MEMBER_ID_REQUIRED);
        member.id = response.member_id;
    }
    let response = client.ask_at(near::<JoinGroupRequest>(version), &member.join_request());
    let response = member.joined(response);
    assert_eq!((&response.leader, response.generation_id), (&member.id, 1));
    assert_eq!(response.protocol_name.as_deref(), Some("range"));
    assert_eq!(only(response.members).metadata, member.join_request().protocols[0].metadata);

    let request = member.sync_request(&[(&member, "all")]);
    assert_eq!(client.ask_at(near::<SyncGroupRequest>(version), &request).assignment, "all");
    let beat = client.ask_at(near::<HeartbeatRequest>(version), &member.heartbeat_request());
    assert_eq!(beat.error_code, ErrorCode::NONE);
    member
}

fn observe(client: &mut Client, member: &Member, version: i16) {
    let request = DescribeGroupsRequest { groups: vec![member.group.clone()], ..default() };
    let group = only(client.ask_at(near::<DescribeGroupsRequest>(version), &request).groups);
    assert_eq!((&*group.group_state, &*group.protocol_data), ("Stable", "range"));
    let seen = only(group.members);
    assert_eq!((&*seen.client_id, &*seen.client_host), (CLIENT_ID, "/127.0.0.1"));
    assert_eq!((&seen.member_id, &seen.member_assignment[..]), (&member.id, &b"all"[..]));

    let listed = wait_for("every group to be loaded", || {
        let listed =
            client.ask_at(near::<ListGroupsRequest>(version), &ListGroupsRequest::default());
        Some(listed).filter(|listed| !listed.error_code.is_retriable())
    });
    let listed = listed.groups.into_iter().find(|listed| listed.group_id == member.group).unwrap();
    assert_eq!(listed.protocol_type, "consumer");
    assert_eq!(listed.group_state, if version >= 4 { "Stable" } else { "" });
    assert_eq!(listed.group_type, if version >= 5 { "classic" } else { "" });
}

fn commit(client: &mut Client, member: &Member, topic: &Topic, version: i16) {
    let request = member.commit_request(topic, 42);
    let response = client.ask_at(near::<OffsetCommitRequest>(version), &request);
    assert_eq!(commit_outcome(response), ErrorCode::NONE);

    let request = offset_fetch_request(&member.group, topic);
    let response = client.ask_at(near::<OffsetFetchRequest>(version), &request);
    let stored = if version >= 8 {
        let p = only(only(only(response.groups).topics).partitions);
        (p.committed_offset, p.committed_leader_epoch, p.metadata)
    } else {
        let p = only(only(response.topics).partitions);
        (p.committed_offset, p.committed_leader_epoch, p.metadata)
    };
    assert_eq!(stored, (42, if version >= 6 { 7 } else { -1 }, Some("note".into())));
}
