//! Settings and feature levels across nodes, and through a controller's listener.

use crate::harness::Role::{Broker, Controller};
use crate::harness::*;

const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";

#[test]
fn what_one_listener_changes_every_node_shows() {
    let mut cluster = Cluster::plan(&[Controller, Broker, Broker], &[]);
    // The controller does not have this bound, and must not apply its own.
    for id in [2, 3] {
        cluster[id].set("group.consumer.min.heartbeat.interval.ms=100");
    }
    cluster.start_all();
    let mut controller = Client::connect(&cluster[1].controller_port.to_string());
    let [mut second, mut third] = [2, 3].map(|id| cluster[id].connect());

    let group = (GROUP_RESOURCE, "g");
    assert_eq!(second.edit(group, Edit::Set, HEARTBEAT, "200"), ErrorCode::NONE);
    let downgrade = feature_request(Step::SafelyDown, &[("transaction.version", 1)]);
    assert_eq!(second.ask(&downgrade).error_code, ErrorCode::NONE);
    for client in [&mut third, &mut controller] {
        assert_eq!(client.setting(group, HEARTBEAT).value.unwrap(), "200");
        assert_eq!(client.level_of("transaction.version"), Some(1));
    }

    let upgrade = feature_request(Step::Up, &[("transaction.version", 2)]);
    assert_eq!(controller.ask(&upgrade).error_code, ErrorCode::NONE);
    wait_until("the upgrade", || third.level_of("transaction.version") == Some(2));

    // A broker that lets no client in can still be reached through the controller.
    let broker = (BROKER_RESOURCE, "3");
    assert_eq!(third.edit(broker, Edit::Set, "max.connections", "0"), ErrorCode::NONE);
    drop(third);
    assert_eq!(controller.edit(broker, Edit::Delete, "max.connections", ""), ErrorCode::NONE);
    cluster[3].connect().assert_open();

    // A logger is the node's own affair.
    cluster[1].kill();
    let loggers = (LOGGER_RESOURCE, "2");
    assert_eq!(second.edit(loggers, Edit::Set, "klamm_log", "TRACE"), ErrorCode::NONE);
    assert_eq!(second.setting(loggers, "klamm_log").value.unwrap(), "TRACE");
}
