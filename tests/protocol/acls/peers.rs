//! What only nodes may send, on a node with no authorizer and a listener of its own for them.

use klamm_wire::messages::write_txn_markers::WriteTxnMarkersResponse;

use super::samples::{marker, replica_fetch};
use super::*;

fn code_of(response: WriteTxnMarkersResponse) -> ErrorCode {
    only(only(only(response.markers).topics).partitions).error_code
}

#[test]
fn a_client_listener_takes_an_operators_abort_and_nothing_else_of_a_nodes() {
    let mut node = Node::start(&[
        "listeners=CLIENTS://127.0.0.1:0,NODES://127.0.0.1:0",
        "listener.security.protocol.map=CLIENTS:PLAINTEXT,NODES:PLAINTEXT",
        "inter.broker.listener.name=NODES",
    ]);
    let (mut client, mut peer) = (node.connect(), Client::connect(&node.announced_address(1)));
    let topic = client.topic(&[]);
    let enlist = Transactor::new().add_request(&topic, &[0]);

    let refused = fetched(client.ask(&replica_fetch(&topic))).error_code;
    assert_eq!(refused, ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    assert_eq!(client.ask(&enlist).error_code, ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
    assert_eq!(code_of(client.ask(&marker(&topic, true))), ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
    assert!(node.log().contains("taken only from nodes, on listener NODES"));
    assert_eq!(client.offset_at(&topic, LATEST), 0);
    assert_eq!(code_of(client.ask(&marker(&topic, false))), ErrorCode::NONE);

    assert_ne!(fetched(peer.ask(&replica_fetch(&topic))).error_code, refused);
    assert_eq!(peer.ask(&enlist).error_code, ErrorCode::NONE);
    assert_eq!(code_of(peer.ask(&marker(&topic, true))), ErrorCode::NONE);
}
