//! Consumers of both protocols that act one request at a time, and may lose any response.

use std::collections::BTreeMap;

use klamm_groups::Reply;
use klamm_metadata::Image;
use klamm_wire::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_wire::messages::join_group::JoinGroupResponse;
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use klamm_wire::{ErrorCode, PartitionId, Str};

use crate::consumer::readers::{Partitions, Reader, assigned, by_id, embed_assignment, unembed};
use crate::node::{Call, Node};
use crate::requests::Consumer;

#[derive(Clone, Debug)]
pub(super) enum Client {
    Consumer(Reader),
    Classic(Classic),
}

#[derive(Clone, Debug)]
pub(super) struct Classic {
    consumer: Consumer,
    /// Whether it goes on reading while it joins.
    is_cooperative: bool,
    owned: Partitions,
    next: Next,
}

#[derive(Clone, Debug)]
enum Next {
    Join,
    Sync(SyncGroupRequest),
    Await(Call),
    Heartbeat,
}

impl Client {
    pub(super) fn classic(consumer: Consumer, is_cooperative: bool) -> Client {
        let owned = Partitions::new();
        Client::Classic(Classic { consumer, is_cooperative, owned, next: Next::Join })
    }

    pub(super) fn id(&self) -> Str {
        match self {
            Client::Consumer(reader) => reader.request.member_id.clone(),
            Client::Classic(classic) => classic.consumer.id(),
        }
    }

    pub(super) fn owned(&mut self) -> &mut Partitions {
        match self {
            Client::Consumer(Reader { owned, .. }) | Client::Classic(Classic { owned, .. }) => {
                owned
            }
        }
    }

    /// Has a classic consumer join again, as it does when its subscription or its topics change.
    pub(super) fn unsettle(&mut self) {
        if let Client::Classic(classic) = self {
            classic.next = Next::Join;
        }
    }

    /// Sends the next request. `is_heard` runs before the response is read, and may lose it.
    pub(super) fn act(
        &mut self,
        node: &mut Node,
        topics: &[&str],
        is_heard: impl FnOnce(&mut Node) -> bool,
    ) {
        match self {
            Client::Consumer(reader) => {
                *reader = match topics {
                    ["orders", "refunds"] => reader.clone().matching("orders|refunds"),
                    ["refunds", "orders"] => reader.clone().matching("ref.*").reading(&["orders"]),
                    _ => reader.clone().matching("").reading(topics),
                };
                let response = node.send_beat(&reader.full_request());
                if is_heard(node) {
                    reader.learn(&response);
                }
            }
            Client::Classic(classic) => {
                let outcome = classic.send(node, topics);
                match is_heard(node) {
                    true => classic.receive(node, outcome),
                    false if matches!(classic.next, Next::Await(_)) => classic.next = Next::Join,
                    false => {}
                }
            }
        }
    }

    pub(super) fn leave(&self, node: &mut Node, for_good: bool) {
        match self {
            Client::Consumer(reader) => {
                let is_static = reader.request.instance_id.is_some();
                node.quit(reader, if is_static && !for_good { -2 } else { -1 });
            }
            Client::Classic(classic) if for_good => _ = node.leave(&[classic.consumer.identity()]),
            Client::Classic(_) => {}
        }
    }
}

impl Classic {
    /// Gives the outcome of a heartbeat, if that is what it sends.
    fn send(&mut self, node: &mut Node, topics: &[&str]) -> Result<(), ErrorCode> {
        match &self.next {
            Next::Join => {
                if !self.is_cooperative {
                    self.owned.clear();
                }
                self.consumer.declare(&node.image, topics, &self.owned);
                self.next = Next::Await(node.send_join(&self.consumer));
            }
            Next::Sync(request) => self.next = Next::Await(node.send_sync(request)),
            Next::Await(_) => {}
            Next::Heartbeat => return node.heartbeat(&self.consumer),
        }
        Ok(())
    }

    fn receive(&mut self, node: &Node, heartbeat: Result<(), ErrorCode>) {
        let Next::Await(call) = self.next else {
            return heartbeat.unwrap_or_else(|it| self.fail(it));
        };
        match node.answers.get(&call) {
            None => {}
            Some(Err(unavailable)) => self.fail((*unavailable).into()),
            Some(Ok(Reply::Join(response))) => {
                self.consumer.learn(response);
                if response.error_code != ErrorCode::NONE {
                    return self.fail(response.error_code);
                }
                let assignments = share_out(&node.image, response);
                self.next =
                    Next::Sync(SyncGroupRequest { assignments, ..self.consumer.sync_request() });
            }
            Some(Ok(Reply::Sync(response))) if response.error_code == ErrorCode::NONE => {
                let assigned = assigned(&node.image, &response.assignment);
                self.next =
                    if self.owned.is_subset(&assigned) { Next::Heartbeat } else { Next::Join };
                self.owned = assigned;
            }
            Some(Ok(Reply::Sync(response))) => self.fail(response.error_code),
        }
    }

    fn fail(&mut self, code: ErrorCode) {
        if matches!(code, ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::FENCED_INSTANCE_ID) {
            self.consumer.join.member_id = Str::new();
            self.owned.clear();
        }
        self.next = Next::Join;
    }
}

/// A leader's assignment: round robin, but for the partitions that another member still reads.
fn share_out(image: &Image, joined: &JoinGroupResponse) -> Vec<SyncGroupRequestAssignment> {
    let subscriptions: Vec<ConsumerProtocolSubscription> =
        joined.members.iter().map(|member| unembed(&member.metadata)).collect();
    let owned: Vec<_> = subscriptions.iter().map(|it| by_id(image, &it.owned_partitions)).collect();
    let mut shares = BTreeMap::<usize, Partitions>::new();
    for topic in image.topics() {
        let reads = |it: &usize| subscriptions[*it].topics.iter().any(|name| **name == *topic.name);
        let readers = (0..subscriptions.len()).filter(reads).cycle();
        for (index, reader) in (0..topic.partition_count()).zip(readers) {
            let partition = PartitionId { topic: topic.id, index };
            if (0..owned.len()).all(|other| other == reader || !owned[other].contains(&partition)) {
                shares.entry(reader).or_default().insert(partition);
            }
        }
    }
    let shares = shares.into_iter().map(|(reader, share)| SyncGroupRequestAssignment {
        member_id: joined.members[reader].member_id.clone(),
        assignment: embed_assignment(image, &share),
    });
    shares.collect()
}
