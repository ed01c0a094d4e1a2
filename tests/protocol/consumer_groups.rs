//! Groups that the broker assigns.

use klamm_wire::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest as Beat;
use klamm_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::update_features::{FeatureUpdateKey, UpdateFeaturesRequest};

use crate::support::*;

fn broker() -> Broker {
    Broker::hastened_by(&["group.consumer.assignment.interval.ms=0"])
}

#[test]
fn a_member_joins_is_described_and_leaves_at_every_version() {
    let broker = broker();
    let mut client = broker.connect();
    let topic = client.create_topic(&unique_name(), 2, &[]);
    for version in Beat::VERSIONS {
        let mut ada = Reader::of(&client.group(), &topic);
        ada.request.rack_id = Some("east".into());
        if version == 0 {
            ada.request.member_id = default();
        }
        let joined = client.ask_at(version, &ada.full_request());
        assert_eq!((joined.member_epoch, joined.heartbeat_interval_ms), (2, 5000));
        ada.learn(joined);
        assert_eq!((ada.indexes(), ada.request.member_id.is_empty()), (vec![0, 1], false));
        assert_eq!(client.ask_at(version, &ada.bare_request(2)).assignment, None);

        let group_ids = vec![ada.request.group_id.clone()];
        let request =
            ConsumerGroupDescribeRequest { group_ids, include_authorized_operations: true };
        let group = only(client.ask_at(version, &request).groups);
        assert_eq!([group.group_state, group.assignor_name], ["Stable", "uniform"]);
        assert_eq!(
            [group.group_epoch, group.assignment_epoch, group.authorized_operations],
            [2, 2, 3400]
        );
        let member = only(group.members);
        assert_eq!([member.client_id, member.client_host], [CLIENT_ID, "/127.0.0.1"]);
        assert_eq!([member.rack_id.unwrap(), member.subscribed_topic_regex.unwrap()], ["east", ""]);
        assert_eq!(member.member_type, if version == 0 { -1 } else { 1 });
        assert_eq!(member.assignment, member.target_assignment);
        assert_eq!(only(member.assignment.topic_partitions).topic_name, topic.name);

        assert_eq!(client.ask_at(version, &ada.bare_request(-1)).member_epoch, -1);
        assert_eq!(client.consumer_group(&ada.request.group_id).group_state, "Empty");
    }
}

#[test]
fn a_mistaken_heartbeat_is_refused_and_makes_no_group() {
    let broker = broker();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), Topic::unknown());
    let sound = || Reader::of(&group, &topic).full_request();
    let (blank, invalid) = (|| Some(Str::from(" ")), ErrorCode::INVALID_REQUEST);
    for (request, code, words) in [
        (Beat { member_id: default(), ..sound() }, invalid, "MemberId can't be empty."),
        (Beat { group_id: " ".into(), ..sound() }, invalid, "GroupId can't be empty."),
        (Beat { instance_id: blank(), ..sound() }, invalid, "InstanceId can't be empty."),
        (Beat { rack_id: blank(), ..sound() }, invalid, "RackId can't be empty."),
        (Beat { rebalance_timeout_ms: -1, ..sound() }, invalid, "RebalanceTimeoutMs must be"),
        (Beat { topic_partitions: None, ..sound() }, invalid, "TopicPartitions must be empty"),
        (Beat { subscribed_topic_names: None, ..sound() }, invalid, "Either SubscribedTopicNames"),
        (Beat { member_epoch: -2, ..sound() }, invalid, "InstanceId can't be null."),
        (Beat { member_epoch: -3, ..sound() }, invalid, "MemberEpoch is invalid."),
        (Beat { member_epoch: 1, ..sound() }, ErrorCode::GROUP_ID_NOT_FOUND, "Consumer group "),
        (Beat { member_epoch: -1, ..sound() }, ErrorCode::GROUP_ID_NOT_FOUND, "Group "),
        (
            Beat { server_assignor: Some("sticky".into()), ..sound() },
            ErrorCode::UNSUPPORTED_ASSIGNOR,
            "ServerAssignor sticky is not supported. Supported assignors: uniform, range.",
        ),
        (
            Beat { subscribed_topic_regex: Some("[".into()), ..sound() },
            ErrorCode::INVALID_REGULAR_EXPRESSION,
            "SubscribedTopicRegex `[` is not a valid regular expression: ",
        ),
    ] {
        let response = client.ask(&request);
        assert_eq!(response.error_code, code, "{request:?}");
        assert!(response.error_message.as_ref().unwrap().starts_with(words), "{response:?}");
    }
    assert_eq!(client.consumer_group(&group).error_code, ErrorCode::GROUP_ID_NOT_FOUND);
    assert_eq!(client.consumer_group(&default()).error_code, ErrorCode::INVALID_GROUP_ID);
}

