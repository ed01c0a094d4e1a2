//! What a refusal tells a client, so that it tries again in the right place.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_metadata::{Endpoint, Image};
use klamm_wire::{ErrorCode, NodeId, Str, TopicId};

use crate::api::Caller;
use crate::replicas::{Replicas, TopicRef};

/// Older clients do not know KAFKA_STORAGE_ERROR, and would give up instead of retrying.
pub(super) fn for_old_client(code: ErrorCode) -> ErrorCode {
    match code {
        ErrorCode::KAFKA_STORAGE_ERROR => ErrorCode::NOT_LEADER_OR_FOLLOWER,
        code => code,
    }
}

/// Names the leaders of the partitions that one response refuses, which saves the client asking
/// for metadata (KIP-951).
pub(super) struct LeaderHints<'a> {
    replicas: &'a Replicas,
    caller: &'a Caller,
    /// Loaded for the first refusal.
    image: Option<Arc<Image>>,
    named: BTreeSet<NodeId>,
}

/// A leader's address, in the terms of a response.
pub(super) struct LeaderEndpoint {
    pub(super) node_id: i32,
    pub(super) host: Str,
    pub(super) port: i32,
    pub(super) rack: Option<Str>,
}

impl<'a> LeaderHints<'a> {
    pub(super) fn new(replicas: &'a Replicas, caller: &'a Caller) -> LeaderHints<'a> {
        LeaderHints { replicas, caller, image: None, named: BTreeSet::new() }
    }

    /// The leader's id and epoch, if `code` sends the client elsewhere and it can reach that.
    pub(super) fn leader(
        &mut self,
        code: ErrorCode,
        topic: TopicRef<'_>,
        index: i32,
    ) -> Option<(i32, i32)> {
        if !matches!(code, ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH) {
            return None;
        }
        let image = self.image.get_or_insert_with(|| self.replicas.host().switchboard().image());
        let topic = match topic {
            TopicRef::Name(name) => image.topic_named(name),
            TopicRef::Id(id) => image.topic(id),
        };
        let partition = topic?.partition(index)?;
        let leader = image.broker(partition.leader?)?;
        leader.endpoint(&self.caller.listener)?;
        self.named.insert(leader.id);
        Some((leader.id.0, partition.leader_epoch.0))
    }

    /// The addresses of the leaders that were named.
    pub(super) fn endpoints(&self) -> impl Iterator<Item = LeaderEndpoint> {
        self.named.iter().filter_map(|&node| {
            let broker = self.image.as_ref()?.broker(node)?;
            let Endpoint { host, port, .. } = broker.endpoint(&self.caller.listener)?;
            let (host, rack) = (Str::from(host.as_str()), broker.rack.as_deref().map(Str::from));
            Some(LeaderEndpoint { node_id: node.0, host, port: (*port).into(), rack })
        })
    }
}

/// The topic of a response, which has a name or else an id.
pub(super) fn topic_of(name: &str, id: TopicId) -> TopicRef<'_> {
    if name.is_empty() { TopicRef::Id(id) } else { TopicRef::Name(name) }
}
