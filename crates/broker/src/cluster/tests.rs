use std::path::Path;

use klamm_controller::{NewTopic, PRODUCER_ID_BLOCK};
use klamm_metadata::Image;
use klamm_wire::ErrorCode;
use tempfile::TempDir;
use tokio::sync::{mpsc, oneshot};

use super::*;
use crate::api::Caller;

/// Node 1 with listeners INSIDE and OUTSIDE.
pub(crate) fn startup(directory: &Path, settings: &[(&str, &str)]) -> Startup {
    let endpoint = |listener: &str, port| Endpoint {
        listener: listener.into(),
        host: listener.to_lowercase(),
        port,
    };
    Startup {
        settings: Arc::new(BrokerSettings::from_pairs(settings.iter().copied()).unwrap()),
        metadata_dir: directory.into(),
        directories: vec![Uuid(7)],
        cluster_id: None,
        endpoints: vec![endpoint("INSIDE", 1), endpoint("OUTSIDE", 2)],
    }
}

/// A cluster with no replicas behind it.
pub(crate) async fn serving(startup: Startup) -> Cluster {
    let mut cluster = start(startup).await.unwrap();
    let (open, _) = mpsc::unbounded_channel();
    cluster.serve(Gate(open)).await;
    cluster
}

pub(crate) fn caller(listener: &str) -> Caller {
    Caller::anonymous(([127, 0, 0, 1], 5).into(), listener.into())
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
        let result = controller.create_topics(terms, vec![topic]).await.remove(0);
        result.map_or_else(|refusal| refusal.code, |_| ErrorCode::NONE)
    })
}

fn terms() -> Terms {
    Terms::of(&caller("INSIDE"))
}

#[tokio::test]
async fn the_subscriber_adopts_a_change_before_anyone_hears_of_it() {
    let directory = TempDir::new().unwrap();
    let first_run = serving(startup(directory.path(), &[])).await;
    assert_eq!(create(&first_run.controller, "old", terms()).await.unwrap(), ErrorCode::NONE);
    first_run.shutdown().await;

    let mut cluster = start(startup(directory.path(), &[])).await.unwrap();
    let (gate, mut calls) = mpsc::unbounded_channel();
    let ((), first) =
        tokio::join!(cluster.serve(Gate(gate)), async { calls.recv().await.unwrap().0 });
    assert_eq!((first.created_topics.len(), first.changed_partitions.len()), (1, 1));

    let creating = create(&cluster.controller, "new", terms());
    let (delta, hold) = calls.recv().await.unwrap();
    assert_eq!(delta.created_topics.len(), 1);
    // Even "it exists already" would send a client to a partition that has no leader yet.
    let again = create(&cluster.controller, "new", terms().timeout_ms(50));
    assert_eq!(again.await.unwrap(), ErrorCode::REQUEST_TIMED_OUT);
    assert!(!creating.is_finished() && cluster.images.peek().topic_named("new").is_none());
    drop(hold);
    assert_eq!(creating.await.unwrap(), ErrorCode::NONE);
    assert!(cluster.images.peek().topic_named("new").is_some());
    cluster.shutdown().await;
}

#[tokio::test]
async fn waiting_requests_are_decided_in_order_and_share_an_entry() {
    let directory = TempDir::new().unwrap();
    let cluster = serving(startup(directory.path(), &[])).await;
    let before = cluster.images.peek().version();
    // This runtime has one thread, so all of these are queued before the proposer runs.
    let requests = [("a", true), ("a", false), ("a", false), ("b", false), ("c", true)].map(
        |(name, validate_only)| {
            create(&cluster.controller, name, terms().validate_only(validate_only))
        },
    );
    let mut codes = Vec::new();
    for request in requests {
        codes.push(request.await.unwrap().0);
    }
    assert_eq!(codes, [0, 0, ErrorCode::TOPIC_ALREADY_EXISTS.0, 0, 0]);
    let image = cluster.images.load();
    assert_eq!(image.topics().map(|topic| &*topic.name).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(image.version().0, before.0 + 1);

    let controller = cluster.controller.clone();
    cluster.shutdown().await;
    assert_eq!(create(&controller, "late", terms()).await.unwrap(), ErrorCode::REQUEST_TIMED_OUT);
}

#[tokio::test]
async fn producer_ids_never_repeat_across_blocks_or_restarts() {
    let directory = TempDir::new().unwrap();
    let mut seen = BTreeSet::new();
    for _ in 0..2 {
        let cluster = serving(startup(directory.path(), &[])).await;
        let ids = ProducerIds::new(cluster.controller.clone());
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
        matches!(start(with(Some("a"), &[])).await, Err(ClusterError::MetadataLost { .. }))
    };
    assert!(is_lost().await);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    std::fs::create_dir(directory.path().join("__cluster_metadata")).unwrap();
    assert!(is_lost().await);
    serving(with(None, &[("cluster.id", "a")])).await.shutdown().await;

    let error = start(with(Some("a"), &[("cluster.id", "b")])).await.err();
    assert!(matches!(error, Some(ClusterError::OtherCluster { .. })));
    let error = start(with(Some("b"), &[])).await.err();
    assert!(
        matches!(error, Some(ClusterError::Refused(refusal)) if refusal.code == ErrorCode::INCONSISTENT_CLUSTER_ID)
    );
    let cluster = serving(with(Some("a"), &[])).await;
    assert_eq!(cluster.images.peek().cluster_id(), "a");
    cluster.shutdown().await;
}