#[test]
fn a_partition_moves_once_it_is_given_up_and_takes_the_right_to_commit_with_it() {
    let broker = broker();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.topic(&[]));
    let (mut ada, mut bob) = (Reader::of(&group, &topic), Reader::of(&group, &topic));
    client.await_partitions(&mut ada, 1);
    client.beat(&mut bob);
    ada.request.subscribed_topic_names = Some(Vec::new());
    let clinging = ada.full_request();
    client.await_partitions(&mut ada, 0);
    wait_until("an assignment", || client.beat(&mut bob).member_epoch == 4);
    assert_eq!((client.ask(&clinging).error_code, bob.indexes()), (ErrorCode::NONE, vec![]));
    assert_eq!(client.commit(&ada.committer(), &topic, 1), ErrorCode::NONE);

    let stale = ada.clone();
    client.beat(&mut ada);
    assert_eq!(client.commit(&stale.committer(), &topic, 2), ErrorCode::STALE_MEMBER_EPOCH);
    assert_eq!(client.ask(&clinging).error_code, ErrorCode::FENCED_MEMBER_EPOCH);
    assert_eq!(client.ask(&stale.full_request()).member_epoch, 4, "it only missed a response");
    client.await_partitions(&mut bob, 1);

    let earlier = bob.committer();
    client.ask(&ada.bare_request(-1));
    wait_until("a new epoch", || client.beat(&mut bob).member_epoch == 5);
    assert_eq!(client.commit(&earlier, &topic, 3), ErrorCode::NONE);
    let too_old = client.ask_at(8, &bob.committer().commit_request(&topic, 4));
    assert_eq!(commit_outcome(too_old), ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!(client.commit(&ada.committer(), &topic, 5), ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(client.committed(&group, &topic).committed_offset, 3);

    let mut fetch = offset_fetch_request(&group, &topic);
    (fetch.groups[0].member_id, fetch.groups[0].member_epoch) = (Some(earlier.id), 4);
    assert_eq!(only(client.ask(&fetch).groups).error_code, ErrorCode::STALE_MEMBER_EPOCH);
}

#[test]
fn a_static_member_is_replaced_only_once_it_has_said_that_it_is_away() {
    let broker = broker();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.topic(&[]));
    let [mut old, mut new] = [(); 2].map(|()| Reader::of(&group, &topic).instance("ada"));
    client.await_partitions(&mut old, 1);
    assert_eq!(client.ask(&new.full_request()).error_code, ErrorCode::UNRELEASED_INSTANCE_ID);
    assert_eq!(client.ask(&old.bare_request(-2)).member_epoch, -2);
    assert_eq!((client.beat(&mut new).member_epoch, new.indexes()), (2, vec![0]));
    assert_eq!(client.ask(&old.full_request()).error_code, ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(
        client.ask(&new.instance("bob").full_request()).error_code,
        ErrorCode::UNKNOWN_MEMBER_ID
    );
}

#[test]
fn a_member_follows_topics_as_they_are_created_grow_and_are_deleted() {
    let broker = broker();
    let mut client = broker.connect();
    let (group, named) = (client.group(), Topic::unknown());
    let mut ada = Reader::of(&group, &named);
    // Only the whole of a name matches, so this leaves out `longer`.
    let [matched, longer] = ["1", "10"].map(|suffix| format!("{}-{suffix}", named.name));
    for name in [&longer, &matched] {
        client.create_topic(name, 1, &[]);
    }
    ada.request.subscribed_topic_regex = Some(format!("^{}-[0-9]", named.name).into());
    client.await_partitions(&mut ada, 1);
    let named = client.create_topic(&named.name, 2, &[]);
    client.await_partitions(&mut ada, 3);
    let topics = vec![CreatePartitionsTopic { name: matched.into(), count: 4, assignments: None }];
    client.ask(&CreatePartitionsRequest { topics, timeout_ms: 60_000, validate_only: false });
    client.await_partitions(&mut ada, 6);
    client.delete_topic(&named);
    client.await_partitions(&mut ada, 4);
}

#[test]
fn the_classic_admin_apis_know_a_consumer_group_for_what_it_is() {
    let broker = broker();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.topic(&[]));
    let mut ada = Reader::of(&group, &topic);
    client.await_partitions(&mut ada, 1);

    let described = client.describe_group(&group);
    assert_eq!(
        (described.error_code, &*described.group_state),
        (ErrorCode::GROUP_ID_NOT_FOUND, "Dead")
    );
    assert_eq!(*described.error_message.unwrap(), format!("Group {group} is not a classic group."));
    let request = ListGroupsRequest { types_filter: vec!["Consumer".into()], ..default() };
    let listed = wait_for("every shard to load", || {
        client.ask(&request).groups.into_iter().find(|listed| listed.group_id == group)
    });
    assert_eq!(
        [listed.group_type, listed.protocol_type, listed.group_state],
        ["consumer", "consumer", "Stable"]
    );

    assert_eq!(client.delete_group(&group), ErrorCode::NON_EMPTY_GROUP);
    client.leave(&ada.committer());
    assert_eq!(client.delete_group(&group), ErrorCode::NONE);
    assert_eq!(client.consumer_group(&group).error_code, ErrorCode::GROUP_ID_NOT_FOUND);
}

