//! How fast an address may connect, and how many connections a user may have.

use std::io::Read;

use klamm_wire::frame;
use klamm_wire::messages::api_versions::ApiVersionsRequest;

use super::*;

/// A new connection, if the node answers on it.
fn admitted(node: &Node, client_id: &str) -> Option<Client> {
    let mut client = node.connect();
    let request = frame::encode_request(&ApiVersionsRequest::default(), 0, 0, Some(client_id));
    client.write(&request.unwrap());
    client.socket.read(&mut [0]).is_ok_and(|count| count > 0).then_some(client)
}

#[test]
fn a_user_at_its_cap_gets_a_new_connection_only_for_an_old_one() {
    let node = Node::start(&[]);
    let mut first = node.connect();
    set(&mut first, &[("user", Some("ANONYMOUS"))], "klamm_max_connections", 2.0);
    let second = admitted(&node, "app").unwrap();
    assert!(admitted(&node, "another app").is_none());
    assert!(admitted(&node, "klamm-node-2").is_some());
    wait_until("the reason", || node.log().contains("already has the 2 connections"));
    first.assert_open();
    drop(second);
    wait_for("room for another", || admitted(&node, "app"));
}

/// Of connections that come together under a rate of one a second, one is served at once and one
/// after a second. Each second that they take to come lets one more in.
fn assert_paced(node: &Node, quota: &str) {
    let served = std::thread::scope(|scope| {
        let clients = Vec::from_iter((0..12).map(|_| scope.spawn(|| admitted(node, "app"))));
        assert!((0..5).all(|_| admitted(node, "klamm-node-2").is_some()));
        clients.into_iter().filter_map(|client| client.join().unwrap()).count()
    });
    assert!(served < 12, "all were served");
    wait_until("the reason", || node.log().contains(&format!("faster than {quota} allows")));
    wait_for("the rate to allow another", || admitted(node, "app"));
}

#[test]
fn an_address_that_connects_too_fast_is_turned_away_but_a_node_is_not() {
    let node = Node::start(&[]);
    set(&mut node.connect(), &[("ip", Some("127.0.0.1"))], "connection_creation_rate", 1.0);
    assert_paced(&node, "connection_creation_rate");
}

#[test]
fn a_broker_can_have_a_rate_for_all_addresses_together() {
    let name = "max.connection.creation.rate";
    let node = Node::start(&[]);
    assert_eq!(node.connect().edit((BROKER_RESOURCE, "1"), Edit::Set, name, "1"), ErrorCode::NONE);
    assert_paced(&node, name);
}
