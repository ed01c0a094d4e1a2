//! The node as a library.

use klamm::{Embedded, Error};

use crate::kafka::Kafka;

#[test]
fn a_restart_keeps_the_address_and_the_records() {
    let node = Embedded::builder().setting("num.partitions", 2).start().unwrap();
    let address = node.address().to_owned();
    assert_eq!(Kafka::connect(&address).create("orders", &[]), 2);
    assert_eq!(Kafka::connect(&address).produce("orders", 1), Ok(0));

    let node = node.restart().unwrap();
    assert_eq!(node.address(), address);
    assert_eq!(Kafka::connect(&address).produce("orders", 1), Ok(1));
}

#[tokio::test]
async fn a_temporary_directory_goes_with_its_node_even_inside_a_runtime() {
    let node = Embedded::start().unwrap().restart().unwrap();
    let directory = node.data_dir().to_owned();
    assert!(directory.is_dir());
    drop(node);
    assert!(!directory.exists());
}

#[test]
fn a_directory_of_ones_own_outlives_the_node_and_takes_one_at_a_time() {
    let directory = tempfile::tempdir().unwrap();
    let builder = Embedded::builder().data_dir(directory.path().join("a, b"));
    let node = builder.clone().start().unwrap();
    Kafka::connect(node.address()).create("orders", &[]);
    assert!(matches!(builder.clone().start(), Err(Error::Start(_))));
    node.stop().unwrap();

    let node = builder.start().unwrap();
    assert_eq!(Kafka::connect(node.address()).produce("orders", 1), Ok(0));
}

#[test]
fn an_unknown_setting_is_an_error() {
    let error = Embedded::builder().setting("num.partition", 2).start().unwrap_err();
    assert!(error.to_string().contains("did you mean num.partitions?"), "{error}");
}
