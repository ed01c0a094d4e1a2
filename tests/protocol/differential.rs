//! The differential test, with one node as both sides and a relay that tampers with one of them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use klamm_differential::Pair;
use klamm_wire::frame::{self, RequestHeader, SIZE_BYTES};
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::offset_commit::OffsetCommitRequest;
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::{Output, Request};

use crate::support::*;

/// Turns a response into the one to pass on, or into none, which closes the connection.
type Tamper = fn(&RequestHeader, Bytes) -> Option<Bytes>;

const SETTINGS: &[&str] = &[
    "offsets.topic.num.partitions=3",
    "transaction.state.log.num.partitions=3",
    "group.consumer.session.timeout.ms=600000",
    "group.consumer.max.session.timeout.ms=600000",
    "log.initial.task.delay.ms=86400000",
];

#[test]
fn a_node_agrees_with_itself() {
    let node = Node::start(SETTINGS);
    let pair = Pair::meet(node.address(), node.address()).unwrap();
    for outcome in (0..3).map(|seed| pair.run(seed)) {
        assert!(outcome.is_alike(), "{outcome}");
    }
}

#[test]
fn another_error_code_is_caught() {
    let report = first_report(|header, response| {
        edited::<OffsetCommitRequest>(header, response, |response| {
            let partitions = response.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
            for partition in partitions.filter(|it| it.error_code == ErrorCode::UNKNOWN_MEMBER_ID) {
                partition.error_code = ErrorCode::ILLEGAL_GENERATION;
            }
        })
    });
    assert!(report.contains("error_code: Kafka UNKNOWN_MEMBER_ID, Klamm ILLEGAL_GEN"), "{report}");
}

#[test]
fn another_offset_is_caught() {
    let report = first_report(|header, response| {
        edited::<ProduceRequest>(header, response, |response| {
            let partitions =
                response.responses.iter_mut().flat_map(|it| &mut it.partition_responses);
            partitions.filter(|it| it.base_offset > 0).for_each(|it| it.base_offset -= 1);
        })
    });
    assert!(report.contains(".base_offset: Kafka"), "{report}");
}

#[test]
fn a_changed_byte_in_a_batch_is_caught() {
    let report = first_report(|header, response| {
        edited::<FetchRequest>(header, response, |response| {
            for partition in response.responses.iter_mut().flat_map(|it| &mut it.partitions) {
                let mut bytes = bytes_of(partition).to_vec();
                if let Some(last) = bytes.last_mut() {
                    *last ^= 1;
                }
                partition.records = Some(Bytes::from(bytes).into());
            }
        })
    });
    assert!(report.contains("is_checksum_right: Kafka true, Klamm false"), "{report}");
}

#[test]
fn a_closed_connection_is_caught() {
    let report = first_report(|header, response| {
        (header.api_key != ListGroupsRequest::KEY || header.api_version > 3).then_some(response)
    });
    assert!(report.contains("Klamm <connection closed>"), "{report}");
}

/// What is printed for the first seed that notices the tampering.
fn first_report(tamper: Tamper) -> String {
    let node = Node::start(SETTINGS);
    let honest = relay(node.address(), |_, response| Some(response));
    let pair = Pair::meet(&honest, &relay(node.address(), tamper)).unwrap();
    let mut outcomes = (0..20).map(|seed| pair.run(seed));
    outcomes.find(|outcome| !outcome.is_alike()).expect("no seed noticed").to_string()
}

fn edited<R: Request>(
    header: &RequestHeader,
    frame: Bytes,
    edit: impl Fn(&mut R::Response),
) -> Option<Bytes> {
    if header.api_key != R::KEY {
        return Some(frame);
    }
    let (id, mut response) = frame::decode_response::<R>(frame, header.api_version).unwrap();
    edit(&mut response);
    let mut output = Output::default();
    frame::encode_response::<R>(&response, header.api_version, id, &mut output);
    Some(output.into_bytes().slice(SIZE_BYTES..))
}

/// Listens on a free port, whose address it returns, until the tests end.
fn relay(node: &str, tamper: Tamper) -> String {
    let (listener, node) = (TcpListener::bind("127.0.0.1:0").unwrap(), node.to_owned());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let node = TcpStream::connect(&node).unwrap();
            thread::spawn(move || relay_connection(&client, &node, tamper));
        }
    });
    address
}

fn relay_connection(mut client: &TcpStream, mut node: &TcpStream, tamper: Tamper) {
    let (sender, headers) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            while let Some(request) = next_frame(client) {
                sender.send(RequestHeader::decode(&request).unwrap()).ok();
                node.write_all(&sized(&request)).ok();
            }
            node.shutdown(Shutdown::Both).ok();
        });
        while let Some(response) = next_frame(node) {
            // A Produce with acks=0 has no response.
            let id = &response[..4];
            let header = headers.iter().find(|it| it.correlation_id.to_be_bytes() == id).unwrap();
            let Some(response) = tamper(&header, response) else { break };
            client.write_all(&sized(&response)).ok();
        }
        client.shutdown(Shutdown::Both).ok();
    });
}

fn next_frame(mut socket: &TcpStream) -> Option<Bytes> {
    let mut size = [0; SIZE_BYTES];
    socket.read_exact(&mut size).ok()?;
    let mut frame = vec![0; u32::from_be_bytes(size) as usize];
    socket.read_exact(&mut frame).ok()?;
    Some(frame.into())
}
