//! What each kind of fault cost.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::episode::{Kind, Outcome};

#[derive(Default)]
pub(super) struct Table(BTreeMap<Kind, Vec<Outcome>>);

impl Table {
    pub(super) fn add(&mut self, kind: Kind, outcome: Outcome) {
        self.0.entry(kind).or_default().push(outcome);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "\n| Fault      | Times | Hit quorum leader | Pause, median | Pause, longest \
             | Recovery, longest | Hurt a bystander |\n|---|--:|--:|--:|--:|--:|--:|"
        )?;
        for (kind, outcomes) in &self.0 {
            let count = |test: fn(&Outcome) -> bool| outcomes.iter().filter(|it| test(it)).count();
            let sorted = |time: fn(&Outcome) -> Duration| {
                let mut seconds: Vec<_> =
                    outcomes.iter().map(|it| time(it).as_secs_f64()).collect();
                seconds.sort_by(f64::total_cmp);
                seconds
            };
            let (pauses, recoveries) = (sorted(|it| it.pause), sorted(|it| it.recovery));
            let times = outcomes.len();
            writeln!(
                formatter,
                "| {kind:<10} | {times:>5} | {:>17} | {:>11.1} s | {:>12.1} s | {:>15.1} s | {:>16} |",
                count(|it| it.hit_quorum_leader),
                pauses[times / 2],
                pauses[times - 1],
                recoveries[times - 1],
                count(|it| it.hurt_bystander),
            )?;
        }
        Ok(())
    }
}
