//! Drives the links through which a broker copies from its leaders.

use klamm_replication::{FetchLink, Host, LinkAction};
use klamm_wire::messages::fetch::FetchResponse;
use klamm_wire::{Monotonic, NodeId};

use super::storage::Storage;
use super::task::Task;
use super::{BrokerEvent, Fetch, Fetcher};
use crate::network::Place;
use crate::stage::{Event, Stage, note};

pub(super) struct Following {
    node: NodeId,
    spawner: Task,
    connections: Vec<Connection>,
}

struct Connection {
    link: FetchLink,
    task: Task,
    /// The request that is out. The response to any other came on a connection that is closed.
    exchange: Option<u64>,
}

impl Following {
    pub(super) fn new(node: NodeId) -> Following {
        Following { node, spawner: Task::new(), connections: Vec::new() }
    }

    pub(super) fn due(&self) -> Option<Monotonic> {
        let tasks = self.connections.iter().map(|connection| &connection.task);
        tasks.chain([&self.spawner]).filter_map(Task::due).min()
    }

    pub(super) fn handle_response(
        &mut self,
        exchange: u64,
        response: Option<FetchResponse>,
        stage: &mut Stage,
    ) {
        let mut connections = self.connections.iter_mut();
        let Some(connection) = connections.find(|it| it.exchange == Some(exchange)) else { return };
        connection.exchange = None;
        connection.task.wake();
        match response {
            Some(response) => connection.link.handle_response(response, stage.now()),
            None => drop(connection.link.handle_failure(stage.monotonic())),
        }
    }

    pub(super) fn run(&mut self, host: &Host, storage: &mut Storage, stage: &mut Stage) {
        let now = stage.monotonic();
        if self.spawner.take_turn(now) {
            while let Some(link) = host.switchboard().poll_new_link(&self.spawner.waker) {
                self.connections.push(Connection { link, task: Task::new(), exchange: None });
            }
        }
        self.connections
            .retain_mut(|it| !it.task.take_turn(now) || it.run(self.node, storage, stage));
    }
}

impl Connection {
    /// Says whether the link goes on.
    fn run(&mut self, node: NodeId, storage: &mut Storage, stage: &mut Stage) -> bool {
        let leader = self.link.leader();
        loop {
            let message = match self.link.poll_action(stage.monotonic(), &self.task.waker) {
                LinkAction::Send(request) => {
                    let exchange = *self.exchange.insert(stage.next_number());
                    BrokerEvent::Fetch(Fetch { from: Fetcher::Broker(node), exchange, request })
                }
                LinkAction::Hurry => BrokerEvent::Hurry(self.exchange.expect("a request is out")),
                LinkAction::Disconnect => {
                    self.exchange = None;
                    continue;
                }
                LinkAction::Run(chore) => {
                    storage.add_chore(chore);
                    continue;
                }
                LinkAction::Warn(setback) => {
                    note!(stage, "{node} warns of leader {leader}: {setback}");
                    continue;
                }
                LinkAction::Wait(deadline) => {
                    self.task.deadline = deadline;
                    return true;
                }
                LinkAction::End => return false,
            };
            stage.send(Place::Broker(node), Place::Broker(leader), Event::Broker(leader, message));
        }
    }
}
