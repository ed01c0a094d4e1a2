//! What AlterConfigs and IncrementalAlterConfigs have in common.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use klamm_controller::{AlterConfigs, ConfigChange, ConfigResource, Refusal};
use klamm_metadata::settings::{BrokerSettings, Defaults, Level, has_no_effect};
use klamm_metadata::{Action, AuditOutcome, ConfigScope, Image};
use klamm_wire::{ErrorCode, NodeId, Str};

use super::loggers;
use super::resource::{BROKER, Resource, TOPIC, authorize, invalid_request, protected};
use crate::api::Caller;
use crate::api::cluster::error_fields;
use crate::cluster::{Desk, Terms};
use crate::encryption::Encryption;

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

/// Who makes a change that has been accepted.
enum Maker {
    /// It is made already.
    ThisNode,
    Controller,
}

#[derive(Clone)]
pub(super) struct Alterer {
    pub(super) settings: Arc<BrokerSettings>,
    pub(super) desk: Desk,
    pub(super) encryption: Encryption,
}

impl Alterer {
    /// Answers each wish, in order. A resource gets all of its change or none.
    pub(super) async fn alter(
        &self,
        caller: &Caller,
        validate_only: bool,
        wishes: Vec<Wish>,
    ) -> Vec<Answer> {
        let mut mentions = HashMap::<_, usize>::new();
        for wish in &wishes {
            *mentions.entry((wish.kind, wish.name.clone())).or_default() += 1;
        }

        let image = self.desk.image();
        let (mut changes, mut checked) = (Vec::new(), Vec::new());
        for Wish { kind, name, change } in wishes {
            let key = (kind, name);
            let accept = async {
                if mentions[&key] > 1 {
                    return Err(invalid_request("the request names this resource more than once"));
                }
                let change = change?;
                authorize(caller, Action::AlterConfigs, kind, &key.1)?;
                match (change, self.target(kind, &key.1)?) {
                    (change, Some(resource)) => {
                        self.admit(&image, &resource, &change).await?;
                        changes.push((resource, change));
                        Ok(Maker::Controller)
                    }
                    (ConfigChange::Edit(edits), None) => {
                        loggers::alter(&edits, validate_only)?;
                        if !validate_only {
                            let broker = format_args!("Broker:{}", self.settings.node_id);
                            caller.note(
                                AuditOutcome::Done,
                                "AlterLoggers",
                                broker,
                                loggers::tell(&edits),
                            );
                        }
                        Ok(Maker::ThisNode)
                    }
                    (ConfigChange::Replace(_), None) => {
                        Err(invalid_request("AlterConfigs does not apply to loggers"))
                    }
                }
            };
            let accepted = accept.await;
            checked.push((key, accepted));
        }

        let terms = Terms::of(caller).validate_only(validate_only);
        let mut decided = self.decide(terms, changes).await.into_iter();
        let answers = checked.into_iter().map(|((kind, name), accepted)| {
            let result = accepted.and_then(|maker| match maker {
                Maker::ThisNode => Ok(()),
                Maker::Controller => decided.next().expect("a result for each change"),
            });
            if !validate_only {
                caller.note_if_refused("AlterConfigs", protected(kind, &name), &result);
            }
            let (error_code, error_message) = error_fields(&result);
            Answer { kind, name: name.into(), error_code, error_message }
        });
        answers.collect()
    }

    /// With nothing to decide the controller is not asked, so a logger can be changed while the
    /// quorum is down.
    async fn decide(
        &self,
        terms: Terms,
        changes: Vec<(ConfigResource, ConfigChange)>,
    ) -> Vec<Result<(), Refusal>> {
        let count = changes.len();
        if count == 0 {
            return Vec::new();
        }
        let own = ConfigResource::Broker(self.settings.node_id);
        let is_about_this_node = changes.iter().any(|(resource, _)| *resource == own);
        let decided = self.desk.run(terms, AlterConfigs(changes)).await;
        if is_about_this_node {
            // Whoever is told that a store is set finds it in use.
            self.encryption.follow(self.desk.image()).await;
        }
        decided.unwrap_or_else(|refusal| vec![Err(refusal); count])
    }

    /// What the controller is to change, or `None` for this node's loggers.
    fn target(&self, kind: i8, name: &str) -> Result<Option<ConfigResource>, Refusal> {
        if kind == TOPIC && name.is_empty() {
            return Err(invalid_request("name a topic, or set its default on the brokers"));
        }
        // This is how an operator undoes a setting that keeps clients off a broker.
        if let (Desk::Controller(_), BROKER, Ok(id)) = (&self.desk, kind, name.parse()) {
            return Ok(Some(ConfigResource::Broker(NodeId(id))));
        }
        Ok(Some(match Resource::parse(kind, name, self.settings.node_id)? {
            Resource::Topic(name) => ConfigResource::Topic(name.into()),
            Resource::Group(id) => ConfigResource::Group(id.into()),
            Resource::ThisBroker => ConfigResource::Broker(self.settings.node_id),
            Resource::Cluster => ConfigResource::Cluster,
            Resource::Loggers => return Ok(None),
            Resource::ClientMetrics => {
                return Err(invalid_request("the metrics of clients are not collected"));
            }
        }))
    }

    /// Checks a change against what this node was started with, and warns of what will do nothing.
    async fn admit(
        &self,
        image: &Arc<Image>,
        resource: &ConfigResource,
        change: &ConfigChange,
    ) -> Result<(), Refusal> {
        let (level, current) = match *resource {
            ConfigResource::Group(ref id) => (Level::Group, image.group_overrides(id)),
            ConfigResource::Cluster => (Level::Cluster, image.overrides(ConfigScope::Cluster)),
            ConfigResource::Broker(id) if id == self.settings.node_id => {
                (Level::Broker, image.overrides(ConfigScope::Broker(id)))
            }
            ConfigResource::Broker(_) | ConfigResource::Topic(_) => return Ok(()),
        };
        let overrides = change.apply(level, current)?;
        Defaults::of(image, &self.settings).admit(level, &overrides)?;
        if level == Level::Broker {
            let checked = self.encryption.check(image.clone(), overrides.clone());
            checked.await.map_err(invalid_request)?;
        }
        for (name, value) in overrides.iter().filter(|_| level != Level::Group) {
            if current.get(name) != Some(value) && has_no_effect(level, name) {
                tracing::warn!("{name} is accepted for the sake of scripts, but has no effect");
            }
        }
        Ok(())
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
