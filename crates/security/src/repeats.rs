//! Counts denials that repeat, so that a client in a loop cannot flood the audit trail.
//!
//! The first of a kind is reported at once. Those that follow are reported as one event when a
//! pause has passed, and the pause doubles for as long as they go on. No occurrence is left out of
//! a count.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use klamm_metadata::{AuditEvent, AuditOutcome, Origin};
use klamm_wire::Monotonic;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_MAX: Duration = Duration::from_secs(60);
/// Past this many kinds, new ones are told apart only by who and where, so that one client that
/// tries name after name hides nobody else.
const EXACT_KINDS_MAX: usize = 200;
/// Past this many, new ones are not told apart.
const KINDS_MAX: usize = 400;
/// Stands for what differs between the occurrences that one event counts.
const VARIOUS: &str = "*";

/// The denials of one node that are being counted.
#[derive(Default)]
pub struct Repeats(BTreeMap<Kind, Count>);

/// What makes two events repeats of each other. A client's port and id do not.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    principal: String,
    host: String,
    action: String,
    resource: String,
    outcome: AuditOutcome,
}

struct Count {
    /// The first occurrence since the last report, with the number of them all.
    unreported: Option<AuditEvent>,
    due: Monotonic,
    pause: Duration,
}

impl Kind {
    fn of(event: &AuditEvent) -> Kind {
        let Origin { principal, address, .. } = &event.origin;
        let host = address.parse().map_or(address.clone(), |it: SocketAddr| it.ip().to_string());
        let (action, resource) = (event.action.clone(), event.resource.clone());
        Kind { principal: principal.clone(), host, action, resource, outcome: event.outcome }
    }
}

impl Repeats {
    /// Counts `event`. Says whether it is of a new kind, and so due at once.
    pub fn note(&mut self, mut event: AuditEvent, now: Monotonic) -> bool {
        let is_over = |max, event: &AuditEvent| self.0.len() >= max && !self.knows(event);
        if is_over(EXACT_KINDS_MAX, &event) {
            (event.action, event.resource) = (VARIOUS.into(), VARIOUS.into());
            event.detail = "too many kinds to list".into();
        }
        if is_over(KINDS_MAX, &event) {
            let (principal, address) = (VARIOUS.into(), VARIOUS.into());
            event.origin = Origin { principal, address, client_id: String::new(), ..event.origin };
        }
        let new = Count { unreported: None, due: now, pause: Duration::ZERO };
        let count = self.0.entry(Kind::of(&event)).or_insert(new);
        match &mut count.unreported {
            Some(first) => first.count += event.count,
            None => count.unreported = Some(event),
        }
        count.pause.is_zero()
    }

    fn knows(&self, event: &AuditEvent) -> bool {
        self.0.contains_key(&Kind::of(event))
    }

    /// When [`Repeats::take_due`] next has something to do.
    pub fn deadline(&self) -> Option<Monotonic> {
        self.0.values().map(|count| count.due).min()
    }

    /// The events to report by `now`. A kind that did not repeat in its pause is forgotten.
    pub fn take_due(&mut self, now: Monotonic) -> Vec<AuditEvent> {
        let mut events = Vec::new();
        self.0.retain(|_, count| {
            if count.due > now {
                return true;
            }
            count.pause = (2 * count.pause).clamp(FIRST_PAUSE, PAUSE_MAX);
            count.due = now + count.pause;
            count.unreported.take().map(|event| events.push(event)).is_some()
        });
        events.sort_by_key(|event| event.origin.at);
        events
    }

    /// Every event that has not been reported, for a node that is stopping.
    pub fn take_all(&mut self) -> Vec<AuditEvent> {
        std::mem::take(&mut self.0).into_values().filter_map(|count| count.unreported).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: u64) -> Monotonic {
        Monotonic(Duration::from_millis(millis))
    }

    fn denial(user: &str, port: u16, topic: &str) -> AuditEvent {
        let (principal, address) = (format!("User:{user}"), format!("10.0.0.1:{port}"));
        AuditEvent {
            origin: Origin { principal, address, ..Origin::default() },
            action: "Write".into(),
            resource: format!("Topic:{topic}"),
            outcome: AuditOutcome::Denied,
            count: 1,
            ..AuditEvent::default()
        }
    }

    #[test]
    fn a_client_in_a_loop_gives_few_events_that_count_every_denial() {
        let (mut repeats, mut counts) = (Repeats::default(), Vec::new());
        for step in 0..60_000 {
            repeats.note(denial("eve", step, "pay"), at(10 * u64::from(step)));
            counts.extend(repeats.take_due(at(10 * u64::from(step))).iter().map(|it| it.count));
        }
        assert_eq!(counts[..4], [1, 100, 200, 400]);
        counts.extend(repeats.take_all().iter().map(|event| event.count));
        assert_eq!((counts.len(), counts.iter().sum::<u64>()), (16, 60_000));
    }

    #[test]
    fn a_denial_that_has_stopped_is_forgotten_and_is_news_when_it_returns() {
        let mut repeats = Repeats::default();
        assert!(repeats.note(denial("eve", 1, "pay"), at(0)));
        assert_eq!(repeats.take_due(at(0)).len(), 1);
        assert_eq!(repeats.deadline(), Some(at(1000)));
        assert_eq!((repeats.take_due(at(1000)), repeats.deadline()), (Vec::new(), None));
        assert!(repeats.note(denial("eve", 1, "pay"), at(1001)));
    }

    #[test]
    fn trying_name_after_name_takes_bounded_memory_and_hides_no_other_user() {
        let mut repeats = Repeats::default();
        (0..5000).for_each(|n| _ = repeats.note(denial("eve", 1, &n.to_string()), at(0)));
        repeats.note(denial("bob", 1, "pay"), at(0));
        (0..5000).for_each(|n| _ = repeats.note(denial(&n.to_string(), 1, "pay"), at(0)));
        let events = repeats.take_due(at(0));
        assert_eq!(events.len(), KINDS_MAX + 1);
        assert_eq!(events.iter().map(|event| event.count).sum::<u64>(), 10_001);
        assert!(events.iter().any(|event| event.origin.principal == "User:bob"));
    }
}
