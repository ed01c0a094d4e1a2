//! Rights on topics, which a request may name by id.

use klamm_controller::Refusal;
use klamm_metadata::{Action, AuditOutcome, Resource};
use klamm_wire::{ErrorCode, TopicId, Uuid};

use crate::api::Caller;
use crate::replicas::TopicRef;

impl<'a> TopicRef<'a> {
    /// The topic of a message that has a field for each, of which its version fills one.
    pub(crate) fn either(is_by_id: bool, name: &'a str, id: Uuid) -> TopicRef<'a> {
        if is_by_id { TopicRef::Id(TopicId(id)) } else { TopicRef::Name(name) }
    }
}

impl Caller {
    /// As [`Caller::may`], with the code for each of the topic's partitions.
    pub(crate) fn check_topic(&self, action: Action, topic: TopicRef<'_>) -> Result<(), ErrorCode> {
        self.judge_topic(topic, |resource| self.may(action, resource))
    }

    /// As [`Caller::could`].
    pub(crate) fn could_on_topic(&self, action: Action, topic: TopicRef<'_>) -> bool {
        self.judge_topic(topic, |resource| self.could(action, resource)).is_ok()
    }

    /// Checks Create or Delete, which can be granted on the cluster for all topics at once.
    pub(crate) fn check_topic_or_cluster(&self, action: Action, name: &str) -> Result<(), Refusal> {
        let topic = Resource::topic(name);
        if self.passes(action, |authorizer, image, asker| {
            authorizer.decide_with_cluster(image, asker, action, topic).allows()
        }) {
            return Ok(());
        }
        self.note(AuditOutcome::Denied, action, topic, "");
        Err(self.refusal(action, topic))
    }

    /// Audits that it tried `action` on the internal topic `name`, which no right allows.
    pub(crate) fn note_tampering(&self, action: &str, name: &str) {
        self.note(AuditOutcome::Refused, action, Resource::topic(name), "the topic is internal");
    }

    /// Takes from `topics` those that `check` refuses, and gives each with its code.
    pub(crate) fn set_aside<T>(
        &self,
        topics: &mut Vec<T>,
        check: impl Fn(&T) -> Result<(), ErrorCode>,
    ) -> Vec<(T, ErrorCode)> {
        let mut refused = Vec::new();
        if self.gate.authorizer.is_some() {
            for topic in std::mem::take(topics) {
                match check(&topic) {
                    Ok(()) => topics.push(topic),
                    Err(code) => refused.push((topic, code)),
                }
            }
        }
        refused
    }

    fn judge_topic(
        &self,
        topic: TopicRef<'_>,
        allows: impl FnOnce(Resource<'_>) -> bool,
    ) -> Result<(), ErrorCode> {
        let is_allowed = match topic {
            _ if self.gate.authorizer.is_none() => true,
            TopicRef::Name(name) => allows(Resource::topic(name)),
            // The replicas and coordinators hear of a new topic first, so an id that is unknown here
            // must not be passed on to them.
            TopicRef::Id(id) => self.gate.with_image(|image| {
                let topic = image.topic(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
                Ok::<_, ErrorCode>(allows(Resource::topic(&topic.name)))
            })?,
        };
        is_allowed.then_some(()).ok_or(ErrorCode::TOPIC_AUTHORIZATION_FAILED)
    }
}
