//! The part of a broker that holds records: its directories, its replicas and their tasks.

use std::sync::Arc;

use klamm_log::StorageError;
use klamm_metadata::settings::BrokerSettings;
use klamm_replication::FetchLimits;
use tokio::sync::watch;

use super::StartError;
use super::directories::{Claims, data_dir_config};
use crate::api::{self, ApiTable};
use crate::cluster::{Controller, Images, Subscriber};
use crate::replicas::upkeep;
use crate::replicas::{Reconciler, Replicas};
use crate::resources::Resources;
use crate::storage::Storage;

pub(super) struct DataPlane {
    pub(super) replicas: Replicas,
    settings: Arc<BrokerSettings>,
    fetch_limits: FetchLimits,
    storage: Storage,
}

impl DataPlane {
    /// Recovers the logs. The subscriber makes replicas of them, as images arrive.
    pub(super) fn open(
        settings: &Arc<BrokerSettings>,
        claims: &Claims,
        resources: &Resources,
        offline: &watch::Sender<usize>,
    ) -> Result<(DataPlane, impl Subscriber + use<>), StartError> {
        let config = |path: &_| data_dir_config(path, settings, resources);
        let (storage, recovered) =
            Storage::open(claims.data(), |claim| config(claim.path()), offline)?;
        let (reconciler, replicas) =
            Reconciler::new(settings.clone(), storage.directories.clone(), recovered);
        let fetch_limits = FetchLimits {
            sessions: settings.max_incremental_fetch_session_cache_slots,
            response_bytes: settings.fetch_max_bytes,
            open_files: resources.reply_files,
        };
        Ok((DataPlane { replicas, settings: settings.clone(), fetch_limits, storage }, reconciler))
    }

    /// Adds the APIs and starts the tasks, which end when the result is dropped. The subscriber has
    /// adopted its first image.
    pub(super) fn serve(
        &self,
        apis: &mut ApiTable,
        _images: &Images,
        _controller: &Controller,
    ) -> Box<dyn Send> {
        api::data::register(apis, &self.replicas, &self.storage.directories, self.fetch_limits);
        Box::new(upkeep::start(self.replicas.clone(), &self.settings))
    }

    /// Syncs everything. Nothing may touch a log any more.
    pub(super) fn close(self) -> Result<(), StorageError> {
        self.storage.close()
    }
}
