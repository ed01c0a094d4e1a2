//! Reading and changing a topic's settings.

use std::collections::BTreeMap;

use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use klamm_wire::messages::klamm_admin::DescribeMinInSyncRequest;

use super::{check_topic, only};
use crate::{Client, Error, Route, Topic};

const MIN_IN_SYNC: &str = "min.insync.replicas";
const RESOURCE_TOPIC: i8 = 2;
const SOURCE_TOPIC: i8 = 1;
const OPERATION_SET: i8 = 0;
const OPERATION_DELETE: i8 = 1;

/// One setting of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// Its name.
    pub name: String,
    /// The value in force, unless there is none or it is a secret.
    pub value: Option<String>,
    /// Whether the topic sets it, rather than taking the cluster's default.
    pub own: bool,
}

/// A change to one setting of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingChange {
    /// The setting's name.
    pub name: String,
    /// Its new value, or `None` to return to the cluster's default.
    pub value: Option<String>,
}

impl Client {
    /// All of a topic's settings, in order of name.
    pub async fn topic_settings(&self, topic: &str) -> Result<Vec<Setting>, Error> {
        let request = DescribeConfigsRequest {
            resources: vec![DescribeConfigsResource {
                resource_type: RESOURCE_TOPIC,
                resource_name: topic.into(),
                configuration_keys: None,
            }],
            ..Default::default()
        };
        self.call(Route::Any, &request, |response| {
            let result = only(response.results)?;
            check_topic(topic, result.error_code, result.error_message.as_ref())?;
            let settings = result.configs.into_iter().map(|config| Setting {
                name: config.name.to_string(),
                value: config.value.map(|value| value.to_string()),
                own: config.config_source == SOURCE_TOPIC,
            });
            let mut settings: Vec<_> = settings.collect();
            settings.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(settings)
        })
        .await
    }

    /// How many replicas each partition of `topics` needs in sync to take a write with `acks=all`.
    /// What has been deleted meanwhile is left out.
    pub async fn min_in_sync(
        &self,
        topics: &[Topic],
    ) -> Result<BTreeMap<String, Vec<usize>>, Error> {
        let described = self.call(Route::Any, &DescribeMinInSyncRequest {}, |response| {
            response.error_code.into_result()?;
            let topics = response.topics.into_iter().map(|topic| {
                (topic.name.to_string(), topic.partitions.iter().map(|&it| it as usize).collect())
            });
            Ok(topics.collect())
        });
        match described.await {
            Err(error) if error.is_unsupported() => self.min_in_sync_from_settings(topics).await,
            other => other,
        }
    }

    /// Apache Kafka takes the topic's setting, or the number of replicas if that is less.
    async fn min_in_sync_from_settings(
        &self,
        topics: &[Topic],
    ) -> Result<BTreeMap<String, Vec<usize>>, Error> {
        let resources = topics.iter().map(|topic| DescribeConfigsResource {
            resource_type: RESOURCE_TOPIC,
            resource_name: topic.name.as_str().into(),
            configuration_keys: Some(vec![MIN_IN_SYNC.into()]),
        });
        let request =
            DescribeConfigsRequest { resources: resources.collect(), ..Default::default() };
        let settings = self.call(Route::Any, &request, |response| {
            let mut settings = BTreeMap::new();
            for result in response.results {
                let name = result.resource_name.to_string();
                match check_topic(&name, result.error_code, result.error_message.as_ref()) {
                    Err(Error::NoSuchTopic(_)) => continue,
                    other => other?,
                }
                let value = only(result.configs)?.value.and_then(|it| it.parse::<usize>().ok());
                settings.insert(name, value.ok_or(Error::Incomplete(MIN_IN_SYNC))?);
            }
            Ok(settings)
        });
        let settings = settings.await?;
        let minimums = topics.iter().filter_map(|topic| {
            let setting = *settings.get(&topic.name)?;
            let minimums = topic.partitions.iter().map(|it| setting.min(it.replicas.len()));
            Some((topic.name.clone(), minimums.collect()))
        });
        Ok(minimums.collect())
    }

    /// Makes all of `changes` or none, and leaves the topic's other settings as they are.
    pub async fn change_topic_settings(
        &self,
        topic: &str,
        changes: &[SettingChange],
    ) -> Result<(), Error> {
        let configs = changes.iter().map(|change| AlterableConfig {
            name: change.name.as_str().into(),
            config_operation: if change.value.is_some() { OPERATION_SET } else { OPERATION_DELETE },
            value: change.value.as_deref().map(Into::into),
        });
        let request = IncrementalAlterConfigsRequest {
            resources: vec![AlterConfigsResource {
                resource_type: RESOURCE_TOPIC,
                resource_name: topic.into(),
                configs: configs.collect(),
            }],
            validate_only: false,
        };
        self.call(Route::Controller, &request, |response| {
            let result = only(response.responses)?;
            check_topic(topic, result.error_code, result.error_message.as_ref())
        })
        .await
    }
}
