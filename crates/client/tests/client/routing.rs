//! Finding brokers, and saying why one cannot be reached.

use std::time::Duration;

use klamm_client::{Client, Config, Producer, ProducerConfig};
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::scripted::{Cluster, TOPIC, dead_port};

#[tokio::test]
async fn a_dead_bootstrap_address_is_passed_over_or_named() {
    let cluster = Cluster::start(|_, _, _| None).await;
    let (_held, dead) = dead_port();
    let client = Client::connect(Config::new(vec![dead.clone(), cluster.addresses[1].clone()]));
    assert_eq!(Vec::from_iter(client.await.unwrap().brokers().into_values()), cluster.addresses);

    let error = Client::connect(Config::new(vec![dead.clone()])).await.unwrap_err().to_string();
    assert!(error.starts_with(&format!("nothing is listening at {dead};")), "{error}");
}

#[tokio::test]
async fn a_bootstrap_address_that_stays_silent_does_not_hold_up_the_next() {
    let cluster = Cluster::start(|_, _, _| None).await;
    let frozen = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let silent = frozen.local_addr().unwrap().to_string().parse().unwrap();
    let config = Config::new(vec![silent, cluster.addresses[1].clone()]);
    let connect = Client::connect(Config { connect_timeout: Duration::from_secs(3600), ..config });
    timeout(Duration::from_secs(60), connect).await.unwrap().unwrap();
}

#[tokio::test]
async fn an_advertised_address_that_cannot_be_reached_is_told_from_the_bootstrap_one() {
    let cluster = Cluster::start(|_, _, _| None).await;
    cluster.elect(2);
    let client = cluster.client(Duration::from_millis(50)).await;
    let topic = client.topic(TOPIC).await.unwrap();
    let error = Producer::start(&client, &topic, &ProducerConfig::default()).await.unwrap_err();
    let expected = format!("broker 2 at {}, the address that it advertises", cluster.addresses[2]);
    assert!(error.to_string().contains(&expected), "{error}");
}

#[tokio::test]
async fn another_cluster_at_the_same_address_is_refused() {
    let cluster = Cluster::start(|_, _, _| None).await;
    let client = cluster.client(Duration::from_secs(60)).await;
    *cluster.id.lock() = "second";
    assert_eq!(
        client.topic(TOPIC).await.unwrap_err().to_string(),
        r#"the address that led to cluster "first" now leads to cluster "second""#
    );
}
