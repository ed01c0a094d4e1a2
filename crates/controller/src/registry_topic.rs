//! The settings of the schema registry's topic, while it is Klamm's own.

use klamm_metadata::{Overrides, REGISTRY_SETTING, SCHEMAS_TOPIC, is_own_registry};

use crate::Refusal;
use crate::refusal::refuse;

/// Every setting through which a schema could be lost, or a deleted one come back.
const FIXED: &[(&str, &str)] = &[
    ("cleanup.policy", "compact"),
    // A century. Another registry may have spelled a key otherwise, and then compaction leaves its
    // record, which only the tombstone keeps dead.
    ("delete.retention.ms", "3153600000000"),
    // An id that was lost would be given to a second schema.
    ("flush.messages", "1"),
    ("unclean.leader.election.enable", "false"),
];

/// The overrides with which Klamm makes the topic.
pub(crate) fn overrides() -> Overrides {
    let own = [(REGISTRY_SETTING, "true"), ("segment.bytes", "67108864")];
    FIXED.iter().chain(&own).map(|&(name, value)| (name.into(), value.into())).collect()
}

/// The overrides that a topic gets when a client asks to change them from `old` to `new`. Taking
/// over brings the settings that the registry depends on, and from then on they stay.
pub(crate) fn settle(
    (topic, partitions): (&str, usize),
    old: &Overrides,
    mut new: Overrides,
) -> Result<Overrides, Refusal> {
    let is_given_up = new.get(REGISTRY_SETTING).is_some_and(|value| value == "false");
    if is_own_registry(old) && !is_given_up {
        let mut kept = FIXED.iter().map(|&(name, _)| name).chain([REGISTRY_SETTING]);
        if let Some(name) = kept.find(|&name| new.get(name) != old.get(name)) {
            return Err(in_use(&format!("its {name} has to stay as it is")));
        }
    }
    if !is_own_registry(&new) {
        return Ok(new);
    }
    if topic != SCHEMAS_TOPIC || partitions != 1 {
        refuse!(
            INVALID_CONFIG,
            "{REGISTRY_SETTING} is only for a topic called {SCHEMAS_TOPIC} that has one partition"
        );
    }
    new.extend(FIXED.iter().map(|&(name, value)| (name.into(), value.into())));
    Ok(new)
}

/// Refuses something that would harm the registry. `consequence` follows "so".
pub(crate) fn in_use(consequence: &str) -> Refusal {
    Refusal::new(
        klamm_wire::ErrorCode::POLICY_VIOLATION,
        format_args!(
            "{SCHEMAS_TOPIC} holds the schema registry, so {consequence}; {REGISTRY_SETTING}=false \
             makes it an ordinary topic"
        ),
    )
}
