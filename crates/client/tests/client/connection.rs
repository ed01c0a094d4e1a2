//! One connection, over a stream in memory.

use std::time::Duration;

use klamm_client::{Config, Connection, ConnectionError, Reply};
use klamm_wire::ErrorCode;
use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use klamm_wire::messages::metadata::MetadataRequest;
use tokio::io::{AsyncWriteExt, DuplexStream, duplex};

use crate::scripted::{Asked, versions};

const PATIENCE: Duration = Duration::from_secs(60);

/// A connection and the broker's end of it, with room for only a few bytes in between.
async fn connect() -> (Connection, DuplexStream) {
    let (ours, mut broker) = duplex(16);
    let config = Config { request_timeout: Duration::from_millis(10), ..Config::new(Vec::new()) };
    let (connection, ()) = tokio::join!(Connection::over(ours, &config), async {
        let asked = Asked::read(&mut broker).await.unwrap();
        broker.write_all(&asked.reply::<ApiVersionsRequest>(&versions())).await.unwrap();
    });
    (connection.unwrap(), broker)
}

fn ask(connection: &Connection, generation_id: i32, wait: Duration) -> Reply<HeartbeatRequest> {
    connection.submit(&HeartbeatRequest { generation_id, ..Default::default() }, 4, wait)
}

#[tokio::test]
async fn pipelined_replies_reach_their_callers_even_if_one_stops_waiting() {
    let (connection, mut broker) = connect().await;
    let [first, abandoned, third] = [1, 2, 3].map(|id| ask(&connection, id, PATIENCE));
    drop(abandoned);

    let mut replies = Vec::new();
    for _ in 0..3 {
        let asked = Asked::read(&mut broker).await.unwrap();
        let throttle_time_ms = asked.request::<HeartbeatRequest>().generation_id;
        let response = HeartbeatResponse { throttle_time_ms, ..Default::default() };
        replies.extend(asked.reply::<HeartbeatRequest>(&response));
    }
    broker.write_all(&replies).await.unwrap();
    assert_eq!(third.receive().await.unwrap().throttle_time_ms, 3);
    assert_eq!(first.receive().await.unwrap().throttle_time_ms, 1);
}

#[tokio::test]
async fn a_bad_frame_fails_every_request_with_its_cause() {
    let cases: [(&[u8], &str); 4] = [
        (b"HTTP", "the reply claims 1213486160 bytes, and the limit is 134217728"),
        (b"\0\0\0\0", "the reply claims 0 bytes, and the limit is 134217728"),
        (b"\0\0\0\x04\0\0\0\x09", "the reply does not match the request"),
        (b"\0\0\0\x20\0\0\0\x01cut", "the connection was closed"),
    ];
    for (bytes, cause) in cases {
        let (connection, mut broker) = connect().await;
        let replies = [1, 2].map(|id| ask(&connection, id, PATIENCE));
        Asked::read(&mut broker).await.unwrap();
        broker.write_all(bytes).await.unwrap();
        broker.shutdown().await.unwrap();
        for reply in replies {
            assert_eq!(reply.receive().await.unwrap_err().to_string(), cause);
        }
        assert!(connection.is_closed());
    }
}

#[tokio::test]
async fn a_broker_that_reads_nothing_times_out_after_the_wait_that_was_asked_of_it() {
    let (connection, _broker) = connect().await;
    let error = ask(&connection, 1, Duration::from_millis(5)).receive().await.unwrap_err();
    assert!(
        matches!(error, ConnectionError::TimedOut(limit) if limit.as_millis() == 15),
        "{error}"
    );
    assert!(connection.is_closed());
}

#[tokio::test]
async fn dropping_the_connection_closes_the_stream() {
    let (connection, mut broker) = connect().await;
    drop(connection);
    assert!(Asked::read(&mut broker).await.is_none());
}

#[tokio::test]
async fn an_old_broker_is_asked_again_and_limits_the_versions() {
    let (ours, mut broker) = duplex(1024);
    let config = Config::new(Vec::new());
    let (connection, ()) = tokio::join!(Connection::over(ours, &config), async {
        for (version, error_code) in [(3, ErrorCode::UNSUPPORTED_VERSION), (0, ErrorCode::NONE)] {
            let mut asked = Asked::read(&mut broker).await.unwrap();
            assert_eq!(std::mem::take(&mut asked.header.api_version), version);
            let api_keys = vec![ApiVersion { api_key: 3, min_version: 2, max_version: 5 }];
            let response = ApiVersionsResponse { error_code, api_keys, ..Default::default() };
            broker.write_all(&asked.reply::<ApiVersionsRequest>(&response)).await.unwrap();
        }
    });
    let connection = connection.unwrap();
    assert_eq!(connection.version::<MetadataRequest>(i16::MAX).ok(), Some(5));
    assert_eq!(connection.version::<MetadataRequest>(3).ok(), Some(3));
    assert!(connection.version::<MetadataRequest>(1).is_err());
    assert!(connection.version::<HeartbeatRequest>(i16::MAX).is_err());
}
