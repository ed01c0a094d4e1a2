//! Changing the settings of topics and brokers.

use klamm_metadata::settings::{self, Edit, Level};
use klamm_metadata::{ConfigScope, Overrides, Record};
use klamm_wire::NodeId;
use serde::{Deserialize, Serialize};

use crate::brokers::registered;
use crate::draft::repeated;
use crate::partition::{MIN_IN_SYNC, UNCLEAN_ELECTION};
use crate::placement::tag_of;
use crate::refusal::refuse;
use crate::replication::plan_placement;
use crate::{Draft, Operation, Refusal};

/// What a request wants to configure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ConfigResource {
    /// Every broker.
    Cluster,
    /// One broker.
    Broker(NodeId),
    /// The topic with this name.
    Topic(String),
}

/// How it wants the overrides changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConfigChange {
    /// To exactly these, as AlterConfigs does.
    Replace(Overrides),
    /// By these steps, as IncrementalAlterConfigs does.
    Edit(Vec<Edit>),
}

/// Makes each change wholly or not at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlterConfigs(pub Vec<(ConfigResource, ConfigChange)>);

impl Operation for AlterConfigs {
    const NAME: &'static str = "AlterConfigs";
    type Outcome = Vec<Result<(), Refusal>>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        draft.alter_configs(&self.0)
    }
}

impl Draft<'_> {
    /// Makes each change wholly or not at all. The results are in the order of `changes`.
    pub fn alter_configs(
        &mut self,
        changes: &[(ConfigResource, ConfigChange)],
    ) -> Vec<Result<(), Refusal>> {
        let repeated = repeated(changes.iter().map(|(resource, _)| resource));
        let results = changes.iter().map(|(resource, change)| {
            if repeated.contains(resource) {
                refuse!(INVALID_REQUEST, "the request names this resource more than once");
            }
            self.alter_config(resource, change)
        });
        results.collect()
    }

    fn alter_config(
        &mut self,
        resource: &ConfigResource,
        change: &ConfigChange,
    ) -> Result<(), Refusal> {
        let (scope, level) = match resource {
            ConfigResource::Cluster => (ConfigScope::Cluster, Level::Cluster),
            ConfigResource::Broker(id) => {
                (ConfigScope::Broker(registered(&self.image, *id)?.id), Level::Broker)
            }
            ConfigResource::Topic(name) => {
                let topic =
                    self.image.topic_named(name).ok_or_else(|| Refusal::unknown_topic(name))?;
                (ConfigScope::Topic(topic.id), Level::Topic)
            }
        };
        let current = self.image.overrides(scope);
        let overrides = match change {
            ConfigChange::Replace(overrides) => settings::validate(level, overrides)?,
            ConfigChange::Edit(edits) => settings::apply_edits(level, current, edits)?,
        };
        if overrides == *current {
            return Ok(());
        }
        let changes = |name| overrides.get(name) != current.get(name);
        let changes_policy = changes(MIN_IN_SYNC) || changes(UNCLEAN_ELECTION);
        let moves = match (scope, tag_of(&overrides)) {
            (ConfigScope::Topic(id), tag @ Some(_)) if tag != tag_of(current) => {
                let topic = self.image.topic(id).expect("it was just looked up");
                plan_placement(&self.image, topic, tag)?
            }
            _ => Vec::new(),
        };
        self.record(Record::Overrides { scope, overrides });
        if changes_policy {
            let topics: Vec<_> = match scope {
                ConfigScope::Topic(id) => self.image.topic(id).into_iter().cloned().collect(),
                ConfigScope::Cluster | ConfigScope::Broker(_) => {
                    self.image.topics().cloned().collect()
                }
            };
            topics.iter().for_each(|topic| self.apply_policy(topic));
        }
        self.start_moves(moves);
        Ok(())
    }
}
