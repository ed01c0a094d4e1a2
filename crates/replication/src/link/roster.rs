//! The replicas on one link, and how they differ from what the leader's session holds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use klamm_wire::messages::fetch::{
    FetchPartition, FetchRequest, FetchTopic, ForgottenTopic, PartitionData,
};
use klamm_wire::{Monotonic, Now, PartitionId};

use super::backoff::{Backoff, rest_for};
use super::{LinkAction, LinkId, Nudge, Setback};
use crate::replica::Applied;
use crate::throttle::{Backlog, Bill};
use crate::{Chore, FollowError, Replica};

/// A leader admits a follower only on hearing from it, and may not be able to just then. One that
/// is waiting repeats itself after this long, and then half as often each time.
const REMINDER_FIRST: Duration = Duration::from_millis(100);
const REMINDER_LONGEST: Duration = Duration::from_secs(5);
/// How many failures in a row can be put down to news that travels slowly: about five seconds.
const RACE_FAILURES_MAX: u32 = 12;
/// How many others are not worth a line in the log: about half a second.
const BRIEF_FAILURES_MAX: u32 = 7;

pub(super) struct Roster {
    link: LinkId,
    entries: BTreeMap<PartitionId, Entry>,
    /// The entries to look at for the next request.
    changed: Vec<PartitionId>,
    /// Each entry's `timer`.
    timers: BTreeSet<(Monotonic, PartitionId)>,
    /// How many entries have a replica.
    members: usize,
    /// How many entries are in the session.
    listed: usize,
    /// Whether a replica has something to ask that should not wait for a long poll to end.
    has_news: bool,
    /// The least pause for a partition of the last request.
    rest: Duration,
    pub(super) actions: VecDeque<LinkAction>,
}

#[derive(Default)]
struct Entry {
    /// `None` once it has left, until the session has forgotten it too.
    replica: Option<Replica>,
    /// What the session holds.
    sent: Option<FetchPartition>,
    /// Whether to send its position even if the session holds it.
    must_repeat: bool,
    /// It stays out of the session until its timer, or a nudge.
    is_paused: bool,
    is_trimming: bool,
    timer: Option<Monotonic>,
    backoff: Backoff,
    reminder: Duration,
    backlog: Backlog,
}

impl Roster {
    pub(super) fn new(link: LinkId) -> Roster {
        Roster {
            link,
            entries: BTreeMap::new(),
            changed: Vec::new(),
            timers: BTreeSet::new(),
            members: 0,
            listed: 0,
            has_news: false,
            rest: Duration::ZERO,
            actions: VecDeque::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members == 0
    }

    pub(super) fn has_news(&self) -> bool {
        self.has_news
    }

    pub(super) fn deadline(&self) -> Option<Monotonic> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub(super) fn handle_nudge(&mut self, Nudge { replica, failure }: Nudge, now: Monotonic) {
        let Some(replica) = replica.upgrade() else { return };
        let id = replica.log().partition();
        if !replica.is_on(self.link) {
            // Another replica of the partition, in another directory, may have taken its place.
            let entry = self.entries.get_mut(&id);
            if entry.and_then(|entry| entry.replica.take_if(|own| own.is(&replica))).is_some() {
                self.members -= 1;
                self.set_timer(id, None);
                self.changed.push(id);
            }
            return;
        }
        let entry = self.entries.entry(id).or_default();
        self.members += usize::from(entry.replica.replace(replica).is_none());
        (entry.is_trimming, entry.reminder) = (false, Duration::ZERO);
        match failure {
            Some(error) => self.handle_error(id, error, now),
            None => self.resume(id),
        }
    }

    pub(super) fn handle_time(&mut self, now: Monotonic) {
        while let Some(&(_, id)) = self.timers.first().filter(|(due, _)| *due <= now) {
            self.resume(id);
        }
    }

    fn resume(&mut self, id: PartitionId) {
        self.set_timer(id, None);
        if let Some(entry) = self.entries.get_mut(&id) {
            (entry.is_paused, entry.must_repeat) = (false, true);
            self.changed.push(id);
            self.has_news = true;
        }
    }

    fn set_timer(&mut self, id: PartitionId, due: Option<Monotonic>) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        if let Some(old) = std::mem::replace(&mut entry.timer, due) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(due.map(|due| (due, id)));
    }

