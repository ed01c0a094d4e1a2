//! Takes hold of a node's directories, and checks that they belong together before any is changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_controller::METADATA_TOPIC;
use klamm_log::{Claim, DataDirConfig, Disk, OsDisk, Stopwatches, WatchedDisk};
use klamm_metadata::settings::BrokerSettings;
use klamm_quorum::is_kept_in;

use super::StartError;
use crate::clock;
use crate::resources::Resources;
use crate::storage::keep_usable;
use crate::telemetry::Syncs;

/// Unless it is set, the reserve is a twentieth of the disk, within these bounds.
const RESERVE_BYTES: (u64, u64) = (16 << 20, 1 << 30);

/// The locks on the data directories, and on the metadata's if that is another.
pub(super) struct Claims {
    /// The data directories come first.
    all: Vec<Claim>,
    data_count: usize,
    pub(super) metadata_dir: PathBuf,
    /// They time every operation on these directories.
    pub(super) watches: Arc<Stopwatches>,
    pub(super) syncs: Syncs,
}

impl Claims {
    /// A data directory that has failed is left out, if there are others.
    pub(super) fn acquire(settings: &BrokerSettings) -> Result<Claims, StartError> {
        let watches = Arc::new(Stopwatches::new(clock::monotonic));
        let mut syncs = Syncs::default();
        let mut acquire = |path: &PathBuf| {
            let (watches, note_sync) = (watches.clone(), syncs.of(path));
            let disk = Arc::new(WatchedDisk { disk: OsDisk, watches, note_sync });
            Claim::acquire(disk, path, settings.node_id, fastrand::u128(..))
        };
        let mut all = keep_usable(settings.log_dirs.iter().map(&mut acquire).collect())?;
        let data_count = all.len();

        let metadata_dir = settings.metadata_log_dir.clone().unwrap_or_else(|| {
            let in_use = all.iter().find(|claim| is_kept_in(&claim.path().join(METADATA_TOPIC)));
            in_use.unwrap_or(&all[0]).path().to_owned()
        });
        if all.iter().all(|claim| claim.path() != metadata_dir) {
            all.push(acquire(&metadata_dir)?);
        }
        for (position, claim) in all.iter().enumerate() {
            all[..position].iter().try_for_each(|earlier| check_compatible(claim, earlier))?;
        }
        Ok(Claims { all, data_count, metadata_dir, watches, syncs })
    }

    pub(super) fn all(&self) -> &[Claim] {
        &self.all
    }

    pub(super) fn data(&self) -> &[Claim] {
        &self.all[..self.data_count]
    }

    /// The cluster that the directories belong to, unless they are all new.
    pub(super) fn cluster_id(&self) -> Option<String> {
        self.all.iter().find_map(Claim::cluster_id)
    }

    pub(super) fn bind_cluster(&self, cluster_id: &str) -> Result<(), StartError> {
        Ok(self.all.iter().try_for_each(|claim| claim.bind_cluster(cluster_id))?)
    }
}

fn check_compatible(claim: &Claim, earlier: &Claim) -> Result<(), StartError> {
    let (path, earlier_path) = (claim.path().to_owned(), earlier.path().to_owned());
    if claim.directory_id() == earlier.directory_id() {
        return Err(StartError::CopiedDirectory(path, earlier_path));
    }
    match claim.cluster_id().zip(earlier.cluster_id()) {
        Some((own, other)) if own != other => Err(StartError::MixedClusters(path, earlier_path)),
        _ => Ok(()),
    }
}

/// They mostly wait for the disk, so the count of cores does not matter.
const OPENING_THREADS: usize = 8;

/// The budgets of the data directory at `path`: its share of the process's, and a reserve.
pub(super) fn data_dir_config(
    path: &Path,
    settings: &BrokerSettings,
    resources: &Resources,
) -> DataDirConfig {
    let shares = settings.log_dirs.len();
    let disk_bytes = OsDisk.space(path).map_or(0, |space| space.total_bytes);
    let reserve_bytes = (disk_bytes / 20).clamp(RESERVE_BYTES.0, RESERVE_BYTES.1);
    DataDirConfig {
        open_files_max: resources.cached_files / shares,
        // What is in the tails must fit in the reserve, since it has been acknowledged.
        tail_bytes_max: ((resources.tail_bytes / shares) as u64).min(reserve_bytes / 4),
        reserve_bytes: settings.klamm_disk_reserve_bytes.unwrap_or(reserve_bytes),
        seed: fastrand::u64(..),
        mends: true,
        opening_threads: OPENING_THREADS,
        ..DataDirConfig::default()
    }
}
