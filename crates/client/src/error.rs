//! What can go wrong, in words that say what to try.

use std::fmt::{self, Write};
use std::io::ErrorKind;

use klamm_records::CorruptBatch;
use klamm_wire::{ErrorCode, NodeId, Offset, Str};

use crate::{Address, ConnectionError, TopicPartition};

/// A call failed. Text that came from a broker is escaped when this is displayed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No bootstrap address gave a connection. This is the first one's failure.
    #[error("{}", describe_bootstrap(address, cause))]
    Bootstrap {
        /// The address that was tried.
        address: Address,
        /// What happened there.
        cause: ConnectionError,
    },
    /// The address that the cluster gave for one of its brokers gave no connection.
    #[error(
        "cannot reach broker {node} at {address}, the address that it advertises: {cause}; \
         check that it is running and that its advertised.listeners works from this machine"
    )]
    Advertised {
        /// The broker.
        node: NodeId,
        /// The address that was tried.
        address: Address,
        /// What happened there.
        cause: ConnectionError,
    },
    /// The listener serves only those who log in, and the client has no login.
    #[error("the listener at {address} wants a login, by {}", mechanisms.join(" or ").escape_debug())]
    LoginRequired {
        /// The listener.
        address: Address,
        /// The SASL mechanisms that it offers.
        mechanisms: Vec<String>,
    },
    /// A request failed on an open connection. The broker may have carried it out.
    #[error("{api} request to {address} failed: {cause}")]
    Request {
        /// The request's name.
        api: &'static str,
        /// The broker.
        address: Address,
        /// What happened.
        cause: ConnectionError,
    },
    /// A broker answered with an error code.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// An address now leads to another cluster, where no offset or sequence number still holds.
    #[error("the address that led to cluster {expected:?} now leads to cluster {found:?}")]
    OtherCluster {
        /// The id of the cluster that the client first reached.
        expected: String,
        /// The id in the latest reply.
        found: String,
    },
    /// The topic does not exist.
    #[error("there is no topic {0:?}")]
    NoSuchTopic(String),
    /// The group does not exist.
    #[error("there is no group {0:?}")]
    NoSuchGroup(String),
    /// A consumer's position is before the start or past the end of a partition.
    #[error("{partition} has no offset {offset}")]
    OutOfRange {
        /// The partition.
        partition: TopicPartition,
        /// The position.
        offset: Offset,
    },
    /// A batch of records cannot be read.
    #[error("cannot read {partition} at offset {offset}: {cause}")]
    BadBatch {
        /// The partition.
        partition: TopicPartition,
        /// The position.
        offset: Offset,
        /// What is wrong with the batch.
        cause: CorruptBatch,
    },
    /// A well-formed reply lacks what was asked for.
    #[error("the broker's reply has no {0}")]
    Incomplete(&'static str),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn is_retriable(&self) -> bool {
        match self {
            Error::Bootstrap { cause, .. }
            | Error::Advertised { cause, .. }
            | Error::Request { cause, .. } => cause.is_retriable(),
            Error::Refused(refusal) => refusal.code.is_retriable(),
            Error::LoginRequired { .. }
            | Error::OtherCluster { .. }
            | Error::NoSuchTopic(_)
            | Error::NoSuchGroup(_)
            | Error::OutOfRange { .. }
            | Error::BadBatch { .. }
            | Error::Incomplete(_) => false,
        }
    }

    /// Whether the broker lacks the API, as Apache Kafka lacks Klamm's own.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Error::Request { cause: ConnectionError::Unsupported(_), .. })
    }

    /// The broker's error code, if this is a refusal.
    pub fn code(&self) -> Option<ErrorCode> {
        if let Error::Refused(refusal) = self { Some(refusal.code) } else { None }
    }
}

