//! What AlterConfigs and IncrementalAlterConfigs have in common.

use std::collections::{HashMap, HashSet};

use klamm_controller::{AlterConfigs, ConfigChange, ConfigResource, Refusal};
use klamm_wire::{ErrorCode, NodeId, Str};

use super::resource::{CLIENT_METRICS, Resource, TOPIC, invalid_request};
use crate::cluster::{Controller, Terms};

/// One resource of a request.
pub(super) struct Wish {
    pub(super) kind: i8,
    pub(super) name: String,
    pub(super) change: Result<ConfigChange, Refusal>,
}

/// The answer to a [`Wish`].
pub(super) struct Answer {
    pub(super) kind: i8,
    pub(super) name: Str,
    pub(super) error_code: ErrorCode,
    pub(super) error_message: Option<Str>,
}

#[derive(Clone)]
pub(super) struct Alterer {
    pub(super) node: NodeId,
    pub(super) controller: Controller,
}

impl Alterer {
    /// Answers each wish, in order. A resource gets all of its change or none.
    pub(super) async fn alter(&self, terms: Terms, wishes: Vec<Wish>) -> Vec<Answer> {
        let mut mentions = HashMap::<_, usize>::new();
        for wish in &wishes {
            *mentions.entry((wish.kind, wish.name.clone())).or_default() += 1;
        }

        let (mut changes, mut checked) = (Vec::new(), Vec::new());
        for Wish { kind, name, change } in wishes {
            let key = (kind, name);
            let accepted = if mentions[&key] > 1 {
                Err(invalid_request("the request names this resource more than once"))
            } else {
                change.and_then(|change| Ok((self.target(kind, &key.1)?, change)))
            };
            checked.push((key, accepted.map(|change| changes.push(change))));
        }

        let decided = self.controller.run_each(terms, changes.len(), AlterConfigs(changes)).await;
        let mut decided = decided.into_iter();
        let answers = checked.into_iter().map(|((kind, name), accepted)| {
            let result = accepted.and_then(|()| decided.next().expect("a result for each change"));
            let (error_code, error_message) = match result {
                Ok(()) => (ErrorCode::NONE, None),
                Err(Refusal { code, message }) => (code, Some(message.into())),
            };
            Answer { kind, name: name.into(), error_code, error_message }
        });
        answers.collect()
    }

    fn target(&self, kind: i8, name: &str) -> Result<ConfigResource, Refusal> {
        if kind == TOPIC && name.is_empty() {
            return Err(invalid_request("name a topic, or set its default on the brokers"));
        }
        match Resource::parse(kind, name, self.node)? {
            Resource::Topic(name) => Ok(ConfigResource::Topic(name.into())),
            Resource::ThisBroker => Ok(ConfigResource::Broker(self.node)),
            Resource::Cluster => Ok(ConfigResource::Cluster),
            Resource::Bare => {
                // The codes that Kafka gives for a setting that such a resource does not have.
                let code = if kind == CLIENT_METRICS {
                    ErrorCode::INVALID_REQUEST
                } else {
                    ErrorCode::INVALID_CONFIG
                };
                Err(Refusal::new(code, "only topics and brokers have settings"))
            }
        }
    }
}

/// Refuses a change that names a setting twice, since either could be meant.
pub(super) fn check_distinct<'a>(mut names: impl Iterator<Item = &'a Str>) -> Result<(), Refusal> {
    let mut seen = HashSet::new();
    match names.find(|&name| !seen.insert(name)) {
        Some(name) => Err(invalid_request(format!("{:?} is changed more than once", &**name))),
        None => Ok(()),
    }
}

/// The value that an operation needs.
pub(super) fn required(name: &str, value: Option<&str>) -> Result<String, Refusal> {
    value.map(String::from).ok_or_else(|| invalid_request(format!("{name:?} has no value")))
}
