//! Failures as Kafka's tools print them on standard output, where scripts look for their names.

use std::fmt;

use klamm_client::{Error, Refusal};
use klamm_wire::{ErrorCode, Str};

use crate::output::note;

/// What Java's client throws for the codes that these tools meet, and says if the broker does not.
const EXCEPTIONS: [(ErrorCode, &str, &str); 13] = [
    (
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        "UnknownTopicOrPartition",
        "This server does not host this topic-partition.",
    ),
    (ErrorCode::REQUEST_TIMED_OUT, "Timeout", "The request timed out."),
    (
        ErrorCode::COORDINATOR_NOT_AVAILABLE,
        "CoordinatorNotAvailable",
        "The coordinator is not available.",
    ),
    (
        ErrorCode::INVALID_TOPIC_EXCEPTION,
        "InvalidTopic",
        "The request attempted to perform an operation on an invalid topic.",
    ),
    (ErrorCode::INVALID_GROUP_ID, "InvalidGroupId", "The group id is invalid."),
    (ErrorCode::TOPIC_AUTHORIZATION_FAILED, "TopicAuthorization", "Topic authorization failed."),
    (ErrorCode::GROUP_AUTHORIZATION_FAILED, "GroupAuthorization", "Group authorization failed."),
    (
        ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
        "ClusterAuthorization",
        "Cluster authorization failed.",
    ),
    (ErrorCode::UNSUPPORTED_VERSION, "UnsupportedVersion", "The version of API is not supported."),
    (ErrorCode::NON_EMPTY_GROUP, "GroupNotEmpty", "The group is not empty."),
    (ErrorCode::GROUP_ID_NOT_FOUND, "GroupIdNotFound", "The group id does not exist."),
    (ErrorCode::TOPIC_DELETION_DISABLED, "TopicDeletionDisabled", "Topic deletion is disabled."),
    (
        ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC,
        "GroupSubscribedToTopic",
        "Deleting offsets of a topic is forbidden while the consumer group is actively subscribed \
         to it.",
    ),
];

/// A Java exception. It displays as its message, and [`Exception::in_full`] adds its class.
#[derive(Clone, Debug)]
pub(super) struct Exception {
    class: String,
    message: String,
    pub(super) code: Option<ErrorCode>,
    /// What Klamm's own commands would have said, where that says more.
    detail: Option<String>,
}

impl Exception {
    pub(super) fn new(class: &str, message: impl Into<String>) -> Exception {
        Exception { class: class.into(), message: message.into(), code: None, detail: None }
    }

    /// One whose class no tool prints.
    pub(super) fn plain(message: impl Into<String>) -> Exception {
        Exception::new("java.lang.RuntimeException", message)
    }

    /// What the admin client's `call` throws when it fails with `error`.
    pub(super) fn of(call: &str, error: impl Into<anyhow::Error>) -> Exception {
        let error = error.into();
        let detail = super::explain(&error);
        match error.chain().find_map(|cause| cause.downcast_ref::<Error>()) {
            Some(Error::Refused(refusal)) => Exception::refused(refusal),
            Some(Error::NoSuchTopic(_)) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.into(),
            Some(Error::NoSuchGroup(_)) => ErrorCode::GROUP_ID_NOT_FOUND.into(),
            Some(cause) if cause.is_retriable() => Exception::timeout(call).with_detail(detail),
            _ => Exception::new("org.apache.kafka.common.KafkaException", detail),
        }
    }

    /// What `call` throws when it reaches no broker.
    pub(super) fn timeout(call: &str) -> Exception {
        let message = format!("Timed out waiting for a node assignment. Call: {call}");
        Exception::refused(&Refusal { code: ErrorCode::REQUEST_TIMED_OUT, message: Some(message) })
    }

    fn refused(refusal: &Refusal) -> Exception {
        let known = EXCEPTIONS.iter().find(|(code, ..)| *code == refusal.code);
        let message = refusal.message.clone().or(known.map(|(.., message)| message.to_string()));
        let name = known.map_or("Api", |(_, name, _)| name);
        Exception {
            class: format!("org.apache.kafka.common.errors.{name}Exception"),
            message: message.unwrap_or_else(|| refusal.to_string()),
            code: Some(refusal.code),
            detail: None,
        }
    }

    pub(super) fn with_detail(self, detail: impl Into<String>) -> Exception {
        Exception { detail: Some(detail.into()), ..self }
    }

    /// Prints the detail, if there is any, on standard error.
    pub(super) fn add_detail(&self) {
        if let Some(detail) = &self.detail {
            note!("error: {detail}");
        }
    }

    /// As `toString` has it.
    pub(super) fn in_full(&self) -> String {
        format!("{}: {}", self.class, self.message)
    }

    /// What waiting on a future that failed with this throws.
    pub(super) fn awaited(self) -> Exception {
        let class = "java.util.concurrent.ExecutionException".into();
        Exception { class, message: self.in_full(), ..self }
    }

    /// What rethrowing this as an unchecked exception throws.
    pub(super) fn rethrown(self) -> Exception {
        Exception { class: "java.lang.RuntimeException".into(), message: self.in_full(), ..self }
    }
}

impl From<ErrorCode> for Exception {
    fn from(code: ErrorCode) -> Exception {
        Exception::refused(&Refusal { code, message: None })
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Exception {}

/// Reads the outcome of a request, and keeps the broker's words.
pub(super) fn check(code: ErrorCode, message: Option<&Str>) -> Result<(), Error> {
    let message = message.filter(|message| !message.is_empty()).map(Str::to_string);
    code.into_result().map_err(|code| Refusal { code, message }.into())
}

/// The same for a request about `topic`, which is not to be repeated if the topic is missing.
pub(super) fn check_topic(
    topic: &str,
    code: ErrorCode,
    message: Option<&Str>,
) -> Result<(), Error> {
    match code {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => Err(Error::NoSuchTopic(topic.into())),
        _ => check(code, message),
    }
}
