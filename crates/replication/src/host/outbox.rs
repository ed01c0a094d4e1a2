//! The reports that no image has settled yet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_metadata::{Finding, Partition, Report};
use klamm_wire::{Monotonic, PartitionId};

const RESEND_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Outbox {
    /// All of a partition's are about the state that the image has for it.
    letters: BTreeMap<PartitionId, Vec<Letter>>,
    /// Has the `due` of every letter, and perhaps of some that are gone.
    schedule: BTreeSet<(Monotonic, PartitionId)>,
}

struct Letter {
    report: Report,
    /// `None` once it is accepted.
    due: Option<Monotonic>,
    was_sent: bool,
}

impl Outbox {
    /// Drops the reports about any state but `partition`, and adds `findings` about that one.
    pub(super) fn update(
        &mut self,
        id: PartitionId,
        partition: Option<&Partition>,
        findings: Vec<Finding>,
        now: Monotonic,
    ) {
        let epochs = partition.map(|it| (it.leader_epoch, it.partition_epoch));
        let is_current = |letter: &Letter| {
            Some((letter.report.leader_epoch, letter.report.partition_epoch)) == epochs
        };
        if self.letters.get(&id).is_some_and(|letters| !letters.iter().any(is_current)) {
            self.letters.remove(&id);
        }
        let Some((leader_epoch, partition_epoch)) = epochs else { return };
        for finding in findings {
            self.add(Report { partition: id, leader_epoch, partition_epoch, finding }, now);
        }
    }

    pub(super) fn add(&mut self, report: Report, now: Monotonic) {
        let letters = self.letters.entry(report.partition).or_default();
        if letters.iter().all(|letter| letter.report != report) {
            self.schedule.insert((now, report.partition));
            letters.push(Letter { report, due: Some(now), was_sent: false });
        }
    }

    pub(super) fn take_due(&mut self, now: Monotonic) -> Vec<Report> {
        let mut reports = Vec::new();
        while let Some(&(_, id)) = self.schedule.first().filter(|(due, _)| *due <= now) {
            self.schedule.pop_first();
            let Some(letters) = self.letters.get_mut(&id) else { continue };
            letters.retain_mut(|letter| {
                if letter.due.is_none_or(|due| due > now) {
                    return true;
                }
                // Space may have been freed since. If not, the next refused batch says so again.
                if letter.was_sent && letter.report.finding == Finding::OutOfSpace {
                    return false;
                }
                reports.push(letter.report.clone());
                (letter.due, letter.was_sent) = (Some(now + RESEND_INTERVAL), true);
                self.schedule.insert((now + RESEND_INTERVAL, id));
                true
            });
        }
        reports
    }

    pub(super) fn deadline(&self) -> Option<Monotonic> {
        self.schedule.first().map(|&(due, _)| due)
    }

    pub(super) fn handle_acceptance(&mut self, report: &Report) {
        let letters = self.letters.get_mut(&report.partition).into_iter().flatten();
        letters.filter(|letter| letter.report == *report).for_each(|letter| letter.due = None);
    }
}
