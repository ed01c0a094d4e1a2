//! The levels of features, in ApiVersions and UpdateFeatures.

use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::update_features::UpdateFeaturesRequest;

use crate::support::*;

const TRANSACTION: &str = "transaction.version";
const GROUP: &str = "group.version";

#[test]
fn a_new_cluster_has_the_newest_protocols_and_old_clients_see_no_range_from_0() {
    let broker = Broker::any();
    for version in 3..=latest::<ApiVersionsRequest>() {
        let response = broker.connect().api_versions(version);
        assert!(response.finalized_features_epoch >= 0);
        for (name, level) in [
            (TRANSACTION, 2),
            (GROUP, 1),
            ("metadata.version", 33),
            ("eligible.leader.replicas.version", 1),
        ] {
            let found = response.finalized_features.iter().find(|it| it.name == name).unwrap();
            assert_eq!((found.min_version_level, found.max_version_level), (level, level));
        }
        let range = |name| {
            let found = response.supported_features.iter().find(|it| it.name == name);
            found.map(|it| (it.min_version, it.max_version))
        };
        assert_eq!(range("metadata.version").unwrap().1, 33);
        assert_eq!(range(TRANSACTION), (version >= 4).then_some((0, 2)));
        assert_eq!(range(GROUP), (version >= 4).then_some((0, 1)));
    }
}

#[test]
fn a_trial_is_judged_as_a_whole_and_changes_nothing() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for (step, levels, is_valid) in [
        (Step::Up, &[][..], true),
        (Step::Up, &[(TRANSACTION, 2)], true),
        (Step::SafelyDown, &[(TRANSACTION, 1), (GROUP, 0)], true),
        (Step::UnsafelyDown, &[(TRANSACTION, 0)], true),
        (Step::SafelyDown, &[("share.version", 0)], true),
        (Step::Up, &[(TRANSACTION, 1)], false),
        (Step::Up, &[(TRANSACTION, 3)], false),
        (Step::UnsafelyDown, &[(TRANSACTION, -1)], false),
        (Step::UnsafelyDown, &[("metadata.version", 7)], false),
        (Step::SafelyDown, &[(GROUP, 0), ("nope", 0)], false),
    ] {
        let request =
            UpdateFeaturesRequest { validate_only: true, ..feature_request(step, levels) };
        let code = if is_valid { ErrorCode::NONE } else { ErrorCode::INVALID_UPDATE_VERSION };
        assert_eq!(client.ask(&request).error_code, code, "{levels:?}");
        let response = client.ask_at(1, &request);
        let named: Vec<_> =
            response.results.iter().map(|it| (&*it.feature, it.error_code)).collect();
        let expected = levels.iter().filter(|_| is_valid).map(|&(name, _)| (name, code));
        assert_eq!((response.error_code, named), (code, expected.collect()));
    }
    let mut request = feature_request(Step::Up, &[(TRANSACTION, 2)]);
    request.feature_updates[0].upgrade_type = 9;
    assert_eq!(client.ask(&request).error_code, ErrorCode::INVALID_UPDATE_VERSION);
    assert_eq!([TRANSACTION, GROUP].map(|name| client.level_of(name)), [Some(2), Some(1)]);
}

#[test]
fn a_level_moves_both_ways_under_a_rising_epoch_and_survives_a_crash() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let mut epoch = client.api_versions(3).finalized_features_epoch;
    for version in UpdateFeaturesRequest::VERSIONS {
        for (step, level) in [(Step::Up, 2), (Step::SafelyDown, 1), (Step::UnsafelyDown, 0)] {
            let before = client.level_of(TRANSACTION);
            let request = feature_request(step, &[(TRANSACTION, level)]);
            assert_eq!(client.ask_at(version, &request).error_code, ErrorCode::NONE);
            let after = client.level_of(TRANSACTION);
            assert_eq!(after, (level > 0).then_some(level));
            let last =
                std::mem::replace(&mut epoch, client.api_versions(3).finalized_features_epoch);
            assert!(epoch > last || after == before);
        }
    }
    let mut client = node.crash_and_resume();
    assert_eq!([TRANSACTION, GROUP].map(|name| client.level_of(name)), [None, Some(1)]);
    assert!(client.api_versions(3).finalized_features_epoch >= epoch);
}

#[test]
fn what_klamm_lacks_is_not_shown() {
    let response = Node::start(&[]).connect().api_versions(4);
    let supported: Vec<_> = response.supported_features.iter().map(|it| &*it.name).collect();
    let finalized: Vec<_> = response.finalized_features.iter().map(|it| &*it.name).collect();
    let elr = "eligible.leader.replicas.version";
    assert_eq!(supported, [elr, GROUP, "kraft.version", "metadata.version", TRANSACTION]);
    assert_eq!(finalized, supported);
}

#[test]
fn an_empty_cluster_id_names_another_cluster() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let node_id = client.ask(&metadata_request("none", false)).brokers[0].node_id;
    for (cluster_id, node_id, code) in [
        (Some(""), node_id, ErrorCode::REBOOTSTRAP_REQUIRED),
        (Some("other"), -5, ErrorCode::REBOOTSTRAP_REQUIRED),
        (None, -5, ErrorCode::INVALID_REQUEST),
    ] {
        let request = ApiVersionsRequest {
            client_software_name: "test".into(),
            client_software_version: "1".into(),
            cluster_id: cluster_id.map(Into::into),
            node_id,
        };
        assert_eq!(client.ask(&request).error_code, code, "{request:?}");
    }
}