fn describe_bootstrap(address: &Address, cause: &ConnectionError) -> String {
    match cause {
        ConnectionError::Io(error) if error.kind() == ErrorKind::ConnectionRefused => {
            format!("nothing is listening at {address}; start a broker there, or check the address")
        }
        ConnectionError::TimedOut(_) => format!(
            "cannot connect to {address}: {cause}; check the address, any firewall, \
             and that the port is a Kafka listener"
        ),
        ConnectionError::Closed | ConnectionError::Malformed(_) => format!(
            "{address} does not answer as a Kafka broker: {cause}; \
             check the port, and whether the listener wants TLS (security.protocol=SSL)"
        ),
        ConnectionError::Io(_) => {
            format!("cannot connect to {address}: {cause}; check the address")
        }
        _ => format!("cannot connect to {address}: {cause}"),
    }
}

/// An error code from a broker, with its explanation if it gave one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The code.
    pub code: ErrorCode,
    /// The broker's own words.
    pub message: Option<String>,
}

impl Refusal {
    /// `Ok` if `code` is no error.
    pub(crate) fn check(code: ErrorCode, message: Option<&Str>) -> Result<(), Refusal> {
        let message = message.filter(|message| !message.is_empty());
        code.into_result().map_err(|code| Refusal { code, message: message.map(Str::to_string) })
    }
}

impl From<ErrorCode> for Error {
    fn from(code: ErrorCode) -> Error {
        Error::Refused(Refusal { code, message: None })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(words) = self.message.as_deref().or(explain(self.code)) else {
            return write!(f, "the broker answered {}", self.code);
        };
        for c in words.chars() {
            match c {
                '"' | '\'' | '\\' => f.write_char(c)?,
                _ => write!(f, "{}", c.escape_debug())?,
            }
        }
        write!(f, " ({})", self.code)
    }
}

impl std::error::Error for Refusal {}

/// Words for the codes that users meet and that brokers send with none.
fn explain(code: ErrorCode) -> Option<&'static str> {
    Some(match code {
        ErrorCode::CLUSTER_AUTHORIZATION_FAILED => "this user may not do that to the cluster",
        ErrorCode::COORDINATOR_NOT_AVAILABLE => {
            "the group has no coordinator; check that __consumer_offsets has enough live brokers"
        }
        ErrorCode::GROUP_AUTHORIZATION_FAILED => "this user may not do that with the group",
        ErrorCode::INCONSISTENT_GROUP_PROTOCOL => {
            "the group's members do not offer the range assignor; use another group"
        }
        ErrorCode::INVALID_SESSION_TIMEOUT => {
            "session.timeout.ms is outside the range that the broker allows"
        }
        ErrorCode::INVALID_TOPIC_EXCEPTION => {
            "the topic is internal, or its name is not 1 to 249 of a-z, A-Z, 0-9, '.', '_' and '-'"
        }
        ErrorCode::KAFKA_STORAGE_ERROR => "the broker's disk is full or has failed",
        ErrorCode::LEADER_NOT_AVAILABLE => "a partition has no leader; check for stopped brokers",
        ErrorCode::MESSAGE_TOO_LARGE => "the record is larger than the topic's max.message.bytes",
        ErrorCode::NON_EMPTY_GROUP => "the group has members; stop them first",
        ErrorCode::NOT_ENOUGH_REPLICAS | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND => {
            "fewer replicas are in sync than the topic's min.insync.replicas"
        }
        ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER => {
            "the broker no longer has records that it acknowledged earlier"
        }
        ErrorCode::TOPIC_AUTHORIZATION_FAILED => "this user may not do that with the topic",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brokers_words_cannot_drive_the_terminal() {
        let message = Some("Topic 'a\x1b[2J\n' exists.".into());
        assert_eq!(
            Refusal { code: ErrorCode::TOPIC_ALREADY_EXISTS, message }.to_string(),
            r"Topic 'a\u{1b}[2J\n' exists. (TOPIC_ALREADY_EXISTS)"
        );
    }
}
