//! Reading and changing a topic's settings.

use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use super::{check_topic, only};
use crate::{Client, Error, Route};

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
