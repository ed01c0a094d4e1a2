//! The cluster, its quorum and its features. Nothing here changes them.

use klamm_wire::Uuid;
use klamm_wire::messages::add_raft_voter::AddRaftVoterRequest;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_log_dirs::DescribeLogDirsRequest;
use klamm_wire::messages::describe_quorum::{DescribeQuorumRequest, PartitionData, TopicData};
use klamm_wire::messages::describe_transactions::DescribeTransactionsRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;
use klamm_wire::messages::remove_raft_voter::RemoveRaftVoterRequest;
use klamm_wire::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_wire::messages::update_features::{FeatureUpdateKey, UpdateFeaturesRequest};

use super::*;

pub(super) const STEPS: &[Step] = &[
    step::<ApiVersionsRequest>(2, api_versions),
    step::<DescribeClusterRequest>(1, describe_cluster),
    step::<FindCoordinatorRequest>(2, find_coordinator),
    step::<UpdateFeaturesRequest>(2, update_features),
    step::<DescribeQuorumRequest>(1, describe_quorum),
    step::<AddRaftVoterRequest>(1, add_voter),
    step::<RemoveRaftVoterRequest>(1, remove_voter),
    step::<UnregisterBrokerRequest>(1, unregister),
];

/// Has a new broker make and load its internal topics, which it does on first use.
pub(crate) fn warm_up(client: &mut Client<'_>) -> Played {
    rights::warm_up(client)?;
    let has_transactions = client.versions.has(ListTransactionsRequest::KEY);
    for key_type in 0..=i8::from(has_transactions) {
        let request =
            FindCoordinatorRequest { key_type, coordinator_keys: vec!["any".into()], ..default() };
        client.probe_until(&request, |it| it.coordinators[0].error_code == ErrorCode::NONE)?;
    }
    // Enough names to fall on every partition of either topic, all but surely.
    let names: Vec<Str> = (0..500).map(|number| format!("warm-up-{number}").into()).collect();
    let is_loaded = |code: ErrorCode| !code.is_retriable();
    client.probe_until(&groups::stable_offsets_of(names.clone()), |response| {
        response.groups.iter().all(|group| is_loaded(group.error_code))
    })?;
    client.probe_until(&ListGroupsRequest::default(), |response| is_loaded(response.error_code))?;
    if has_transactions {
        client
            .probe_until(&DescribeTransactionsRequest { transactional_ids: names }, |response| {
                response.transaction_states.iter().all(|state| is_loaded(state.error_code))
            })?;
    }
    // No play may get producer id 0, which is also what some refusals carry.
    let request = InitProducerIdRequest { transactional_id: None, ..default() };
    client.probe_until(&request, |response| is_loaded(response.error_code)).map(drop)
}

pub(super) fn prepare(play: &mut Play<'_>) -> Played {
    let cluster_id = play.client.probe(&DescribeClusterRequest::default())?.cluster_id;
    play.client.learn(Invented::Cluster, cluster_id);
    for directory in play.client.probe(&DescribeLogDirsRequest::default())?.results {
        play.client.learn(Invented::Directory, directory.log_dir);
    }
    Ok(())
}

/// The first id of a kind that the play learned.
pub(super) fn own(play: &Play<'_>, kind: Invented) -> Str {
    let known = play.client.transcript.ids.iter().find(|known| known.0 == kind);
    known.expect("it was learned at the start").1.as_str().into()
}

fn cluster_id(play: &Play<'_>) -> Option<Str> {
    let own = Some(own(play, Invented::Cluster));
    play.dice.pick(&[own.clone(), own, None, text("another cluster")])
}

fn api_versions(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let label = |usual| dice.mostly(usual, &["", "two words", "-dash", "é"]).into();
    play.compare(&ApiVersionsRequest {
        client_software_name: label("klamm-differential"),
        client_software_version: label("1.0"),
        cluster_id: cluster_id(play),
        node_id: dice.pick(&[NODE_ID, NODE_ID, -1, 9]),
    })
}

fn describe_cluster(play: &mut Play<'_>) -> Played {
    play.compare(&DescribeClusterRequest {
        include_cluster_authorized_operations: play.dice.flip(),
        endpoint_type: play.dice.pick(&[1, 1, 1, 2, 0, 3]),
        include_fenced_brokers: play.dice.flip(),
    })
}

fn find_coordinator(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let key = || dice.mostly(play.name(dice.pick(&["one", "another"])), &[Str::new()]);
    let has_transactions = play.serves::<ListTransactionsRequest>();
    let key_type = dice.mostly(i8::from(dice.flip() && has_transactions), &[3, -1]);
    play.compare(&FindCoordinatorRequest {
        key: key(),
        key_type,
        coordinator_keys: dice.several(key),
    })
}

fn update_features(play: &mut Play<'_>) -> Played {
    let (dice, version) = (&play.dice, play.version::<UpdateFeaturesRequest>());
    let update = || FeatureUpdateKey {
        feature: dice
            .mostly(dice.pick(&["transaction.version", "group.version"]), &["", "other"])
            .into(),
        max_version_level: dice.pick(&[-1, 0, 1, 1, 2, 2, 99]),
        // Version 0 cannot only validate, but both features are at their highest level already.
        allow_downgrade: false,
        upgrade_type: dice.mostly(dice.pick(&[1, 2, 3]), &[0, 4]),
    };
    let feature_updates = dice.several_by(update, |update| update.feature.clone());
    let request = UpdateFeaturesRequest { feature_updates, validate_only: true, ..default() };
    play.client.ask(version, &request).map(drop)
}

fn describe_quorum(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let partitions = dice.mostly(&[0][..], &[&[], &[1], &[0, 0]]).iter();
    let topic = TopicData {
        topic_name: dice.mostly("__cluster_metadata", &["other"]).into(),
        partitions: partitions.map(|&partition_index| PartitionData { partition_index }).collect(),
    };
    play.compare(&DescribeQuorumRequest { topics: vec![topic; dice.mostly(1, &[0, 2])] })
}

/// With no id or no directory, so that it is refused, and with nowhere for a broker to connect to.
fn add_voter(play: &mut Play<'_>) -> Played {
    let (voter_id, directory) = play.dice.pick(&[(9, 0), (-1, 404), (-1, 0)]);
    play.compare(&AddRaftVoterRequest {
        cluster_id: cluster_id(play),
        timeout_ms: LONG_MS,
        voter_id,
        voter_directory_id: Uuid(directory),
        listeners: Vec::new(),
        ack_when_committed: play.dice.flip(),
    })
}

fn remove_voter(play: &mut Play<'_>) -> Played {
    play.compare(&RemoveRaftVoterRequest {
        cluster_id: cluster_id(play),
        voter_id: play.dice.pick(&[9, -1]),
        voter_directory_id: Uuid(play.dice.pick(&[0, 404])),
    })
}

fn unregister(play: &mut Play<'_>) -> Played {
    play.compare(&UnregisterBrokerRequest { broker_id: play.dice.pick(&[9, -1]) })
}
