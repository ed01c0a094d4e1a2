use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use klamm_controller::{CreateTopics, NewTopic, PRODUCER_ID_BLOCK, Registration};
use klamm_metadata::{Delta, Endpoint};
use klamm_quorum::QuorumError;
use klamm_wire::{ErrorCode, Monotonic, Uuid};
use tempfile::TempDir;
use tokio::sync::oneshot;

use super::*;
use crate::api::Caller;

pub(crate) fn startup(directory: &Path, settings: &[(&str, &str)]) -> Startup {
    Startup {
        settings: Arc::new(BrokerSettings::from_pairs(settings.iter().copied()).unwrap()),
        metadata_dir: directory.into(),
        cluster_id: None,
        address: None,
        peering: Peering {
            to_brokers: Config::new(Vec::new()),
            to_controllers: Config::new(Vec::new()),
        },
    }
}

/// Node 1 with listeners INSIDE and OUTSIDE, and no replicas behind it.
pub(crate) struct Lone {
    cluster: Cluster,
    pub(crate) member: Member,
    is_disk_hung: Arc<AtomicBool>,
}

/// They hang while this is set.
struct FakeDisks(Arc<AtomicBool>);

impl Disks for FakeDisks {
    fn offline(&self) -> Vec<Uuid> {
        Vec::new()
    }

    fn stalled_for(&self, _: Monotonic) -> Duration {
        if self.0.load(Relaxed) { Duration::MAX } else { Duration::ZERO }
    }
}

impl Lone {
    async fn registered(startup: Startup) -> Result<Lone, ClusterError> {
        let cluster = Cluster::start(startup).await?;
        if let Err(error) = cluster.join().await {
            cluster.shutdown().await;
            return Err(error);
        }
        let endpoint = |listener: &str, port| Endpoint {
            listener: listener.into(),
            host: listener.to_lowercase(),
            port,
        };
        let is_disk_hung = Arc::<AtomicBool>::default();
        let application = Application {
            endpoints: vec![endpoint("INSIDE", 1), endpoint("OUTSIDE", 2)],
            directories: vec![Uuid(7)],
            clean_epoch: None,
            disks: Box::new(FakeDisks(is_disk_hung.clone())),
        };
        Ok(Lone { member: cluster.register(application).await?, cluster, is_disk_hung })
    }

    pub(crate) async fn serving(startup: Startup) -> Lone {
        let mut node = Lone::registered(startup).await.unwrap();
        let (open, _) = mpsc::unbounded_channel();
        node.member.serve(Gate(open)).await;
        node
    }

    pub(crate) fn caller(&self, listener: &str) -> Caller {
        let desk = Desk::Broker(self.member.images.clone(), self.member.controller.clone());
        let gate =
            crate::access::Gate::new(self.cluster.auditor.clone(), &self.cluster.settings, desk);
        Caller::anonymous(([127, 0, 0, 1], 5).into(), listener.into(), Arc::new(gate))
    }

    fn terms(&self) -> Terms {
        Terms::of(&self.caller("INSIDE"))
    }

    async fn shutdown(self) {
        self.member.leave().await;
        self.cluster.shutdown().await;
    }
}

/// Passes each call to the test, and returns when the test drops the sender that comes with it.
struct Gate(mpsc::UnboundedSender<(Delta, oneshot::Sender<()>)>);

impl Subscriber for Gate {
    async fn adopt(&self, _: Arc<Image>, delta: Delta) {
        let (hold, released) = oneshot::channel();
        drop(self.0.send((delta, hold)));
        released.await.unwrap_err();
    }
}

fn create(controller: &Controller, name: &str, terms: Terms) -> tokio::task::JoinHandle<ErrorCode> {
    let (controller, topic) =
        (controller.clone(), NewTopic { name: name.into(), ..NewTopic::default() });
    tokio::spawn(async move {
        let result = controller.run_each(terms, 1, CreateTopics(vec![topic])).await.remove(0);
        result.map_or_else(|refusal| refusal.code, |_| ErrorCode::NONE)
    })
}

#[tokio::test]
async fn the_subscriber_adopts_a_change_before_anyone_hears_of_it() {
    let directory = TempDir::new().unwrap();
    let first_run = Lone::serving(startup(directory.path(), &[])).await;
    assert_eq!(
        create(&first_run.member.controller, "old", first_run.terms()).await.unwrap(),
        ErrorCode::NONE
    );
    first_run.shutdown().await;

    let mut cluster = Lone::registered(startup(directory.path(), &[])).await.unwrap();
    let (gate, mut calls) = mpsc::unbounded_channel();
    let ((), first) =
        tokio::join!(cluster.member.serve(Gate(gate)), async { calls.recv().await.unwrap().0 });
    assert_eq!((first.created_topics.len(), first.changed_partitions.len()), (1, 1));

    let creating = create(&cluster.member.controller, "new", cluster.terms());
    let (delta, hold) = calls.recv().await.unwrap();
    assert_eq!(delta.created_topics.len(), 1);
    // Even "it exists already" would send a client to a partition that has no leader yet.
    let again = create(&cluster.member.controller, "new", cluster.terms().timeout_ms(50));
    assert_eq!(again.await.unwrap(), ErrorCode::REQUEST_TIMED_OUT);
    assert!(!creating.is_finished() && cluster.member.images.peek().topic_named("new").is_none());
    drop(hold);
    assert_eq!(creating.await.unwrap(), ErrorCode::NONE);
    assert!(cluster.member.images.peek().topic_named("new").is_some());
    cluster.shutdown().await;
}

