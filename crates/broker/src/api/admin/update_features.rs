//! UpdateFeatures. All of a request's updates are made, or none.
//!
//! v1: kinds of downgrade, and validation alone. v2: no result for each feature.

use std::collections::BTreeMap;

use klamm_controller::{FeatureUpdate, Refusal};
use klamm_metadata::{Action, Resource};
use klamm_wire::ErrorCode;
use klamm_wire::messages::update_features::{
    FeatureUpdateKey, UpdatableFeatureResult, UpdateFeaturesRequest as Request,
    UpdateFeaturesResponse as Response,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Desk, Terms};

const UPGRADE: i8 = 1;
const SAFE_DOWNGRADE: i8 = 2;
const UNSAFE_DOWNGRADE: i8 = 3;

pub(crate) struct UpdateFeatures(pub(crate) Desk);

impl Api for UpdateFeatures {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let terms =
            Terms::of(caller).validate_only(request.validate_only).timeout_ms(request.timeout_ms);
        let outcome = async {
            caller.check(Action::Alter, Resource::CLUSTER)?;
            let latest =
                BTreeMap::from_iter(request.feature_updates.iter().map(|it| (&it.feature, it)));
            let updates = latest.into_values().map(update).collect::<Result<_, _>>()?;
            self.0.run(terms, klamm_controller::UpdateFeatures(updates)).await?
        };
        let outcome = outcome.await;
        let updated = request.feature_updates.into_iter().filter(|_| outcome.is_ok());
        let results = updated.map(|update| UpdatableFeatureResult {
            feature: update.feature,
            error_code: ErrorCode::NONE,
            error_message: None,
        });
        let (error_code, error_message) = error_fields(&outcome);
        Response { error_code, error_message, results: results.collect(), ..Response::default() }
    }
}

fn update(asked: &FeatureUpdateKey) -> Result<FeatureUpdate, Refusal> {
    let may_downgrade = match asked.upgrade_type {
        UPGRADE => asked.allow_downgrade,
        SAFE_DOWNGRADE | UNSAFE_DOWNGRADE => true,
        other => {
            let message = format!("there is no upgrade type {other}");
            return Err(Refusal::new(ErrorCode::INVALID_UPDATE_VERSION, message));
        }
    };
    Ok(FeatureUpdate {
        name: asked.feature.to_string(),
        level: asked.max_version_level,
        may_downgrade,
    })
}
