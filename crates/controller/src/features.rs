//! Changing the levels of features.

use std::collections::BTreeMap;

use klamm_metadata::{Feature, Record};
use serde::{Deserialize, Serialize};

use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// Kafka's features that Klamm lacks, and what they are. They are always at level 0.
const ABSENT: [(&str, &str); 2] =
    [("share.version", "share groups"), ("streams.version", "Streams groups")];

/// Where a request wants one feature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeatureUpdate {
    /// The feature's name.
    pub name: String,
    /// The level.
    pub level: i16,
    /// Whether that may be below the present one. No downgrade loses metadata, so the safe and the
    /// unsafe kind are one.
    pub may_downgrade: bool,
}

/// Makes all of these updates or none. Of two for one feature, the later counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateFeatures(pub Vec<FeatureUpdate>);

impl Operation for UpdateFeatures {
    const NAME: &'static str = "UpdateFeatures";
    type Outcome = Result<(), Refusal>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let updates: BTreeMap<_, _> = self.0.iter().map(|it| (&it.name, it)).collect();
        let records = updates.into_values().map(|update| draft.plan_update(update));
        let records: Vec<_> = records.collect::<Result<_, _>>()?;
        records.into_iter().flatten().for_each(|record| draft.record(record));
        Ok(())
    }
}

impl Draft<'_> {
    /// Puts every feature of a new cluster at its highest level. Recording that keeps a later
    /// release, which may have higher ones, from raising them unasked.
    pub(crate) fn start_features(&mut self) {
        for feature in Feature::ALL {
            self.record(Record::Feature { feature, level: *feature.supported().end() });
        }
    }

    /// The record that `update` takes, unless the feature is there already.
    fn plan_update(&self, update: &FeatureUpdate) -> Result<Option<Record>, Refusal> {
        let FeatureUpdate { ref name, level, may_downgrade } = *update;
        let Some(feature) = Feature::named(name) else {
            match ABSENT.iter().find(|(absent, _)| absent == name) {
                Some(_) if level == 0 => return Ok(None),
                Some((_, what)) => {
                    refuse!(INVALID_UPDATE_VERSION, "{name} cannot be {level}: there are no {what}")
                }
                None => refuse!(INVALID_UPDATE_VERSION, "there is no feature called {name:?}"),
            }
        };
        let current = self.image.feature(feature);
        match feature.supported().into_inner() {
            (only, most) if only == most && level != only => {
                refuse!(INVALID_UPDATE_VERSION, "{name} cannot be {level}: it is always {only}")
            }
            (least, most) if level < least || level > most => refuse!(
                INVALID_UPDATE_VERSION,
                "{name} cannot be {level}: it must be from {least} to {most}"
            ),
            _ if level < current && !may_downgrade => refuse!(
                INVALID_UPDATE_VERSION,
                "{name} is at {current}, so {level} is no upgrade: ask for a downgrade"
            ),
            _ => Ok((level != current).then_some(Record::Feature { feature, level })),
        }
    }
}
