//! Records to and from their stored form.

use std::sync::Arc;

use klamm_wire::{BrokerEpoch, LeaderEpoch, NodeId, PartitionEpoch, ProducerId, TopicId, Uuid};

use super::FormatError;
use super::schema::{self, Kind, Scope};
use crate::{Broker, ConfigScope, DeletedTopic, Endpoint, Partition, PartitionStates, Record};

pub(super) fn encode(record: &Record) -> schema::Record {
    let named = |id: &TopicId, name: &str| schema::Topic { id: id_bytes(&id.0), name: name.into() };
    let kind = match record {
        Record::ClusterId(id) => Kind::ClusterId(id.clone()),
        Record::Broker(broker) => Kind::Broker(encode_broker(broker)),
        Record::Topic { id, name } => Kind::Topic(named(id, name)),
        Record::Partitions { topic, states } => Kind::Partitions(schema::Partitions {
            topic: id_bytes(&topic.0),
            states: states.0.iter().map(|(state, indexes)| encode_state(state, indexes)).collect(),
        }),
        Record::TopicDeleted(DeletedTopic { id, name }) => Kind::TopicDeleted(named(id, name)),
        Record::Overrides { scope, overrides } => Kind::Overrides(schema::Overrides {
            scope: match scope {
                ConfigScope::Cluster => None,
                ConfigScope::Broker(id) => Some(Scope::Broker(id.0)),
                ConfigScope::Topic(id) => Some(Scope::Topic(id_bytes(&id.0))),
            },
            overrides: overrides.clone(),
        }),
        Record::NextProducerId(id) => Kind::NextProducerId(id.0),
    };
    schema::Record { kind: Some(kind) }
}

pub(super) fn decode(record: schema::Record) -> Result<Record, FormatError> {
    Ok(match record.kind.ok_or(FormatError::Invalid("kind of record"))? {
        Kind::ClusterId(id) => Record::ClusterId(id),
        Kind::Broker(broker) => Record::Broker(decode_broker(broker)?),
        Kind::Topic(topic) => Record::Topic { id: TopicId(id(topic.id)?), name: topic.name.into() },
        Kind::Partitions(schema::Partitions { topic, states }) => Record::Partitions {
            topic: TopicId(id(topic)?),
            states: PartitionStates(
                states.into_iter().map(decode_state).collect::<Result<_, _>>()?,
            ),
        },
        Kind::TopicDeleted(topic) => Record::TopicDeleted(DeletedTopic {
            id: TopicId(id(topic.id)?),
            name: topic.name.into(),
        }),
        Kind::Overrides(schema::Overrides { scope, overrides }) => Record::Overrides {
            scope: match scope {
                None => ConfigScope::Cluster,
                Some(Scope::Broker(node)) => ConfigScope::Broker(NodeId(node)),
                Some(Scope::Topic(topic)) => ConfigScope::Topic(TopicId(id(topic)?)),
            },
            overrides,
        },
        Kind::NextProducerId(next) => Record::NextProducerId(ProducerId(next)),
    })
}

fn encode_broker(broker: &Broker) -> schema::Broker {
    let endpoints = broker.endpoints.iter().cloned().map(|Endpoint { listener, host, port }| {
        schema::Endpoint { listener, host, port: port.into() }
    });
    schema::Broker {
        id: broker.id.0,
        epoch: broker.epoch.0,
        rack: broker.rack.clone(),
        endpoints: endpoints.collect(),
        directories: broker.directories.iter().map(id_bytes).collect(),
        fenced: broker.fenced,
    }
}

fn decode_broker(broker: schema::Broker) -> Result<Broker, FormatError> {
    let endpoints =
        broker.endpoints.into_iter().map(|schema::Endpoint { listener, host, port }| {
            let port = port.try_into().map_err(|_| FormatError::Invalid("port"))?;
            Ok(Endpoint { listener, host, port })
        });
    Ok(Broker {
        id: NodeId(broker.id),
        epoch: BrokerEpoch(broker.epoch),
        rack: broker.rack,
        endpoints: endpoints.collect::<Result<_, FormatError>>()?,
        directories: broker.directories.into_iter().map(id).collect::<Result<_, _>>()?,
        fenced: broker.fenced,
    })
}

fn encode_state(state: &Partition, indexes: &[i32]) -> schema::PartitionState {
    let numbers = |nodes: &[NodeId]| nodes.iter().map(|node| node.0).collect();
    schema::PartitionState {
        indexes: indexes.to_vec(),
        leader: state.leader.map(|leader| leader.0),
        leader_epoch: state.leader_epoch.0,
        partition_epoch: state.partition_epoch.0,
        replicas: numbers(&state.replicas),
        directories: state.directories.iter().map(id_bytes).collect(),
        in_sync: numbers(&state.in_sync),
        eligible: numbers(&state.eligible),
        min_in_sync: state.min_in_sync as u32,
    }
}

fn decode_state(state: schema::PartitionState) -> Result<(Arc<Partition>, Vec<i32>), FormatError> {
    if state.directories.len() != state.replicas.len() {
        return Err(FormatError::Invalid("list of directories"));
    }
    let nodes = |numbers: Vec<i32>| numbers.into_iter().map(NodeId).collect();
    let partition = Partition {
        leader: state.leader.map(NodeId),
        leader_epoch: LeaderEpoch(state.leader_epoch),
        partition_epoch: PartitionEpoch(state.partition_epoch),
        replicas: nodes(state.replicas),
        directories: state.directories.into_iter().map(id).collect::<Result<_, _>>()?,
        in_sync: nodes(state.in_sync),
        eligible: nodes(state.eligible),
        min_in_sync: state.min_in_sync as usize,
    };
    Ok((Arc::new(partition), state.indexes))
}

fn id_bytes(id: &Uuid) -> Vec<u8> {
    id.0.to_be_bytes().into()
}

fn id(bytes: Vec<u8>) -> Result<Uuid, FormatError> {
    let bytes = bytes.try_into().map_err(|_| FormatError::Invalid("id"))?;
    Ok(Uuid(u128::from_be_bytes(bytes)))
}
