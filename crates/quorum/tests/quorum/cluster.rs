//! Members in one process, on a network that can be cut.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_metadata::Record;
use klamm_quorum::{Leader, Options, ProposeError, Quorum, QuorumError, Reply, Transport};
use klamm_wire::NodeId;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::{entry, setting, value};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Hosts are numbered, and a node runs on the host of its id unless a test says otherwise.
pub(crate) fn address(host: i32) -> String {
    format!("host-{host}")
}

#[derive(Default)]
struct Network {
    running: BTreeMap<i32, Arc<Quorum>>,
    /// The hosts whose node has no controller listener.
    unlistening: BTreeSet<i32>,
    /// The names that resolve. A host has one from when it first starts.
    names: BTreeMap<String, i32>,
    /// Bytes from the first host to the second vanish.
    cuts: BTreeSet<(i32, i32)>,
    /// The hosts that can call out but cannot be called.
    firewalled: BTreeSet<i32>,
    /// How long each kilobyte takes.
    delay: Duration,
}

/// One host's connection to the network.
struct Port(i32, Arc<Mutex<Network>>);

async fn carry(network: &Mutex<Network>, from: i32, to: i32, bytes: usize) {
    let delay = network.lock().delay * (bytes / 1024) as u32;
    if !delay.is_zero() {
        sleep(delay).await;
    }
    if network.lock().cuts.contains(&(from, to)) {
        pending().await
    }
}

impl Transport for Port {
    fn call(&self, address: &str, request: Bytes) -> Reply {
        let (from, network) = (self.0, self.1.clone());
        let to = network.lock().names.get(address).copied();
        Box::pin(async move {
            let to = to.ok_or_else(|| io::Error::other("no such host"))?;
            carry(&network, from, to, request.len()).await;
            if network.lock().firewalled.contains(&to) {
                return pending().await;
            }
            let peer = network.lock().running.get(&to).cloned();
            let peer = peer.filter(|_| !network.lock().unlistening.contains(&to));
            let peer = peer.ok_or(ErrorKind::ConnectionRefused)?;
            // As over a socket, the peer goes on with an abandoned call until it stops.
            let handled = peer.runtime().spawn(async move { peer.handle(request).await }).await;
            let response = handled.map_err(|_| ErrorKind::ConnectionReset)?;
            let response = response.map_err(io::Error::other)?;
            carry(&network, to, from, response.len()).await;
            Ok(response)
        })
    }
}

pub(crate) struct Cluster {
    root: TempDir,
    network: Arc<Mutex<Network>>,
    pub(crate) seeds: Vec<(Option<NodeId>, String)>,
}

pub(crate) fn voters(ids: &[i32]) -> Vec<(Option<NodeId>, String)> {
    ids.iter().map(|&id| (Some(NodeId(id)), address(id))).collect()
}

pub(crate) fn bootstrap_servers(hosts: &[i32]) -> Vec<(Option<NodeId>, String)> {
    hosts.iter().map(|&host| (None, address(host))).collect()
}

/// Polls until `check` gives something.
pub(crate) async fn until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(10)).await;
    }
}

pub(crate) async fn patiently<T>(future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.expect("gave up waiting")
}

/// Long enough for any timeout of an election to run out, and so for a mistake to show.
pub(crate) async fn linger() {
    sleep(Duration::from_secs(3)).await;
}

impl Cluster {
    pub(crate) fn new(seeds: Vec<(Option<NodeId>, String)>) -> Cluster {
        Cluster { root: TempDir::new().unwrap(), network: Arc::default(), seeds }
    }

    /// Voters 1, 2 and 3, with the id "ours" and the setting "first".
    pub(crate) async fn of_three() -> Cluster {
        let cluster = Cluster::new(voters(&[1, 2, 3]));
        cluster.start_all(&[1, 2, 3]).await;
        cluster.name(&[1, 2, 3], "ours").await;
        cluster.agree_on("first").await;
        cluster
    }

    pub(crate) fn directory(&self, host: i32) -> PathBuf {
        self.root.path().join(host.to_string())
    }

    pub(crate) fn log(&self, host: i32) -> Vec<u8> {
        std::fs::read(self.directory(host).join("log")).unwrap()
    }

    /// For a node that is both controller and broker.
    pub(crate) fn options(&self, host: i32) -> Options {
        Options {
            directory: self.directory(host),
            node: NodeId(host),
            is_controller: true,
            is_broker: true,
            address: Some(address(host)),
            seeds: self.seeds.clone(),
            cluster_id: None,
            holds_data: false,
            transport: Arc::new(Port(host, self.network.clone())),
        }
    }

    pub(crate) fn broker(&self, host: i32) -> Options {
        Options { is_controller: false, address: None, ..self.options(host) }
    }

    pub(crate) fn lone(&self, host: i32) -> Options {
        Options { address: None, seeds: Vec::new(), ..self.options(host) }
    }

    pub(crate) async fn start_with(&self, host: i32, options: Options) -> Arc<Quorum> {
        let name = options.address.clone();
        let quorum = Arc::new(Quorum::start(options).await.unwrap());
        let mut network = self.network.lock();
        _ = match name {
            Some(_) => network.unlistening.remove(&host),
            None => network.unlistening.insert(host),
        };
        network.names.extend(name.map(|name| (name, host)));
        assert!(network.running.insert(host, quorum.clone()).is_none());
        quorum
    }

