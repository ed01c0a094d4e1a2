//! Incremental Fetch, in which both sides leave out the partitions that have not changed.

use klamm_wire::messages::fetch::{FetchRequest, FetchResponse, ForgottenTopic};

use crate::support::*;

struct Session {
    client: Client,
    topic: Topic,
    version: i16,
    id: i32,
    epoch: i32,
}

impl Session {
    /// A session on partitions 0 and 1 of a new topic of three.
    fn open(broker: &Broker, version: i16) -> Session {
        let mut client = broker.connect();
        let topic = client.create_topic(&unique_name(), 3, &[]);
        let request = FetchRequest { session_epoch: 0, ..fetch_request(&topic, &[(0, 0), (1, 0)]) };
        let response = client.ask_at(version, &request);
        assert_ne!(response.session_id, 0);
        let id = response.session_id;
        assert_eq!(news(response), [(0, vec![]), (1, vec![])]);
        Session { client, topic, version, id, epoch: 0 }
    }

    /// The next request, with the partitions that are added or have moved.
    fn next(&mut self, moved: &[(i32, i64)]) -> FetchRequest {
        self.epoch += 1;
        let mut request = fetch_request(&self.topic, moved);
        request.topics.retain(|topic| !topic.partitions.is_empty());
        FetchRequest { session_id: self.id, session_epoch: self.epoch, ..request }
    }

    fn ask(&mut self, request: &FetchRequest) -> FetchResponse {
        self.client.ask_at(self.version, request)
    }

    fn poll(&mut self, moved: &[(i32, i64)]) -> Vec<(i32, Vec<String>)> {
        let request = self.next(moved);
        news(self.ask(&request))
    }

    fn append(&mut self, partition: i32, value: &str) {
        self.client.append_to(&self.topic, partition, &batch(&[value]));
    }
}

/// Each partition in the response, with its values.
#[track_caller]
fn news(response: FetchResponse) -> Vec<(i32, Vec<String>)> {
    assert_eq!(response.error_code, ErrorCode::NONE);
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    partitions.map(|partition| (partition.partition_index, values_of(partition))).collect()
}

fn just(partition: i32, value: &str) -> [(i32, Vec<String>); 1] {
    [(partition, vec![value.into()])]
}

#[test]
fn a_session_reports_only_what_changed() {
    let broker = Broker::any();
    for version in [7, 12, latest::<FetchRequest>()] {
        let mut session = Session::open(&broker, version);
        assert_eq!(session.poll(&[]), []);

        session.append(1, "a");
        assert_eq!(session.poll(&[]), just(1, "a"));
        assert_eq!(session.poll(&[]), just(1, "a"), "the consumer has not moved");
        assert_eq!(session.poll(&[(1, 1)]), []);
        assert_eq!(session.poll(&[(1, 0)]), just(1, "a"), "the consumer went back");
        assert_eq!(session.poll(&[(1, 1), (2, 0)]), [(2, vec![])], "a new partition is reported");

        session.append(0, "forgotten");
        session.append(2, "b");
        let (topic, topic_id) = (session.topic.name.clone(), session.topic.id);
        let forgotten_topics_data = vec![ForgottenTopic { topic, topic_id, partitions: vec![0] }];
        let request = FetchRequest { forgotten_topics_data, ..session.next(&[]) };
        assert_eq!(news(session.ask(&request)), just(2, "b"));
    }
}

#[test]
fn a_new_log_start_and_a_deleted_topic_are_changes_too() {
    let broker = Broker::any();
    let mut session = Session::open(&broker, latest::<FetchRequest>());
    session.append(0, "a");
    assert_eq!(session.poll(&[(0, 1)]), [(0, vec![])], "the high watermark moved");

    assert_eq!(session.client.delete_records(&session.topic, 1), Ok(1));
    let request = session.next(&[]);
    assert_eq!(fetched(session.ask(&request)).log_start_offset, 1);

    session.client.delete_topic(&session.topic);
    wait_until("both partitions to fail", || {
        let request = session.next(&[]);
        let partitions = session.ask(&request).responses.into_iter().flat_map(|t| t.partitions);
        partitions.filter(|partition| partition.error_code.is_retriable()).count() == 2
    });
}

#[test]
fn a_held_session_wakes_for_a_partition_that_the_request_left_out() {
    let broker = Broker::any();
    let mut session = Session::open(&broker, latest::<FetchRequest>());
    let request = FetchRequest { max_wait_ms: FOREVER_MS, min_bytes: 1, ..session.next(&[]) };
    let poll = session.client.send(&request);
    broker.connect().append_to(&session.topic, 1, &batch(&["wake"]));
    assert_eq!(news(session.client.receive(poll)), just(1, "wake"));
}

#[test]
fn partitions_take_turns_when_the_response_is_full() {
    let broker = Broker::any();
    let mut session = Session::open(&broker, latest::<FetchRequest>());
    session.append(0, "a");
    session.append(1, "b");
    let mut served = Vec::new();
    for _ in 0..2 {
        let request = FetchRequest { max_bytes: 1, ..session.next(&[]) };
        served.extend(news(session.ask(&request)).into_iter().flat_map(|(_, values)| values));
    }
    served.sort();
    assert_eq!(served, ["a", "b"]);
}

#[test]
fn a_wrong_epoch_and_a_closed_session_are_refused() {
    let broker = Broker::any();
    let mut session = Session::open(&broker, latest::<FetchRequest>());
    let next = session.next(&[]);
    let skipped = session.ask(&FetchRequest { session_epoch: 5, ..next.clone() });
    assert_eq!(skipped.error_code, ErrorCode::INVALID_FETCH_SESSION_EPOCH);

    let last = fetch_request(&session.topic, &[(0, 0)]);
    let closed = session.ask(&FetchRequest { session_id: session.id, session_epoch: -1, ..last });
    assert_eq!(closed.session_id, 0);
    assert_eq!(news(closed), [(0, vec![])]);
    assert_eq!(session.ask(&next).error_code, ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
}

#[test]
fn a_session_outlives_its_connection() {
    let broker = Broker::any();
    let mut session = Session::open(&broker, latest::<FetchRequest>());
    session.client = broker.connect();
    session.append(0, "a");
    assert_eq!(session.poll(&[]), just(0, "a"));
}

#[test]
fn a_session_may_start_with_no_partitions() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let session_id = client.ask(&FetchRequest { session_epoch: 0, ..default() }).session_id;
    assert_ne!(session_id, 0);
    // One that is still empty after its next request ends.
    let response = client.ask(&FetchRequest { session_id, session_epoch: 1, ..default() });
    assert_eq!((response.error_code, response.session_id), (ErrorCode::NONE, 0));
}
