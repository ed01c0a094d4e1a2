//! Teams: who owns which names, and how much may be kept under them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use klamm_wire::messages::klamm_governance::TeamData;
use klamm_wire::{NodeId, Str};
use serde::{Deserialize, Serialize};

use crate::{Image, Topic};

/// In front of a team's prefix, it lets everyone read.
pub const PUBLIC_MARK: &str = "public.";
/// In front of a team's prefix, it says what holds anyway.
pub const PRIVATE_MARK: &str = "private.";

/// The topic setting that says who answers for it.
pub const OWNER_SETTING: &str = "klamm.owner";
/// The topic setting that says what it holds.
pub const DESCRIPTION_SETTING: &str = "klamm.description";
/// The topic setting that lets everyone read it, or not, whatever its name.
pub const PUBLIC_SETTING: &str = "klamm.public";

/// `name` without [`PUBLIC_MARK`] or [`PRIVATE_MARK`].
pub fn unmarked(name: &str) -> &str {
    name.strip_prefix(PUBLIC_MARK).or(name.strip_prefix(PRIVATE_MARK)).unwrap_or(name)
}

/// The owner of some prefixes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Team {
    /// Its name.
    pub name: String,
    /// What it does, or how to reach it.
    pub description: String,
    /// How the [`unmarked`] names that it owns begin. No prefix of any team begins another.
    pub prefixes: BTreeSet<String>,
    /// Principals, such as `User:alice`.
    pub members: BTreeSet<String>,
    /// The most partitions that its topics may have between them.
    pub partitions_max: Option<u64>,
    /// The most bytes that those may hold, counting each partition once.
    pub bytes_max: Option<u64>,
}

impl Team {
    /// Its topics in `image`.
    pub fn topics<'a>(&'a self, image: &'a Image) -> impl Iterator<Item = &'a Arc<Topic>> {
        let under = move |mark: &'static str, prefix: &'a str| {
            let start = format!("{mark}{prefix}");
            let first = (Included(start.as_str()), Unbounded);
            let topics = image.by_name.range::<_, str>(first).map(|(_, topic)| topic);
            let topics = topics.take_while(|topic| topic.name.starts_with(&start));
            // A short prefix, such as `p`, also begins a mark.
            let has_mark = |name: &str| name.len() - unmarked(name).len() == mark.len();
            topics.filter(|topic| has_mark(&topic.name) && !topic.is_internal()).collect::<Vec<_>>()
        };
        self.prefixes.iter().flat_map(move |prefix| {
            ["", PRIVATE_MARK, PUBLIC_MARK].into_iter().flat_map(move |mark| under(mark, prefix))
        })
    }
}

/// For each team that has any, the size of the partitions that one broker leads.
pub type TeamBytes = BTreeMap<String, u64>;

/// Every team of a cluster, and the bytes that each holds.
///
/// Produce looks names up here, and teams are few and change seldom, so the maps are plain ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Teams {
    by_name: Arc<BTreeMap<String, Arc<Team>>>,
    by_prefix: Arc<BTreeMap<String, Arc<Team>>>,
    /// Only live brokers are here, since only they lead.
    reports: Arc<BTreeMap<NodeId, Arc<TeamBytes>>>,
    /// The sums of `reports`.
    totals: Arc<TeamBytes>,
}

impl Teams {
    /// The team called `name`.
    pub fn get(&self, name: &str) -> Option<&Arc<Team>> {
        self.by_name.get(name)
    }

