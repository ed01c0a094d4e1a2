//! Reading and changing the levels of features.

use klamm_wire::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::messages::update_features::{FeatureUpdateKey, UpdateFeaturesRequest};

use super::*;

/// The upgrade types of UpdateFeatures.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Up = 1,
    SafelyDown = 2,
    UnsafelyDown = 3,
}

pub(crate) fn feature_request(step: Step, levels: &[(&str, i16)]) -> UpdateFeaturesRequest {
    let updates = levels.iter().map(|&(feature, max_version_level)| FeatureUpdateKey {
        feature: feature.into(),
        max_version_level,
        allow_downgrade: !matches!(step, Step::Up),
        upgrade_type: step as i8,
    });
    UpdateFeaturesRequest { feature_updates: updates.collect(), ..default() }
}

impl Client {
    pub(crate) fn api_versions(&mut self, version: i16) -> ApiVersionsResponse {
        let (client_software_name, client_software_version) = ("test".into(), "1".into());
        let request =
            ApiVersionsRequest { client_software_name, client_software_version, ..default() };
        self.ask_at(version, &request)
    }

    /// The level that a feature is finalized at, or `None` if it is off.
    pub(crate) fn level_of(&mut self, feature: &str) -> Option<i16> {
        let mut all = self.api_versions(latest::<ApiVersionsRequest>()).finalized_features;
        all.retain(|it| it.name == feature);
        all.pop().map(|it| it.max_version_level)
    }
}
