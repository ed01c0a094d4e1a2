//! Rights that change, or differ, under a reader or a writer that is under way.

use klamm_wire::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_wire::messages::fetch::FetchRequest;

use super::*;

const DENIED: ErrorCode = ErrorCode::TOPIC_AUTHORIZATION_FAILED;

/// A topic that `ann` may read, her connection, and the next request of her session on it.
fn session(guarded: &mut Guarded, version: i16) -> (Topic, Client, FetchRequest) {
    let (topic, mut ann) = (guarded.admin.topic(&[]), guarded.connect("ann"));
    guarded.add(&[allow("ann", Action::Read, Resource::topic(&topic.name))]);
    let opening = FetchRequest { session_epoch: 0, ..fetch_request(&topic, &[(0, 0)]) };
    let session_id = ann.ask_at(version, &opening).session_id;
    assert_ne!(session_id, 0);
    (topic, ann, FetchRequest { session_id, session_epoch: 1, ..default() })
}

#[test]
fn a_revoked_right_stops_a_session_and_a_fetch_that_is_waiting() {
    let mut guarded = Guarded::start(&[]);
    for version in [12, latest::<FetchRequest>()] {
        let (topic, mut ann, next) = session(&mut guarded, version);
        let waiting = FetchRequest { max_wait_ms: FOREVER_MS, min_bytes: 1, ..next.clone() };
        let waiting = ann.send_at(version, &waiting);
        guarded.remove_all();
        guarded.admin.append(&topic, &batch(&["late"]));
        let partition = fetched(ann.receive(waiting));
        assert_eq!((partition.error_code, values_of(&partition)), (DENIED, vec![]));

        guarded.add(&[allow("ann", Action::Read, Resource::topic(&topic.name))]);
        let partition = fetched(ann.ask_at(version, &FetchRequest { session_epoch: 2, ..next }));
        assert_eq!(values_of(&partition), ["late"]);
    }
}

#[test]
fn another_users_session_gives_no_rights() {
    let mut guarded = Guarded::start(&[]);
    let (topic, _ann, next) = session(&mut guarded, latest::<FetchRequest>());
    guarded.admin.append(&topic, &batch(&["for ann"]));
    // The first fetch takes in any change of metadata, so that only the user differs in the second.
    assert_eq!(values_of(&fetched(guarded.connect("ann").ask(&next))), ["for ann"]);
    let partition = fetched(guarded.connect("bob").ask(&FetchRequest { session_epoch: 2, ..next }));
    assert_eq!((partition.error_code, values_of(&partition)), (DENIED, vec![]));
}

#[test]
fn a_pattern_matches_only_what_its_member_may_describe() {
    let mut guarded = Guarded::start(&[]);
    let [seen, hidden] = ["log.a", "log.b"].map(|name| guarded.admin.create_topic(name, 1, &[]));
    let (group, mut ann) = (guarded.admin.group(), guarded.connect("ann"));
    let rights = [Resource::group(&group), Resource::topic(&seen.name)]
        .map(|it| allow("ann", Action::Read, it));
    guarded.add(&rights);
    let mut reader = Reader::of(&group, &seen);
    reader.request.subscribed_topic_names = None;
    reader.request.subscribed_topic_regex = Some("log.*".into());
    let mut assert_has = |count| {
        ann.await_partitions(&mut reader, count);
        let mut ids = reader.request.topic_partitions.iter().flatten().map(|it| it.topic_id);
        assert_eq!(ids.any(|id| id == hidden.id), count == 2);
    };
    assert_has(1);
    guarded.add(&[allow("ann", Action::Describe, Resource::topic(&hidden.name))]);
    assert_has(2);

    guarded.add(&[allow("bob", Action::Describe, Resource::group(&group))]);
    let request = ConsumerGroupDescribeRequest { group_ids: vec![group.clone()], ..default() };
    let described = only(guarded.connect("bob").ask(&request).groups);
    assert_eq!((described.error_code, described.members), (DENIED, vec![]));

    guarded.remove_all();
    guarded.add(&rights);
    assert_has(1);

    let [_, later] = ["log.c", "log.d"].map(|name| guarded.admin.create_topic(name, 2, &[]));
    guarded.add(&[allow("ann", Action::Read, Resource::topic(&later.name))]);
    assert_has(3);
}

#[test]
fn a_topic_that_may_not_be_written_does_not_join_the_transaction() {
    let mut guarded = Guarded::start(&[]);
    let [open, shut] = [(); 2].map(|()| guarded.admin.topic(&[]));
    let (transactor, mut ann) = (Transactor::new(), guarded.connect("ann"));
    let resources = [Resource::transactional_id(&transactor.id), Resource::topic(&open.name)];
    guarded.add(&resources.map(|resource| allow("ann", Action::Write, resource)));
    let transactor = initialised(&mut ann, &transactor);

    let batches = [(0, transactor.batch(0, "a"))];
    let mut request = transactor.produce_request(&shut, &batches);
    request.topic_data.extend(produce_request(&open, &batches).topic_data);
    let responses = ann.ask(&request).responses;
    let codes = responses.iter().map(|topic| topic.partition_responses[0].error_code);
    assert_eq!(Vec::from_iter(codes), [DENIED, ErrorCode::NONE]);
    let state = only(guarded.admin.ask(&transactor.describe_request()).transaction_states);
    assert_eq!(only(state.topics).topic, open.name);
}