#[test]
fn a_group_carries_on_after_a_crash() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let (group, topic) = (client.group(), client.topic(&[]));
    let mut ada = Reader::of(&group, &topic);
    client.await_partitions(&mut ada, 1);
    let before = client.consumer_group(&group);
    let mut client = node.crash_and_resume();
    assert_eq!(client.consumer_group(&group), before);
    assert_eq!((client.beat(&mut ada).member_epoch, ada.indexes()), (2, vec![0]));
}

#[test]
fn the_protocol_is_refused_when_a_setting_or_the_feature_turns_it_off() {
    let by_setting = Node::start(&["group.coordinator.rebalance.protocols=classic"]);
    let by_feature = Node::start(&[]);
    let (feature, safe_downgrade) = ("group.version".into(), 2);
    let update = FeatureUpdateKey {
        feature,
        max_version_level: 0,
        upgrade_type: safe_downgrade,
        ..default()
    };
    let request = UpdateFeaturesRequest { feature_updates: vec![update], ..default() };
    assert_eq!(by_feature.connect().ask(&request).error_code, ErrorCode::NONE);
    for (node, remedy) in [(by_setting, "rebalance.protocols"), (by_feature, "group.version")] {
        let mut client = node.connect();
        let group = client.group();
        let response = client.ask(&Reader::of(&group, &Topic::unknown()).full_request());
        assert_eq!(response.error_code, ErrorCode::UNSUPPORTED_VERSION);
        assert!(response.error_message.unwrap().contains(remedy));
        assert_eq!(client.consumer_group(&group).error_code, ErrorCode::UNSUPPORTED_VERSION);
    }
}
