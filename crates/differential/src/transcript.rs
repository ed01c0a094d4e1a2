//! What passed between a player and one broker.

use std::time::SystemTime;

use klamm_wire::ApiKey;

use crate::value::Value;

/// A request and its answer.
pub(crate) struct Exchange {
    pub(crate) key: ApiKey,
    pub(crate) api: &'static str,
    /// Who asked, unless it was the player.
    pub(crate) user: Option<&'static str>,
    pub(crate) version: i16,
    pub(crate) request: Value,
    pub(crate) answer: Value,
}

/// The kinds of id that a broker makes up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Invented {
    Cluster,
    Directory,
    Member,
    /// The id of a member of a classic group, whose first part clients rely on.
    NameAndUuid,
    Producer,
    Session,
    Topic,
}

#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) exchanges: Vec<Exchange>,
    /// The broker's ids in the order that the player learned them, which is how they are compared.
    pub(crate) ids: Vec<(Invented, String)>,
    /// What starts the names of this play's topics, groups and transactional ids.
    pub(crate) prefix: String,
    pub(crate) port: i64,
    /// A time between these two was read from the broker's clock: the player stamps none such.
    pub(crate) start_ms: i64,
    pub(crate) end_ms: i64,
    /// Why the play stopped early.
    pub(crate) failure: Option<String>,
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().expect("the clock is past 1970").as_millis() as i64
}