    /// Notes that the leader's session is gone, so that the next request lists everything.
    pub(super) fn forget_session(&mut self) {
        if std::mem::take(&mut self.listed) > 0 {
            self.entries.values_mut().for_each(|entry| entry.sent = None);
            self.changed = self.entries.keys().copied().collect();
        }
    }

    /// Adds to `request` what has changed, and says whether the session then holds anything.
    pub(super) fn fill(&mut self, request: &mut FetchRequest, now: Monotonic) -> bool {
        self.has_news = false;
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_unstable();
        changed.dedup();
        self.rest = rest_for(changed.len());
        for id in changed.drain(..) {
            let wanted = self.position(id, now);
            let Some(entry) = self.entries.get_mut(&id) else { continue };
            let must_repeat = std::mem::take(&mut entry.must_repeat);
            match (&wanted, &entry.sent) {
                (Some(wanted), sent) if must_repeat || sent.as_ref() != Some(wanted) => {
                    self.listed += usize::from(sent.is_none());
                    list(&mut request.topics, id, wanted.clone());
                }
                (None, Some(_)) => {
                    self.listed -= 1;
                    forget(&mut request.forgotten_topics_data, id);
                }
                _ => {}
            }
            entry.sent = wanted;
            if entry.replica.is_none() {
                self.entries.remove(&id);
            }
        }
        self.changed = changed;
        self.listed > 0
    }

    /// What the session should hold for `id`.
    fn position(&mut self, id: PartitionId, now: Monotonic) -> Option<FetchPartition> {
        let entry = self.entries.get_mut(&id).filter(|entry| !entry.is_paused)?;
        let replica = entry.replica.as_ref()?;
        let next = replica.next_fetch(self.link)?;
        if next.needs_trim && !std::mem::replace(&mut entry.is_trimming, true) {
            self.actions.push_back(LinkAction::Run(Chore::trim(replica)));
        }
        if next.seeks_admission && entry.timer.is_none() {
            let doubled = (2 * entry.reminder).max(self.rest);
            entry.reminder = doubled.clamp(REMINDER_FIRST, REMINDER_LONGEST);
            let due = now + entry.reminder;
            self.set_timer(id, Some(due));
        }
        Some(next.request)
    }

    pub(super) fn handle_answer(
        &mut self,
        id: PartitionId,
        answer: &PartitionData,
        bill: &mut Bill,
        now: Now,
    ) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let (Some(replica), Some(asked)) = (&entry.replica, &entry.sent) else { return };
        self.changed.push(id);
        match replica.handle_fetched(self.link, asked, answer, now) {
            // The leader takes this answer as heard, unless the replica asks again.
            Ok(Applied::Stale) => entry.must_repeat = true,
            Ok(Applied::Appended(delivery)) => {
                entry.backoff = Backoff::default();
                bill.add(self.link.lane, delivery, &mut entry.backlog, now.monotonic);
            }
            Ok(Applied::Blocked(chore)) => {
                entry.is_paused = true;
                self.set_timer(id, None);
                self.actions.push_back(LinkAction::Run(chore));
            }
            Err(error) => self.handle_error(id, error, now.monotonic),
        }
    }

    fn handle_error(&mut self, id: PartitionId, error: FollowError, now: Monotonic) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let pause = entry.backoff.next().max(self.rest);
        let routine = if error.is_race() { RACE_FAILURES_MAX } else { BRIEF_FAILURES_MAX };
        if let Some(replica) = entry.replica.as_ref().filter(|_| entry.backoff.is_notable(routine))
        {
            let (topic, index) = (replica.log().topic().into(), id.index);
            self.actions.push_back(LinkAction::Warn(Setback::Partition { topic, index, error }));
        }
        entry.is_paused = true;
        self.changed.push(id);
        self.set_timer(id, Some(now + pause));
    }
}

fn list(topics: &mut Vec<FetchTopic>, id: PartitionId, partition: FetchPartition) {
    let topic_id = id.topic.0;
    match topics.last_mut().filter(|last| last.topic_id == topic_id) {
        Some(last) => last.partitions.push(partition),
        None => {
            topics.push(FetchTopic { topic_id, partitions: vec![partition], ..Default::default() });
        }
    }
}

fn forget(topics: &mut Vec<ForgottenTopic>, id: PartitionId) {
    let topic_id = id.topic.0;
    match topics.last_mut().filter(|last| last.topic_id == topic_id) {
        Some(last) => last.partitions.push(id.index),
        None => {
            let partitions = vec![id.index];
            topics.push(ForgottenTopic { topic_id, partitions, ..Default::default() });
        }
    }
}
