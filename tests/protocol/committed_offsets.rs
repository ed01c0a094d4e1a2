//! Committing, fetching and deleting a group's offsets.

use klamm_wire::messages::offset_delete::*;

use crate::support::*;

fn offset(client: &mut Client, group: &Str, topic: &Topic) -> i64 {
    client.committed(group, topic).committed_offset
}

fn delete_offset(client: &mut Client, group: &Str, topic: &Topic) -> ErrorCode {
    let partitions = vec![OffsetDeleteRequestPartition { partition_index: 0 }];
    let topics = vec![OffsetDeleteRequestTopic { name: topic.name.clone(), partitions }];
    let response = client.ask(&OffsetDeleteRequest { group_id: group.clone(), topics });
    match response.error_code {
        ErrorCode::NONE => only(only(response.topics).partitions).error_code,
        code => code,
    }
}

#[test]
fn a_missing_offset_is_minus_one_with_empty_metadata_and_no_error() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let group = client.group();
    for topic in [client.topic(&[]), Topic::unknown()] {
        let missing = client.committed(&group, &topic);
        assert_eq!((missing.committed_offset, missing.metadata), (-1, Some(default())));
    }
}

#[test]
fn a_commit_needs_the_current_generation_unless_the_group_is_empty() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.topic(&[]));
    let outsider = Member::of(&group);
    assert_eq!(client.commit(&outsider, &topic, 1), ErrorCode::NONE);

    let member = client.join_alone(Member::of(&group));
    assert_eq!(client.commit(&member, &topic, 2), ErrorCode::NONE);
    assert_eq!(client.commit(&outsider, &topic, 3), ErrorCode::UNKNOWN_MEMBER_ID);
    let stale = Member { generation: member.generation + 1, ..member.clone() };
    assert_eq!(client.commit(&stale, &topic, 4), ErrorCode::ILLEGAL_GENERATION);
    assert_eq!(offset(&mut client, &group, &topic), 2);

    client.leave(&member);
    assert_eq!(client.commit(&outsider, &topic, 0), ErrorCode::NONE);
    assert_eq!(offset(&mut client, &group, &topic), 0);
}

#[test]
fn each_bad_commit_gets_kafkas_code() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (member, topic) = (Member::of(&client.group()), client.topic(&[]));
    let (mut wordy, mut beyond) =
        (member.commit_request(&topic, 1), member.commit_request(&topic, 1));
    wordy.topics[0].partitions[0].committed_metadata = Some("x".repeat(4097).into());
    beyond.topics[0].partitions[0].partition_index = 1;
    let unknown = member.commit_request(&Topic::unknown(), 1);
    for (version, request, code) in [
        (10, &wordy, ErrorCode::OFFSET_METADATA_TOO_LARGE),
        (10, &beyond, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (10, &unknown, ErrorCode::UNKNOWN_TOPIC_ID),
        (9, &unknown, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    ] {
        assert_eq!(commit_outcome(client.ask_at(version, request)), code);
    }
}

#[test]
fn null_topics_fetch_all_of_a_groups_offsets() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.topic(&[]));
    client.commit(&Member::of(&group), &topic, 5);
    let mut request = offset_fetch_request(&group, &Topic::unknown());
    (request.topics, request.groups[0].topics) = (None, None);
    assert_eq!(only(client.ask_at(2, &request).topics).name, topic.name);
    let all = only(only(client.ask(&request).groups).topics);
    assert_eq!((all.topic_id, only(all.partitions).committed_offset), (topic.id, 5));
}

#[test]
fn an_offset_can_be_deleted_unless_its_topic_is_subscribed() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (group, read, dropped) = (client.group(), client.topic(&[]), client.topic(&[]));
    assert_eq!(delete_offset(&mut client, &group, &read), ErrorCode::GROUP_ID_NOT_FOUND);
    let member =
        client.join_alone(Member { topics: vec![read.name.clone()], ..Member::of(&group) });
    for (topic, code, left) in
        [(read, ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC, 5), (dropped, ErrorCode::NONE, -1)]
    {
        client.commit(&member, &topic, 5);
        assert_eq!(delete_offset(&mut client, &group, &topic), code);
        assert_eq!(offset(&mut client, &group, &topic), left);
    }
}

#[test]
fn offsets_go_with_their_topic() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.topic(&[]));
    assert_eq!(client.commit(&Member::of(&group), &topic, 5), ErrorCode::NONE);
    client.delete_topic(&topic);
    let namesake = client.create_topic(&topic.name, 1, &[]);
    wait_until("the offset to go", || offset(&mut client, &group, &namesake) == -1);
}

#[test]
fn commits_and_deletions_survive_a_crash() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.topic(&[]);
    let [kept, deleted, cleared] = [(); 3].map(|()| client.group());
    for offset in 0..=100 {
        for group in [&kept, &deleted, &cleared] {
            assert_eq!(client.commit(&Member::of(group), &topic, offset), ErrorCode::NONE);
        }
    }
    assert_eq!(client.delete_group(&deleted), ErrorCode::NONE);
    assert_eq!(delete_offset(&mut client, &cleared, &topic), ErrorCode::NONE);

    let mut client = node.crash_and_resume();
    // This takes the first answer that is not "loading", which must never be "no offset".
    let stored = client.committed(&kept, &topic);
    assert_eq!((stored.committed_offset, stored.committed_leader_epoch), (100, 7));
    assert_eq!(stored.metadata.as_deref(), Some("note"));
    assert_eq!(client.describe_group(&deleted).error_code, ErrorCode::GROUP_ID_NOT_FOUND);
    assert_eq!([deleted, cleared].map(|group| offset(&mut client, &group, &topic)), [-1, -1]);
}

#[test]
fn offsets_expire_but_not_while_their_topic_is_subscribed() {
    let node = Node::start(&["offsets.retention.check.interval.ms=50"]);
    let mut client = node.connect();
    let (group, read, dropped) = (client.group(), client.topic(&[]), client.topic(&[]));
    let member =
        client.join_alone(Member { topics: vec![read.name.clone()], ..Member::of(&group) });
    for topic in [&read, &dropped] {
        // The broker's own retention is in minutes, but an old client may ask for less.
        let mut request = member.commit_request(topic, 5);
        request.retention_time_ms = 1;
        assert_eq!(commit_outcome(client.ask_at(2, &request)), ErrorCode::NONE);
    }
    wait_until("expiry", || offset(&mut client, &group, &dropped) == -1);
    assert_eq!(offset(&mut client, &group, &read), 5);

    client.leave(&member);
    wait_until("the empty group to go", || client.describe_group(&group).group_state == "Dead");
}

#[test]
fn the_offsets_topic_is_compacted_without_losing_an_offset() {
    let mut node = Node::start(&["offsets.topic.num.partitions=1", "log.cleaner.backoff.ms=20"]);
    let mut client = node.connect();
    let (quiet, busy, topic) = (client.group(), client.group(), client.topic(&[]));
    let log = client.metadata("__consumer_offsets");
    let log = Topic { name: log.name.unwrap(), id: log.topic_id };
    client.set(&log, "segment.ms", "50");

    assert_eq!(client.commit(&Member::of(&quiet), &topic, 7), ErrorCode::NONE);
    let mut commits = 0;
    wait_until("compaction", || {
        commits += 1;
        assert_eq!(client.commit(&Member::of(&busy), &topic, commits), ErrorCode::NONE);
        (client.consume(&log).len() as i64) < commits / 2
    });
    let mut client = node.crash_and_resume();
    assert_eq!([quiet, busy].map(|group| offset(&mut client, &group, &topic)), [7, commits]);
}