    /// Every team, in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Team>> {
        self.by_name.values()
    }

    /// Whether there is no team.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// The team under one of whose prefixes `name` is.
    pub fn owner_of(&self, name: &str) -> Option<&Arc<Team>> {
        let name = unmarked(name);
        // Prefixes do not overlap, so only the last that sorts no later than the name can begin it.
        let mut candidates = self.by_prefix.range::<str, _>((Unbounded, Included(name)));
        let (prefix, team) = candidates.next_back()?;
        name.starts_with(prefix.as_str()).then_some(team)
    }

    /// The size of a team's partitions, as their leaders last reported it.
    pub fn bytes_of(&self, team: &str) -> u64 {
        self.totals.get(team).copied().unwrap_or(0)
    }

    /// Whether `team` has spent its budget of bytes.
    pub fn is_full(&self, team: &Team) -> bool {
        team.bytes_max.is_some_and(|budget| self.bytes_of(&team.name) >= budget)
    }

    /// What `broker` last reported.
    pub fn report_of(&self, broker: NodeId) -> &TeamBytes {
        static NONE: TeamBytes = TeamBytes::new();
        self.reports.get(&broker).map_or(&NONE, |report| report)
    }

    pub(crate) fn reports(&self) -> impl Iterator<Item = (NodeId, &Arc<TeamBytes>)> {
        self.reports.iter().map(|(&broker, bytes)| (broker, bytes))
    }

    pub(crate) fn set(&mut self, team: &Arc<Team>) {
        self.remove(&team.name);
        let owned = team.prefixes.iter().map(|prefix| (prefix.clone(), team.clone()));
        Arc::make_mut(&mut self.by_prefix).extend(owned);
        Arc::make_mut(&mut self.by_name).insert(team.name.clone(), team.clone());
    }

    pub(crate) fn remove(&mut self, name: &str) {
        let Some(team) = Arc::make_mut(&mut self.by_name).remove(name) else { return };
        for prefix in &team.prefixes {
            // An earlier record of the same change may have handed it to another team.
            if self.by_prefix.get(prefix).is_some_and(|owner| owner.name == name) {
                Arc::make_mut(&mut self.by_prefix).remove(prefix);
            }
        }
    }

    pub(crate) fn set_report(&mut self, broker: NodeId, bytes: &Arc<TeamBytes>) {
        if **bytes == *self.report_of(broker) {
            return;
        }
        let reports = Arc::make_mut(&mut self.reports);
        match bytes.is_empty() {
            true => reports.remove(&broker),
            false => reports.insert(broker, bytes.clone()),
        };
        let mut totals = TeamBytes::new();
        for (team, &bytes) in reports.values().flat_map(|report| report.iter()) {
            let total = totals.entry(team.clone()).or_default();
            *total = total.saturating_add(bytes);
        }
        self.totals = Arc::new(totals);
    }
}

impl From<&Team> for TeamData {
    fn from(team: &Team) -> TeamData {
        let texts = |set: &BTreeSet<String>| set.iter().map(|it| it.as_str().into()).collect();
        let budget = |max: Option<u64>| max.map_or(-1, |max| max.try_into().unwrap_or(i64::MAX));
        TeamData {
            name: team.name.as_str().into(),
            description: team.description.as_str().into(),
            prefixes: texts(&team.prefixes),
            members: texts(&team.members),
            partitions_max: budget(team.partitions_max),
            bytes_max: budget(team.bytes_max),
        }
    }
}

impl From<&TeamData> for Team {
    fn from(data: &TeamData) -> Team {
        Team {
            name: data.name.to_string(),
            description: data.description.to_string(),
            prefixes: data.prefixes.iter().map(Str::to_string).collect(),
            members: data.members.iter().map(Str::to_string).collect(),
            partitions_max: data.partitions_max.try_into().ok(),
            bytes_max: data.bytes_max.try_into().ok(),
        }
    }
}

/// As in `prefixes sales., at most 100 partitions, members User:alice`.
impl fmt::Display for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |what: &str, set: &BTreeSet<String>| {
            let items = Vec::from_iter(set.iter().map(String::as_str)).join(" ");
            (!set.is_empty()).then(|| format!("{what} {items}"))
        };
        let parts = [
            listed("prefixes", &self.prefixes),
            self.partitions_max.map(|max| format!("at most {max} partitions")),
            self.bytes_max.map(|max| format!("at most {max} bytes")),
            listed("members", &self.members),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
