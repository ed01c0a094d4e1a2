//! Deciding when a broker tells the controller how large the teams' partitions are.
//!
//! Each report is an entry in the metadata log, so a broker reports only what matters: a change of
//! a hundredth of a budget, one that starts or may end a refusal, and now and then the rest.

use std::time::Duration;

use foldhash::HashMap;
use klamm_metadata::{Team, TeamBytes, Teams};
use klamm_wire::{Monotonic, NodeId, PartitionId};

/// How often a broker measures.
pub const MEASURE_INTERVAL: Duration = Duration::from_millis(500);
/// A new leader leaves a partition out for this long, in which the old one reports that it is gone.
/// Counting it twice could refuse a team that is within its budget.
const HANDOVER: Duration = Duration::from_millis(1500);
/// A small change waits this long after the last report.
const REFRESH_INTERVAL: Duration = Duration::from_secs(15);
const STEPS_PER_BUDGET: u64 = 100;

/// What one broker remembers between measurements.
#[derive(Debug, Default)]
pub struct TeamSizes {
    led_since: HashMap<PartitionId, Monotonic>,
    reported_at: Option<Monotonic>,
}

impl TeamSizes {
    /// Takes each of the teams' partitions that `broker` leads, with its size, and gives the report
    /// to send, if one is due. `teams` shows what has arrived, so a lost report is given again.
    pub fn measure<'a>(
        &mut self,
        broker: NodeId,
        teams: &Teams,
        led: impl IntoIterator<Item = (&'a Team, PartitionId, u64)>,
        now: Monotonic,
    ) -> Option<TeamBytes> {
        let earlier = std::mem::take(&mut self.led_since);
        let mut sizes = TeamBytes::new();
        for (team, partition, bytes) in led {
            let since = earlier.get(&partition).copied().unwrap_or(now);
            self.led_since.insert(partition, since);
            if bytes == 0 || now.since(since) < HANDOVER {
                continue;
            }
            match sizes.get_mut(&team.name) {
                Some(sum) => *sum += bytes,
                None => _ = sizes.insert(team.name.clone(), bytes),
            }
        }
        let reported = teams.report_of(broker);
        let matters = |team: &Team| {
            let Some(budget) = team.bytes_max else { return false };
            let [old, new] = [reported, &sizes].map(|it| it.get(&team.name).copied().unwrap_or(0));
            let total = teams.bytes_of(&team.name).saturating_sub(old).saturating_add(new);
            old.abs_diff(new) > budget / STEPS_PER_BUDGET
                || if teams.is_full(team) { new < old } else { total >= budget }
        };
        let is_stale = self.reported_at.is_none_or(|at| now.since(at) >= REFRESH_INTERVAL);
        let is_due = sizes != *reported && (is_stale || teams.iter().any(|team| matters(team)));
        if is_due {
            self.reported_at = Some(now);
        }
        is_due.then_some(sizes)
    }
}

#[cfg(test)]
mod tests {
    use klamm_metadata::{Image, Record};
    use klamm_wire::{TopicId, Uuid};

    use super::*;

    /// Brokers 0 and 1, and one team with a budget of 10,000 bytes.
    struct Story {
        image: Image,
        brokers: [TeamSizes; 2],
        now: Monotonic,
    }

    impl Story {
        fn new() -> Story {
            let mut image = Image::default();
            let team = Team { name: "t".into(), bytes_max: Some(10_000), ..Team::default() };
            image.apply(&Record::Team(team.into())).unwrap();
            Story { image, brokers: Default::default(), now: Monotonic::default() }
        }

        /// Has `broker` measure these partitions, and says whether it reported.
        fn measure(&mut self, broker: usize, led: &[(i32, u64)]) -> bool {
            let (teams, node) = (self.image.teams().clone(), NodeId(broker as i32));
            let led = led.iter().map(|&(index, bytes)| {
                (&**teams.get("t").unwrap(), PartitionId { topic: TopicId(Uuid(1)), index }, bytes)
            });
            let report = self.brokers[broker].measure(node, &teams, led, self.now);
            let record =
                report.map(|bytes| Record::TeamBytes { broker: node, bytes: bytes.into() });
            record.map(|record| self.image.apply(&record).unwrap()).is_some()
        }

        fn bytes(&self) -> u64 {
            self.image.teams().bytes_of("t")
        }
    }

    #[test]
    fn only_what_matters_is_reported_at_once() {
        let mut story = Story::new();
        assert!(!story.measure(0, &[(0, 0)]));
        story.now = story.now + HANDOVER;
        let reports = [5000, 5050, 9990, 10_000, 10_050, 9999, 9998]
            .map(|bytes| story.measure(0, &[(0, bytes)]));
        assert_eq!(reports, [true, false, true, true, false, true, false]);
        story.now = story.now + REFRESH_INTERVAL;
        assert!(story.measure(0, &[(0, 9998)]));
        story.now = story.now + REFRESH_INTERVAL;
        assert!(!story.measure(0, &[(0, 9998)]), "an idle cluster writes nothing");
    }

    #[test]
    fn a_partition_that_changes_leader_is_not_counted_twice() {
        let mut story = Story::new();
        story.measure(0, &[(0, 6000)]);
        story.now = story.now + HANDOVER;
        story.measure(0, &[(0, 6000)]);
        story.measure(1, &[(0, 6000)]);
        assert_eq!(story.bytes(), 6000);
        story.now = story.now + MEASURE_INTERVAL;
        story.measure(0, &[]);
        story.now = story.now + HANDOVER;
        story.measure(1, &[(0, 6000)]);
        assert_eq!(story.bytes(), 6000);
    }
}
