//! Three nodes of either broker, each both broker and controller, as real processes on loopback.

mod quorum;

use std::time::Duration;

use anyhow::{Context, Result};

use crate::node::{self, Broker, Node};
use crate::process;

/// Each node's `node.id`.
pub(crate) const IDS: [i32; 3] = [1, 2, 3];

/// How long the quorum may be without a leader.
const PATIENCE: Duration = Duration::from_secs(120);

/// A node's two listeners.
#[derive(Clone)]
pub(crate) struct Addresses {
    pub(crate) clients: String,
    pub(crate) controller: String,
}

impl Addresses {
    /// Free ports for each of [`IDS`].
    pub(crate) fn free() -> Result<[Self; 3]> {
        let one = || -> Result<_> {
            Ok(Self { clients: node::free_address()?, controller: node::free_address()? })
        };
        Ok([one()?, one()?, one()?])
    }
}

/// Dropping it kills the nodes and deletes their data.
pub(crate) struct Cluster {
    nodes: Vec<Node>,
}

impl Cluster {
    /// A cluster that has not run yet. Each of `settings` is `name=value`, and goes to every node.
    pub(crate) fn new(broker: &Broker, settings: &[&str], data_directories: usize) -> Result<Self> {
        let addresses = Addresses::free()?;
        Self::at(&addresses, &addresses, broker, settings, data_directories)
    }

    /// The same, of nodes that listen at `bound` and are reached at `advertised`.
    pub(crate) fn at(
        bound: &[Addresses; 3],
        advertised: &[Addresses; 3],
        broker: &Broker,
        settings: &[&str],
        data_directories: usize,
    ) -> Result<Self> {
        let voters = IDS.map(|id| format!("{id}@{}", advertised[index(id)].controller)).join(",");
        let listeners =
            |at: &Addresses| format!("PLAINTEXT://{},CONTROLLER://{}", at.clients, at.controller);
        let nodes = IDS.into_iter().map(|id| {
            let (bound, advertised) = (&bound[index(id)], &advertised[index(id)]);
            let mut all = vec![
                format!("node.id={id}"),
                "process.roles=broker,controller".into(),
                format!("listeners={}", listeners(bound)),
                format!("advertised.listeners={}", listeners(advertised)),
                "controller.listener.names=CONTROLLER".into(),
                format!("controller.quorum.voters={voters}"),
            ];
            all.extend(settings.iter().map(|&setting| setting.to_owned()));
            Node::configured(broker, advertised.clients.clone(), all, data_directories)
        });
        Ok(Self { nodes: nodes.collect::<Result<_>>()? })
    }

    /// Launches every node that is down, and waits until all serve.
    pub(crate) fn start(&mut self) -> Result<()> {
        self.each(|node| if node.is_launched() { Ok(()) } else { node.launch() })?;
        self.each(Node::await_serving)
    }

    /// The node with this one of [`IDS`], to kill, freeze, stop or start.
    pub(crate) fn node(&mut self, id: i32) -> &mut Node {
        &mut self.nodes[index(id)]
    }

    /// In the order of [`IDS`].
    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The same, for a caller that treats them all alike.
    pub(crate) fn into_nodes(self) -> Vec<Node> {
        self.nodes
    }

    /// Where clients reach each node.
    pub(crate) fn addresses(&self) -> Vec<&str> {
        self.nodes.iter().map(Node::address).collect()
    }

    /// Fails if a node has ended by itself.
    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        self.each(|node| if node.is_launched() { node.ensure_running() } else { Ok(()) })
    }

    /// The id of the node that leads the metadata quorum, once one does.
    pub(crate) fn quorum_leader(&self) -> Result<i32> {
        let mut complaint = String::new();
        let mut addresses = self.addresses().into_iter().cycle();
        process::poll(PATIENCE, "the quorum to have a leader", || {
            let answer = quorum::leader(addresses.next().expect("it is a cycle"));
            Ok(answer.inspect_err(|error| complaint = format!("{error:#}")).ok())
        })
        .context(complaint)
    }

    /// Spares the data and the logs, for whoever looks into a failure.
    pub(crate) fn keep_evidence(&mut self) {
        self.nodes.iter_mut().for_each(Node::keep_evidence);
    }

    fn each(&mut self, mut act: impl FnMut(&mut Node) -> Result<()>) -> Result<()> {
        IDS.into_iter().try_for_each(|id| act(self.node(id)).with_context(|| format!("node {id}")))
    }
}

/// Where a node comes in [`IDS`].
pub(crate) fn index(id: i32) -> usize {
    IDS.iter().position(|&known| known == id).expect("it is a node's id")
}
