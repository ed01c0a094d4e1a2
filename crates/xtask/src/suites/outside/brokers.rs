//! The brokers that the clients' tests expect to find.

use anyhow::{Result, bail};

use crate::cluster::{Cluster, IDS};
use crate::kafka::Program;
use crate::node::{Broker, Node};

/// kafka-go's tests have this written in.
const FIXED_ADDRESS: &str = "localhost:9092";

/// Kafka's default, which Klamm has only with a settings file. Some tests count on their members
/// joining in one generation.
const INITIAL_DELAY: &str = "group.initial.rebalance.delay.ms=3000";

const THREE_NODES: &[&str] = &[
    INITIAL_DELAY,
    "num.partitions=4",
    "default.replication.factor=3",
    "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
];

const ONE_NODE: &[&str] = &[INITIAL_DELAY, "message.max.bytes=200000000"];

/// What a test is run against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Setup {
    /// Three nodes, each in a rack of its own.
    Three,
    ThreeWithoutAutoCreation,
    /// One node, at [`FIXED_ADDRESS`].
    One,
}

impl Setup {
    pub(super) const ALL: [Self; 3] = [Self::Three, Self::ThreeWithoutAutoCreation, Self::One];
}

/// Running nodes, which began empty.
pub(super) struct Brokers(Vec<Node>);

impl Brokers {
    /// Fails if another program has the fixed address, so that no test reaches that program.
    pub(super) fn start(broker: &Broker, setup: Setup) -> Result<Self> {
        let brokers = match setup {
            Setup::Three => Self::three(broker, "auto.create.topics.enable=true")?,
            Setup::ThreeWithoutAutoCreation => {
                Self::three(broker, "auto.create.topics.enable=false")?
            }
            Setup::One => {
                let mut node = Node::at(broker, FIXED_ADDRESS.into(), ONE_NODE)?;
                node.obey_acls();
                node.start().map(|()| Self(vec![node]))?
            }
        };
        if matches!(broker, Broker::Kafka) {
            // Kafka has no group coordinator until some time after it is first asked for one, and
            // not every test waits for that.
            let mut ask = Program::ConsumerGroups.command()?;
            ask.args(["--describe", "--group", "none", "--timeout", "120000"]);
            ask.args(["--bootstrap-server", &brokers.bootstrap()]).output()?;
        }
        Ok(brokers)
    }

    fn three(broker: &Broker, setting: &str) -> Result<Self> {
        let mut cluster = Cluster::new(broker, &[THREE_NODES, &[setting]].concat(), 1)?;
        for id in IDS {
            cluster.node(id).set(format!("broker.rack=RACK{id}"));
            cluster.node(id).obey_acls();
        }
        cluster.start().map(|()| Self(cluster.into_nodes()))
    }

    pub(super) fn bootstrap(&self) -> String {
        Vec::from_iter(self.0.iter().map(Node::address)).join(",")
    }

    /// A panic in a request only closes its connection, which a client's retry would hide.
    pub(super) fn ensure_unharmed(&mut self) -> Result<()> {
        for node in &mut self.0 {
            node.ensure_running()?;
            if let Some(line) = node.find_in_logs("panicked")? {
                bail!("{} logged: {line}", node.address());
            }
        }
        Ok(())
    }

    pub(super) fn keep_evidence(&mut self) {
        self.0.iter_mut().for_each(Node::keep_evidence);
    }
}
