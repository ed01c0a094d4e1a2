//! The broker settings that limit how fast replicas are copied. They can be changed live.

use super::Defaults;
use super::kind::long;
use super::table::settings;

settings! {
    /// The rates in force on one broker, in bytes a second.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Throttles {}

    /// How fast a broker sends, and separately fetches, the backlog of replicas that are new, wiped
    /// or far behind. What is written meanwhile is not counted, and in-sync replicas are never
    /// slowed. -1 is no limit, and 0 pauses.
    catch_up: Option<u64> = "klamm.catch.up.bytes.per.second", long(-1), default("104857600");
    /// The most that a broker sends for the replicas in `leader.replication.throttled.replicas`
    /// that are not in sync, in bytes a second.
    leader: Option<u64> = "leader.replication.throttled.rate", long(0);
    /// The most that a broker fetches for the replicas in `follower.replication.throttled.replicas`
    /// that are not in sync, in bytes a second.
    follower: Option<u64> = "follower.replication.throttled.rate", long(0);
    /// The most that a broker copies between its own data directories, in bytes a second. Unset,
    /// `klamm.catch.up.bytes.per.second`.
    between_directories: Option<u64> = "replica.alter.log.dirs.io.max.bytes.per.second", long(0);
}

impl Throttles {
    /// What is in force under these defaults.
    pub fn resolve(defaults: Defaults<'_>) -> Throttles {
        Throttles::from_rows(|row| defaults.broker_value(row))
    }
}
