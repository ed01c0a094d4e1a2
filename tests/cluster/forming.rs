//! How nodes become a cluster.

use crate::harness::*;

#[test]
fn one_node_with_a_clusters_settings_is_a_cluster() {
    let mut cluster = Cluster::start(1, &[]);
    let topic = cluster.create("orders", 2, -1, &[]);
    cluster.produce(&topic, 1, &["a", "b"]);

    cluster[1].kill();
    cluster[1].start();
    assert_eq!(cluster.produce(&topic, 1, &["c"]), 2);
    assert_eq!(cluster.values(&topic, 1), ["a", "b", "c"]);
    cluster[1].stop();
}
