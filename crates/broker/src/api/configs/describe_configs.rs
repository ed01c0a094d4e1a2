//! DescribeConfigs. v1: sources and synonyms. v3: types and help. Resources fail separately,
//! but as in Kafka one of an unknown type fails them all.

use std::collections::HashSet;
use std::sync::Arc;

use klamm_controller::Refusal;
use klamm_metadata::settings::{BrokerSettings, Defaults, Described};
use klamm_metadata::{Action, Image};
use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult,
    DescribeConfigsResponse, DescribeConfigsResult, DescribeConfigsSynonym,
};
use klamm_wire::{ErrorCode, Str};

use super::loggers;
use super::resource::{Resource, authorize, is_known, unknown_kind};
use crate::api::governance::{AUTO_CREATE, auto_creates};
use crate::api::{Api, Caller};
use crate::cluster::Desk;

/// How often a request may name a resource again. A few bytes ask for kilobytes, so without a limit
/// a small request could have a reply of any size.
const REPEATS_MAX: usize = 100;

pub(super) struct DescribeConfigs {
    pub(super) settings: Arc<BrokerSettings>,
    pub(super) desk: Desk,
}

impl Api for DescribeConfigs {
    type Request = DescribeConfigsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: DescribeConfigsRequest,
    ) -> DescribeConfigsResponse {
        let image = self.desk.image();
        let mut kinds = request.resources.iter().map(|resource| resource.resource_type);
        let malformed = kinds.find(|&kind| !is_known(kind)).map(unknown_kind);
        let (mut seen, mut repeats) = (HashSet::new(), 0);
        let mut results = Vec::new();
        for resource in &request.resources {
            let is_repeat = !seen.insert((resource.resource_type, &resource.resource_name));
            repeats += usize::from(is_repeat);
            if is_repeat && repeats > REPEATS_MAX {
                continue;
            }
            let mut result = DescribeConfigsResult {
                resource_type: resource.resource_type,
                resource_name: resource.resource_name.clone(),
                ..DescribeConfigsResult::default()
            };
            let describe = || {
                let (kind, name) = (resource.resource_type, &resource.resource_name);
                authorize(caller, Action::DescribeConfigs, kind, name)?;
                self.describe(&image, resource, &request)
            };
            match malformed.clone().map_or_else(describe, Err) {
                Ok(configs) => result.configs = configs,
                Err(Refusal { code, message }) => {
                    (result.error_code, result.error_message) = (code, Some(message.into()));
                }
            }
            results.push(result);
        }
        DescribeConfigsResponse { results, ..DescribeConfigsResponse::default() }
    }
}

impl DescribeConfigs {
    fn describe(
        &self,
        image: &Image,
        resource: &DescribeConfigsResource,
        request: &DescribeConfigsRequest,
    ) -> Result<Vec<DescribeConfigsResourceResult>, Refusal> {
        let defaults = Defaults::of(image, &self.settings);
        // An empty list asks for everything, just as no list does.
        let names: HashSet<&str> =
            resource.configuration_keys.iter().flatten().map(|name| &**name).collect();
        let is_wanted = |name: &str| names.is_empty() || names.contains(name);

        let (kind, name) = (resource.resource_type, &resource.resource_name);
        let settings: Vec<_> = match Resource::parse(kind, name, self.settings.node_id)? {
            Resource::Topic(name) => {
                let topic = image.topic_named(name).ok_or_else(|| {
                    let message = format!("there is no topic called {name:?}");
                    Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message)
                })?;
                let replicas = topic.partition(0).map_or(0, |partition| partition.replicas.len());
                defaults.describe_topic(&topic.overrides, replicas).collect()
            }
            Resource::ThisBroker => {
                let settings = defaults.describe_broker(image.brokers().count());
                let auto_creates = auto_creates(&self.settings, image).to_string();
                let in_force = settings.map(|setting| match setting.name {
                    AUTO_CREATE => {
                        Described { value: Some(auto_creates.clone().into()), ..setting }
                    }
                    _ => setting,
                });
                in_force.collect()
            }
            Resource::Cluster => defaults.describe_cluster().collect(),
            Resource::Group(id) => defaults.describe_group(image.group_overrides(id)).collect(),
            Resource::Loggers => {
                return Ok(loggers::describe().filter(|it| is_wanted(&it.name)).collect());
            }
            Resource::ClientMetrics => Vec::new(),
        };
        let wanted = settings.into_iter().filter(|setting| is_wanted(setting.name));
        Ok(wanted.map(|setting| entry(setting, request)).collect())
    }
}

fn entry(
    setting: Described<'_>,
    request: &DescribeConfigsRequest,
) -> DescribeConfigsResourceResult {
    let synonyms = setting.synonyms.iter().filter(|_| request.include_synonyms);
    let synonyms = synonyms.map(|synonym| DescribeConfigsSynonym {
        name: synonym.name.into(),
        value: (!setting.is_sensitive).then(|| synonym.value.into()),
        source: synonym.source as i8,
    });
    DescribeConfigsResourceResult {
        name: setting.name.into(),
        value: setting.value.as_deref().map(Str::from),
        read_only: setting.read_only,
        config_source: setting.source as i8,
        is_sensitive: setting.is_sensitive,
        synonyms: synonyms.collect(),
        config_type: setting.config_type,
        documentation: request.include_documentation.then(|| Str::from_static(setting.help)),
    }
}
