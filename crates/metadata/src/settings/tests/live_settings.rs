//! The broker's own settings that change while it runs.

use klamm_wire::ErrorCode;

use super::overrides;
use crate::Image;
use crate::settings::*;

const PER_IP: &str = "max.connections.per.ip";
const EXCEPTIONS: &str = "max.connections.per.ip.overrides";

#[test]
fn each_layer_beats_the_next() {
    let layer = |value| overrides(&[("max.connections", value)]);
    let node = BrokerSettings::from_pairs(layer("3")).unwrap();
    let (broker, cluster, none) = (layer("1"), layer("2"), overrides(&[]));
    for (broker, cluster, value) in
        [(&broker, &cluster, 1), (&none, &cluster, 2), (&none, &none, 3)]
    {
        let live = LiveSettings::resolve(Defaults { broker, cluster, node: &node });
        assert_eq!(live.max_connections, value);
    }
}

#[test]
fn a_host_may_be_a_name_or_either_kind_of_address() {
    let node =
        BrokerSettings::from_pairs([(EXCEPTIONS, "gate:1, 10.0.0.1:0,::1:3,[::2]:4")]).unwrap();
    let live = LiveSettings::resolve(Defaults::of(&Image::default(), &node));
    let expected = [("gate", 1), ("10.0.0.1", 0), ("::1", 3), ("::2", 4)];
    assert_eq!(live.max_connections_per_ip_overrides, expected.map(|(host, n)| (host.into(), n)));
}

#[test]
fn a_change_must_fit_the_rest_of_the_brokers_settings() {
    let (image, node) = (Image::default(), BrokerSettings::default());
    for level in [Level::Broker, Level::Cluster] {
        let admit = |pairs: &[(&str, &str)]| {
            Defaults::of(&image, &node).admit(level, &overrides(pairs)).map_err(|it| it.code)
        };
        assert_eq!(admit(&[(PER_IP, "0"), (EXCEPTIONS, "localhost:9")]), Ok(()));
        for pair in [(PER_IP, "0"), ("group.consumer.assignment.interval.ms", "15001")] {
            assert_eq!(admit(&[pair]), Err(ErrorCode::INVALID_REQUEST), "{pair:?}");
        }
    }
}

#[test]
fn tuning_is_described_only_where_it_is_set_and_says_that_it_has_no_effect() {
    let (node, none) = (BrokerSettings::default(), overrides(&[]));
    let set = validate(Level::Cluster, &overrides(&[("num.io.threads", "16")])).unwrap();
    let find = |cluster| {
        let mut all = Defaults { broker: &none, cluster, node: &node }.describe_broker(1);
        all.find(|setting| setting.name == "num.io.threads")
    };
    assert_eq!(find(&none), None);
    let described = find(&set).unwrap();
    assert_eq!((described.value.as_deref(), described.source), (Some("16"), Source::Cluster));
    assert!(described.help.starts_with("No effect") && !described.read_only);
}
