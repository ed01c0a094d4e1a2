//! Adding events to the audit trail.
//!
//! The events of an operation are made from its records, in the same entry. So no operation has to
//! remember to tell of itself, and none is committed without its events.

mod effects;
pub(crate) mod topic;

use std::borrow::Cow;
use std::sync::Arc;

use klamm_metadata::{AuditEvent, AuditOutcome, Image, Record};
use serde::{Deserialize, Serialize};

use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// While this many events wait, nodes keep their denials and go on counting. Changes are never
/// held up, since one of them may be what mends the audit topic.
pub const WAITING_DENIALS_MAX: usize = 10_000;
/// A client chooses most of an event's text.
const NAME_BYTES_MAX: usize = 512;
const DETAIL_BYTES_MAX: usize = 4096;

/// Adds events that are about something other than the metadata.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audit(pub Vec<AuditEvent>);

impl Operation for Audit {
    const NAME: &'static str = "Audit";
    const IS_ADMINISTRATIVE: bool = false;
    type Outcome = Result<(), Refusal>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let can_wait = self.0.iter().all(|event| event.outcome != AuditOutcome::Begun);
        if can_wait && draft.image.audit_queue().iter().len() >= WAITING_DENIALS_MAX {
            refuse!(THROTTLING_QUOTA_EXCEEDED, "too many events wait for the audit topic");
        }
        self.0.into_iter().for_each(|event| draft.add_event(event));
        Ok(())
    }
}

/// Lets go of the events whose numbers are below this one, which are safe in the audit topic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditRelayed(pub u64);

impl Operation for AuditRelayed {
    const NAME: &'static str = "AuditRelayed";
    const IS_ADMINISTRATIVE: bool = false;
    type Outcome = ();

    fn decide(self, draft: &mut Draft<'_>) {
        let queue = draft.image.audit_queue();
        let relayed = self.0.min(queue.end());
        if relayed > queue.first() {
            draft.record(Record::AuditRelayed(relayed));
        }
    }
}

impl Draft<'_> {
    /// Adds an event for each resource that this draft's records change from how it was `before`,
    /// or as many as it takes to tell of all that happens to it.
    pub(crate) fn audit(&mut self, action: &str, before: &Image) {
        for (resource, detail) in effects::of(&self.records, before, &self.image) {
            for part in parts(&detail) {
                self.add_event(AuditEvent {
                    origin: self.origin.clone(),
                    action: action.into(),
                    resource: shortened(&resource, NAME_BYTES_MAX).into(),
                    outcome: AuditOutcome::Done,
                    detail: part.into(),
                    count: 1,
                });
            }
        }
    }

    fn add_event(&mut self, mut event: AuditEvent) {
        cut_to_size(&mut event);
        self.record(Record::Audit(Arc::new(event)));
    }
}

/// Splits `detail` into parts that fit an event: between its items, or failing that its words.
fn parts(mut detail: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while detail.len() > DETAIL_BYTES_MAX {
        let most = &detail[..detail.floor_char_boundary(DETAIL_BYTES_MAX)];
        let split = ["; ", ", ", " "].iter().find_map(|gap| most.rsplit_once(gap));
        let (part, left_over) = split.unwrap_or((most, ""));
        parts.push(part);
        detail = &detail[most.len() - left_over.len()..];
    }
    parts.push(detail);
    parts
}

fn shortened(text: &str, bytes_max: usize) -> Cow<'_, str> {
    if text.len() <= bytes_max {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(bytes_max - "...".len())]).into()
}

/// Cuts the text of `event` to what the audit trail keeps.
pub fn cut_to_size(event: &mut AuditEvent) {
    let cut = |text: &mut String, bytes_max: usize| {
        if text.len() > bytes_max {
            *text = shortened(text, bytes_max).into();
        }
    };
    let AuditEvent { origin, resource, detail, .. } = event;
    for name in [&mut origin.principal, &mut origin.client_id, resource] {
        cut(name, NAME_BYTES_MAX);
    }
    cut(detail, DETAIL_BYTES_MAX);
}
