//! Starts a node's parts in order, wires them together, and stops them.

use std::sync::Arc;
use std::time::Duration;

use klamm_log::StorageError;
use klamm_metadata::settings::{BrokerSettings, Listener};
use klamm_metadata::{Delta, Endpoint, Image};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::StartError;
use super::data_plane::DataPlane;
use super::directories::Claims;
use crate::api::{self, ApiTable};
use crate::cluster::{self, Cluster, Startup, Subscriber};
use crate::groups::{self, Groups};
use crate::net::{Admission, BoundListener, Budget, Limits, Service, SocketOptions};
use crate::resources::Resources;

pub(super) struct Running {
    pub(super) endpoints: Vec<Endpoint>,
    listeners: JoinSet<()>,
    upkeep: Box<dyn Send>,
    groups: Groups,
    cluster: Cluster,
    directories: OpenDirectories,
}

/// What is left of a node once it has stopped serving.
pub(super) struct OpenDirectories {
    data: DataPlane,
    claims: Claims,
}

impl Running {
    pub(super) async fn start(
        settings: Arc<BrokerSettings>,
        offline: &watch::Sender<usize>,
    ) -> Result<Running, StartError> {
        let resources = Resources::of_this_process(
            settings.queued_max_request_bytes.map(|bytes| bytes as usize),
        );
        let bound = settings.listeners.iter().map(|listener| bind(listener, &settings));
        let (sockets, endpoints): (Vec<_>, Vec<_>) = bound.collect::<Result<_, _>>()?;

        // The metadata comes before the logs, so that another cluster's are refused untouched.
        let claims = Claims::acquire(&settings)?;
        let mut cluster = cluster::start(Startup {
            settings: settings.clone(),
            metadata_dir: claims.metadata_dir.clone(),
            directories: claims.directory_ids(),
            cluster_id: claims.cluster_id(),
            endpoints: endpoints.clone(),
        })
        .await?;
        let image = cluster.images.load();
        let opened = claims
            .bind_cluster(image.cluster_id())
            .and_then(|()| DataPlane::open(&settings, &claims, &resources, offline));
        let (data, reconciler) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                cluster.shutdown().await;
                return Err(error);
            }
        };

        let groups =
            groups::start(settings.clone(), cluster.controller.clone(), data.replicas.clone());
        cluster.serve(InOrder(reconciler, groups.clone())).await;

        let mut apis = ApiTable::default();
        let upkeep = data.serve(&mut apis, &cluster.images, &cluster.controller);
        api::admin::register(&mut apis, &cluster.images, &cluster.controller);
        api::cluster::register(&mut apis, &settings, &cluster.images, &cluster.controller);
        api::configs::register(&mut apis, &settings, &cluster.images, &cluster.controller);
        api::groups::register(&mut apis, &groups);
        api::api_versions::register_last(&mut apis, image.cluster_id(), settings.node_id);

        let service = Arc::new(service(apis, &settings, &resources));
        let listeners = sockets.into_iter().map(|socket| socket.serve(service.clone())).collect();
        let directories = OpenDirectories { data, claims };
        Ok(Running { endpoints, listeners, upkeep, groups, cluster, directories })
    }

    pub(super) async fn stop_serving(self) -> OpenDirectories {
        drop((self.listeners, self.upkeep));
        self.groups.shutdown();
        self.cluster.shutdown().await;
        self.directories
    }
}

impl OpenDirectories {
    pub(super) fn close(self) -> Result<(), StorageError> {
        let closed = self.data.close(None);
        drop(self.claims);
        closed
    }
}

/// Two subscribers, of which the second relies on the first.
struct InOrder<A, B>(A, B);

impl<A: Subscriber, B: Subscriber> Subscriber for InOrder<A, B> {
    async fn adopt(&self, image: Arc<Image>, delta: Delta) {
        self.0.adopt(image.clone(), delta.clone()).await;
        self.1.adopt(image, delta).await;
    }
}

fn bind(
    listener: &Listener,
    settings: &BrokerSettings,
) -> Result<(BoundListener, Endpoint), StartError> {
    let Listener { name, bind, advertised } = listener;
    let options = SocketOptions {
        send_buffer_bytes: settings.socket_send_buffer_bytes,
        receive_buffer_bytes: settings.socket_receive_buffer_bytes,
        backlog: settings.socket_listen_backlog_size,
    };
    let failed =
        |cause| StartError::Bind { listener: name.clone(), address: bind.to_string(), cause };
    let socket = BoundListener::bind(name, &bind.host, bind.port, options).map_err(failed)?;
    let port = if advertised.port == 0 { socket.port().map_err(failed)? } else { advertised.port };
    Ok((socket, Endpoint { listener: name.clone(), host: advertised.host.clone(), port }))
}

fn service(apis: ApiTable, settings: &BrokerSettings, resources: &Resources) -> Service {
    let connections_max = settings.max_connections.min(resources.connections);
    Service {
        apis,
        budget: Budget::new(resources),
        admission: Admission::new(connections_max, settings.max_connections_per_ip),
        limits: Limits {
            frame_bytes_max: settings.socket_request_max_bytes,
            read_timeout: settings.klamm_request_read_timeout,
            idle_timeout: settings.connections_max_idle.unwrap_or(Duration::MAX),
        },
    }
}
