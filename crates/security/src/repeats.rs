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
/// Past this many kinds from one client, its new ones are not told apart. So one that tries name
/// after name writes few events, and hides nobody else's.
const KINDS_PER_CLIENT_MAX: usize = 50;
/// Past this many kinds with one outcome, new ones are told apart only by who and where. Each
/// outcome has its own room, so that strangers who fail to log in blur no denial and no change.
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
    outcome: AuditOutcome,
    principal: String,
    host: String,
    action: String,
    resource: String,
    /// What a change did. Why something was refused does not count.
    change: Option<String>,
}

struct Count {
    /// The first occurrence since the last report, with the number of them all.
    unreported: Option<AuditEvent>,
    /// The earliest time of the next report.
    due: Monotonic,
    pause: Duration,
}

impl Kind {
    fn of(event: &AuditEvent) -> Kind {
        let Origin { principal, address, .. } = &event.origin;
        Kind {
            outcome: event.outcome,
            principal: principal.clone(),
            host: address.parse().map_or(address.clone(), |it: SocketAddr| it.ip().to_string()),
            action: event.action.clone(),
            resource: event.resource.clone(),
            change: (event.outcome == AuditOutcome::Done).then(|| event.detail.clone()),
        }
    }

    /// A client that fails to log in has only claimed its principal, and can claim any number.
    fn is_by_same_client(&self, other: &Kind) -> bool {
        self.host == other.host
            && (self.outcome == AuditOutcome::LoginFailed || self.principal == other.principal)
    }
}

impl Count {
    /// When it is to be reported, or else forgotten. A kind outlasts its pause, or a client that
    /// repeats itself a little less often would have every occurrence written.
    fn deadline(&self) -> Monotonic {
        if self.unreported.is_some() { self.due } else { self.due + PAUSE_MAX }
    }
}

impl Repeats {
    /// Counts `event`. Says whether that may have brought [`Repeats::deadline`] forward.
    pub fn note(&mut self, mut event: AuditEvent, now: Monotonic) -> bool {
        let kind = self.blur_to_fit(&mut event);
        let new = Count { unreported: None, due: now, pause: Duration::ZERO };
        let unreported = &mut self.0.entry(kind).or_insert(new).unreported;
        let is_first = unreported.is_none();
        match unreported {
            Some(first) => first.count += event.count,
            None => *unreported = Some(event),
        }
        is_first
    }

    /// Takes from `event` what there is no room to tell apart, and gives the kind that it then is.
    fn blur_to_fit(&self, event: &mut AuditEvent) -> Kind {
        let kind = Kind::of(event);
        if self.0.contains_key(&kind) {
            return kind;
        }
        let alike = || self.0.keys().filter(|other| other.outcome == kind.outcome);
        let (all, own) =
            (alike().count(), alike().filter(|it| it.is_by_same_client(&kind)).count());
        if all < EXACT_KINDS_MAX && own < KINDS_PER_CLIENT_MAX {
            return kind;
        }
        (event.action, event.resource) = (VARIOUS.into(), VARIOUS.into());
        event.detail = "too many kinds to list".into();
        if event.outcome == AuditOutcome::LoginFailed {
            event.origin.principal = VARIOUS.into();
        }
        if all >= KINDS_MAX && !self.0.contains_key(&Kind::of(event)) {
            let (principal, address) = (VARIOUS.into(), VARIOUS.into());
            event.origin = Origin { principal, address, client_id: String::new(), ..event.origin };
        }
        Kind::of(event)
    }

    /// When [`Repeats::take_due`] next has something to do.
    pub fn deadline(&self) -> Option<Monotonic> {
        self.0.values().map(Count::deadline).min()
    }

    /// The events to report by `now`. A kind that has long stopped repeating is forgotten.
    pub fn take_due(&mut self, now: Monotonic) -> Vec<AuditEvent> {
        let mut events = Vec::new();
        self.0.retain(|_, count| {
            if count.deadline() > now {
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
        assert_eq!(repeats.deadline(), Some(at(61_000)));
        assert_eq!((repeats.take_due(at(61_000)), repeats.deadline()), (Vec::new(), None));
        assert!(repeats.note(denial("eve", 1, "pay"), at(61_001)));
        assert_eq!(repeats.deadline(), Some(at(61_001)));
    }

    /// How many events are written in ten minutes, if `event` gives one to count each `millis`.
    fn written(millis: usize, event: impl Fn(u64) -> AuditEvent) -> usize {
        let mut repeats = Repeats::default();
        let step = |now| {
            repeats.note(event(now), at(now));
            repeats.take_due(at(now)).len()
        };
        (0..600_000).step_by(millis).map(step).sum()
    }

    #[test]
    fn a_client_that_retries_slowly_is_counted_too() {
        assert!(written(1500, |_| denial("eve", 1, "pay")) < 20);
    }

    #[test]
    fn a_stranger_with_ever_new_names_writes_under_an_event_a_second() {
        let outcome = AuditOutcome::LoginFailed;
        let failure = |now: u64| AuditEvent { outcome, ..denial(&now.to_string(), 1, "") };
        assert!(written(50, failure) < 600);
    }

    #[test]
    fn no_flood_of_denials_hides_a_change_and_no_change_hides_another() {
        let mut repeats = Repeats::default();
        (0..500).for_each(|n| _ = repeats.note(denial(&n.to_string(), 1, "pay"), at(0)));
        let details = ["root=DEBUG", "root=FATAL"];
        for detail in details.map(String::from) {
            let outcome = AuditOutcome::Done;
            repeats.note(AuditEvent { outcome, detail, ..denial("ann", 1, "") }, at(0));
        }
        let changes = repeats.take_all().into_iter().filter(|it| it.outcome == AuditOutcome::Done);
        assert_eq!(Vec::from_iter(changes.map(|it| it.detail)), details);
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
        assert!(events.contains(&denial("bob", 1, "pay")));
    }
}