    pub(crate) async fn start(&self, host: i32) -> Arc<Quorum> {
        self.start_with(host, self.options(host)).await
    }

    pub(crate) async fn start_all(&self, hosts: &[i32]) {
        for &host in hosts {
            self.start(host).await;
        }
    }

    /// Stops a node without a word to the others.
    pub(crate) async fn kill(&self, host: i32) {
        let quorum = self.network.lock().running.remove(&host).unwrap();
        quorum.shutdown().await;
    }

    pub(crate) async fn wipe(&self, host: i32) {
        self.kill(host).await;
        std::fs::remove_dir_all(self.directory(host)).unwrap();
    }

    /// Waits for a node to give up, and stops it.
    pub(crate) async fn failure(&self, host: i32) -> QuorumError {
        let Ok(error) = timeout(PATIENCE, self.node(host).failed()).await else {
            let seen: Vec<_> = self.hosts().into_iter().map(|it| self.seen_leader(it)).collect();
            panic!("host {host} carries on; hosts {:?} follow {seen:?}", self.hosts());
        };
        self.kill(host).await;
        error
    }

    /// Stops every node, and checks that none had given up.
    pub(crate) async fn finish(self) {
        for host in self.hosts() {
            let failed = timeout(Duration::ZERO, self.node(host).failed()).await;
            assert!(failed.is_err(), "node {host} gave up: {failed:?}");
            self.kill(host).await;
        }
    }

    pub(crate) fn node(&self, host: i32) -> Arc<Quorum> {
        self.network.lock().running[&host].clone()
    }

    pub(crate) fn hosts(&self) -> Vec<i32> {
        self.network.lock().running.keys().copied().collect()
    }

    pub(crate) fn hosts_but(&self, host: i32) -> Vec<i32> {
        self.hosts().into_iter().filter(|&other| other != host).collect()
    }

    pub(crate) fn alias(&self, name: &str, host: i32) {
        self.network.lock().names.insert(name.into(), host);
    }

    pub(crate) fn cut(&self, from: i32, to: i32) {
        self.network.lock().cuts.insert((from, to));
    }

    pub(crate) fn isolate(&self, host: i32) {
        for other in self.hosts_but(host) {
            self.cut(host, other);
            self.cut(other, host);
        }
    }

    pub(crate) fn firewall(&self, host: i32) {
        self.network.lock().firewalled.insert(host);
    }

    pub(crate) fn heal(&self) {
        self.network.lock().firewalled.clear();
        self.network.lock().cuts.clear();
    }

    pub(crate) fn delay_each_kilobyte(&self, delay: Duration) {
        self.network.lock().delay = delay;
    }

    pub(crate) fn seen_leader(&self, host: i32) -> Option<Leader> {
        self.node(host).leader().borrow().clone()
    }

    /// Waits until `hosts` all know one of them as the active leader, and returns it and its term.
    pub(crate) async fn leader_of(&self, hosts: &[i32]) -> (i32, u64) {
        until("a leader", || {
            let seen = hosts.iter().map(|&host| Some((host, self.seen_leader(host)?)));
            let seen: Vec<_> = seen.collect::<Option<_>>()?;
            let (host, leader) = seen.iter().find(|(_, leader)| leader.is_self)?;
            let agrees = |it: &Leader| (it.node, it.term) == (leader.node, leader.term);
            seen.iter().all(|(_, other)| agrees(other)).then_some((*host, leader.term))
        })
        .await
    }

    pub(crate) async fn leader(&self) -> (i32, u64) {
        self.leader_of(&self.hosts()).await
    }

    async fn commit(&self, hosts: &[i32], record: Record) {
        patiently(async {
            loop {
                let leader = self.node(self.leader_of(hosts).await.0);
                match leader.propose(&entry(&leader.image(), record.clone())).await {
                    Ok(()) => return,
                    Err(ProposeError::NotLeader | ProposeError::Stale) => {}
                    Err(error) => panic!("{error}"),
                }
            }
        })
        .await
    }

    pub(crate) async fn name(&self, hosts: &[i32], id: &str) {
        self.commit(hosts, Record::ClusterId(id.into())).await;
    }

    /// Commits a setting through the leader of `hosts`, and waits until they all have it.
    pub(crate) async fn set(&self, hosts: &[i32], text: &str) {
        self.commit(hosts, setting(text)).await;
        self.reach(hosts, text).await;
    }

    pub(crate) async fn agree_on(&self, text: &str) {
        self.set(&self.hosts(), text).await;
    }

    pub(crate) async fn reach(&self, hosts: &[i32], text: &str) {
        let has_it = |&host: &i32| value(&self.node(host).image()) == text;
        until("the setting to spread", || hosts.iter().all(has_it).then_some(())).await;
    }

    /// Waits until the nodes on `hosts` are the voters, with the logs that they have now.
    pub(crate) async fn voters_become(&self, hosts: &[i32]) {
        let wanted: Vec<_> = hosts.iter().map(|&host| self.node(host).member()).collect();
        let wanted: Vec<_> = wanted.iter().map(|it| (it.node, it.directory)).collect();
        let is_settled = |&host: &i32| {
            self.node(host)
                .describe()
                .voters
                .iter()
                .map(|it| (it.node, it.directory))
                .eq(wanted.clone())
        };
        until("the voters to change", || hosts.iter().all(is_settled).then_some(())).await;
    }
}
