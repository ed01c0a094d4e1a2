//! DescribeLogDirs. A null list of topics means all of them.
//!
//! v4: each directory's total and usable space.

use std::collections::{BTreeMap, HashSet};

use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_log_dirs::{
    DescribeLogDirsPartition, DescribeLogDirsRequest, DescribeLogDirsResponse,
    DescribeLogDirsResult, DescribeLogDirsTopic,
};

use crate::api::{Api, Caller};
use crate::blocking;
use crate::replicas::{ReplicaHandle, Replicas};
use crate::storage::{Directories, Directory};

pub(super) struct DescribeLogDirs {
    pub(super) replicas: Replicas,
    pub(super) directories: Directories,
}

impl Api for DescribeLogDirs {
    type Request = DescribeLogDirsRequest;

    async fn handle(&self, _: &Caller, _: i16, request: Self::Request) -> DescribeLogDirsResponse {
        let mut replicas = self.replicas.all();
        if let Some(topics) = &request.topics {
            let wanted: HashSet<_> = topics
                .iter()
                .flat_map(|topic| topic.partitions.iter().map(|index| (&*topic.topic, *index)))
                .collect();
            replicas.retain(|handle| {
                let log = handle.replica.log();
                wanted.contains(&(log.topic(), log.partition().index))
            });
        }
        let directories = self.directories.clone();
        let results = blocking::run(move || {
            replicas.sort_unstable_by_key(|handle| handle.replica.log().partition().index);
            directories.iter().map(|directory| describe(directory, &replicas)).collect()
        });
        DescribeLogDirsResponse { results: results.await, ..Default::default() }
    }
}

fn describe(directory: &Directory, replicas: &[ReplicaHandle]) -> DescribeLogDirsResult {
    let path = directory.data.path();
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let log_dir = path.to_string_lossy().into_owned().into();
    let blank = DescribeLogDirsResult { log_dir, ..Default::default() };
    let (None, Ok(space)) = (directory.data.failure(), directory.data.space()) else {
        return DescribeLogDirsResult { error_code: ErrorCode::KAFKA_STORAGE_ERROR, ..blank };
    };
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for handle in replicas.iter().filter(|handle| handle.directory.id == directory.id) {
        let log = handle.replica.log();
        topics.entry(log.topic()).or_default().push(DescribeLogDirsPartition {
            partition_index: log.partition().index,
            partition_size: log.size_bytes() as i64,
            ..Default::default()
        });
    }
    let topic =
        |(name, partitions): (&str, _)| DescribeLogDirsTopic { name: name.into(), partitions };
    DescribeLogDirsResult {
        topics: topics.into_iter().map(topic).collect(),
        total_bytes: space.total_bytes as i64,
        usable_bytes: space.free_bytes as i64,
        ..blank
    }
}