#[tokio::test]
async fn validating_changes_nothing_and_a_stopped_node_refuses() {
    let directory = TempDir::new().unwrap();
    let cluster = Lone::serving(startup(directory.path(), &[])).await;
    let controller = cluster.member.controller.clone();
    let mut codes = Vec::new();
    for (name, validate_only) in [("a", true), ("a", false), ("a", true), ("b", true)] {
        codes.push(
            create(&controller, name, cluster.terms().validate_only(validate_only))
                .await
                .unwrap()
                .0,
        );
    }
    assert_eq!(codes, [0, 0, ErrorCode::TOPIC_ALREADY_EXISTS.0, 0]);
    let image = cluster.member.images.load();
    assert_eq!(image.topics().map(|topic| &*topic.name).collect::<Vec<_>>(), ["a"]);

    let terms = cluster.terms();
    cluster.shutdown().await;
    assert_eq!(create(&controller, "late", terms).await.unwrap(), ErrorCode::REQUEST_TIMED_OUT);
}

#[tokio::test]
async fn producer_ids_never_repeat_across_blocks_or_restarts() {
    let directory = TempDir::new().unwrap();
    let mut seen = BTreeSet::new();
    for _ in 0..2 {
        let cluster = Lone::serving(startup(directory.path(), &[])).await;
        let ids = ProducerIds::new(cluster.member.controller.clone());
        for _ in 0..=PRODUCER_ID_BLOCK {
            assert!(seen.insert(ids.next().await.unwrap()));
        }
        cluster.shutdown().await;
    }
}

#[tokio::test]
async fn data_and_metadata_must_belong_to_the_same_cluster() {
    let directory = TempDir::new().unwrap();
    let with = |stored: Option<&str>, settings| Startup {
        cluster_id: stored.map(Into::into),
        ..startup(directory.path(), settings)
    };
    let is_lost = async || {
        matches!(
            Lone::registered(with(Some("a"), &[])).await,
            Err(ClusterError::Quorum(QuorumError::MetadataLost { .. }))
        )
    };
    assert!(is_lost().await);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    std::fs::create_dir(directory.path().join("__cluster_metadata")).unwrap();
    assert!(is_lost().await);
    Lone::serving(with(None, &[("cluster.id", "a")])).await.shutdown().await;

    let error = Lone::registered(with(Some("a"), &[("cluster.id", "b")])).await.err();
    assert!(matches!(error, Some(ClusterError::OtherCluster { .. })));
    let error = Lone::registered(with(Some("b"), &[])).await.err();
    let error = error.expect("it is refused").to_string();
    assert!(error.contains(r#""a""#) && error.contains(r#""b""#), "{error}");
    let cluster = Lone::serving(with(Some("a"), &[])).await;
    assert_eq!(cluster.member.images.peek().cluster_id(), "a");
    cluster.shutdown().await;
}

#[tokio::test]
async fn a_broker_with_a_hung_disk_steps_down_while_another_can_take_over() {
    let directory = TempDir::new().unwrap();
    let settings = [("broker.session.timeout.ms", "3600000")];
    let node = Lone::serving(startup(directory.path(), &settings)).await;
    let Member { images, controller, .. } = &node.member;
    let become_live = async |is_live| {
        let mut image = images.load();
        while image.is_live(NodeId(1)) != is_live {
            assert!(images.pass(&image).await);
            image = images.load();
        }
    };

    node.is_disk_hung.store(true, Relaxed);
    // Each of these is answered only after a heartbeat that shows it.
    for name in ["a", "b"] {
        assert_eq!(create(controller, name, node.terms()).await.unwrap(), ErrorCode::NONE);
        node.cluster.link.latest_version(true).await.unwrap();
    }
    assert!(images.peek().is_live(NodeId(1)));

    let other = Registration { id: NodeId(2), directories: vec![Uuid(8)], ..Default::default() };
    controller.run(controller.own_terms(), other).await.flatten().unwrap();
    become_live(false).await;
    node.is_disk_hung.store(false, Relaxed);
    become_live(true).await;
    node.shutdown().await;
}

#[tokio::test]
async fn a_broker_whose_id_was_taken_over_adopts_nothing_more() {
    let directory = TempDir::new().unwrap();
    let mut node = Lone::serving(startup(directory.path(), &[])).await;
    let (id, directories) = (NodeId(1), vec![Uuid(8)]);
    let usurper = Registration { id, directories, leads_quorum: true, ..Default::default() };
    node.cluster.link.decide(own_origin(id), false, &usurper).await.unwrap().0.unwrap();

    assert!(matches!(node.member.expelled().await, ClusterError::Superseded(NodeId(1))));
    let shown = node.member.images.peek().broker(id).unwrap().epoch;
    assert_eq!(shown, node.member.controller.broker_epoch());
    node.shutdown().await;
}
