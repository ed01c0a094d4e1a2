//! Which topics the members of a group read: those that they name, and those that their patterns
//! match.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use klamm_coordinator::Pattern;
use klamm_metadata::{Image, ImageVersion, Topic};

use super::Context;
use crate::Name;
use crate::tally::Tally;

/// Roughly what a topic's name costs in memory besides its text.
const NAME_OVERHEAD_BYTES: usize = 64;
/// What a compiled pattern is taken to cost in memory.
const PATTERN_BYTES: usize = 64 << 10;
/// It is odd, so multiplying loses no bit and a change to one word always shows.
const HASH_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subscription {
    pub(super) names: BTreeSet<Name>,
    /// Never empty.
    pub(super) pattern: Option<Name>,
}

impl Subscription {
    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.pattern.is_none()
    }

    /// About how much room it takes in a record.
    pub(super) fn stored_bytes(&self) -> usize {
        self.names.iter().chain(&self.pattern).map(|text| text.len() + 1).sum()
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        let compiled = if self.pattern.is_some() { PATTERN_BYTES } else { 0 };
        self.stored_bytes() + self.names.len() * NAME_OVERHEAD_BYTES + compiled
    }
}

/// Which topics the sender of a heartbeat may know of, where there is an authorizer.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    /// The answers stay the same while this does.
    pub version: ImageVersion,
    /// Whether it may describe the topic of this name.
    pub may_describe: &'a dyn Fn(&str) -> bool,
}

/// What one pattern matches.
#[derive(Debug, Default)]
struct Matches {
    /// `None` until it is first needed, so that loading a shard compiles nothing.
    compiled: Option<Pattern>,
    topics: BTreeSet<Name>,
    /// Under an authorizer, the matches that no member's [`Sight`] has let into `topics`.
    hidden: BTreeSet<Name>,
    /// The version of the last sight, unless a topic has matched since.
    reviewed: Option<ImageVersion>,
}

/// Members with equal subscriptions share one, so a large group costs little more than a small one.
#[derive(Debug, Default)]
pub(super) struct Subscriptions {
    distinct: Tally<Arc<Subscription>>,
    /// How many of the distinct subscriptions have each pattern.
    patterns: Tally<Name>,
    matches: BTreeMap<Name, Matches>,
    /// The patterns that have come, and may not be in `matches` yet.
    new_patterns: BTreeSet<Name>,
    /// Those that came in this step along with named topics, and so are new only from the next.
    /// As in Kafka, their members are first given just what they name.
    deferred_patterns: BTreeSet<Name>,
    /// The patterns that have gone in this step, though they may have come again.
    dropped_patterns: BTreeSet<Name>,
    /// How many distinct subscriptions name each topic, and how many patterns match it.
    topics: Tally<Name>,
    bytes: usize,
    /// The patterns whose records are out of date.
    pub(super) unsaved: BTreeSet<Name>,
}

impl Subscriptions {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn contains(&self, subscription: &Arc<Subscription>) -> bool {
        self.distinct.count(subscription) > 0
    }

    /// Counts a member's subscription, and swaps it for an equal one that is already here.
    pub(super) fn add(&mut self, subscription: &mut Arc<Subscription>) {
        if let Some(shared) = self.distinct.get(subscription) {
            *subscription = shared.clone();
        }
        if self.distinct.add(subscription.clone()) {
            self.bytes += subscription.bytes();
            subscription.names.iter().for_each(|name| _ = self.topics.add(name.clone()));
            let first = subscription.pattern.clone().filter(|it| self.patterns.add(it.clone()));
            match subscription.names.is_empty() {
                true => self.new_patterns.extend(first),
                false => self.deferred_patterns.extend(first),
            }
        }
    }

    pub(super) fn remove(&mut self, subscription: &Arc<Subscription>) {
        if self.distinct.remove(subscription) {
            self.bytes -= subscription.bytes();
            subscription.names.iter().for_each(|name| _ = self.topics.remove(name));
            let last = subscription.pattern.clone().filter(|it| self.patterns.remove(it));
            self.dropped_patterns.extend(last);
        }
    }

    /// Whether any member reads `topic`, or would if it existed.
    pub(super) fn has_topic(&self, topic: &str) -> bool {
        self.topics.count(topic) > 0
    }

    pub(super) fn covers(&self, subscription: &Subscription, topic: &str) -> bool {
        subscription.names.contains(topic)
            || self.matched_by(subscription).is_some_and(|topics| topics.contains(topic))
    }

    /// A topic that is both named and matched comes twice.
    pub(super) fn topics_of<'a>(
        &'a self,
        subscription: &'a Subscription,
    ) -> impl Iterator<Item = &'a Name> {
        subscription.names.iter().chain(self.matched_by(subscription).into_iter().flatten())
    }

    fn matched_by(&self, subscription: &Subscription) -> Option<&BTreeSet<Name>> {
        self.matched(subscription.pattern.as_deref()?)
    }

    pub(super) fn matched(&self, pattern: &str) -> Option<&BTreeSet<Name>> {
        self.matches.get(pattern).map(|matches| &matches.topics)
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = &Name> {
        self.matches.keys()
    }

    /// Takes what `pattern` matched from its record, which may have outlived its members.
    pub(super) fn restore_matches(&mut self, pattern: Name, topics: BTreeSet<Name>) {
        topics.iter().for_each(|name| _ = self.topics.add(name.clone()));
        self.matches.insert(pattern.clone(), Matches { topics, ..Matches::default() });
        self.dropped_patterns.insert(pattern);
    }

    /// Finds the topics of the patterns that are new, and gives one of those.
    pub(super) fn match_new_patterns(&mut self, context: Context<'_>) -> Option<Name> {
        let mut matched = None;
        for pattern in mem::take(&mut self.new_patterns) {
            if self.patterns.count(&pattern) > 0 && !self.matches.contains_key(&pattern) {
                self.matches.insert(pattern.clone(), Matches::default());
                self.rematch(context, &pattern, context.image().topics().map(|topic| &topic.name));
                self.unsaved.insert(matched.insert(pattern).clone());
            }
        }
        matched
    }

    /// Forgets the patterns that no member has any more.
    pub(super) fn end_step(&mut self) {
        self.new_patterns.append(&mut self.deferred_patterns);
        for pattern in mem::take(&mut self.dropped_patterns) {
            if self.patterns.count(&pattern) == 0 {
                self.new_patterns.remove(&pattern);
                let Some(unused) = self.matches.remove(&pattern) else { continue };
                unused.topics.iter().for_each(|name| _ = self.topics.remove(name));
                self.unsaved.insert(pattern);
            }
        }
    }

    /// Has every pattern look again at the topic of this name, which may have come or gone.
    pub(super) fn rematch_topic(&mut self, context: Context<'_>, name: &Name) {
        for pattern in self.patterns().cloned().collect::<Vec<_>>() {
            self.rematch(context, &pattern, [name]);
        }
    }

    pub(super) fn rematch_all(&mut self, context: Context<'_>) {
        for pattern in self.patterns().cloned().collect::<Vec<_>>() {
            let Matches { topics, hidden, .. } = &self.matches[&pattern];
            let matched = topics | hidden;
            let existing = context.image().topics().map(|topic| &topic.name);
            self.rematch(context, &pattern, matched.iter().chain(existing));
        }
    }

    fn rematch<'a>(
        &mut self,
        context: Context<'_>,
        pattern: &Name,
        names: impl IntoIterator<Item = &'a Name>,
    ) {
        let Some(Matches { compiled, topics, hidden, reviewed }) = self.matches.get_mut(pattern)
        else {
            return;
        };
        if compiled.is_none() {
            *compiled = Pattern::new(pattern).ok();
        }
        let Some(compiled) = compiled else { return };
        let is_guarded = context.settings.broker.authorizer_class_name.is_some();
        for name in names {
            let is_match = compiled.matches(name) && context.image().topic_named(name).is_some();
            hidden.remove(name);
            if is_match && is_guarded && !topics.contains(name) {
                hidden.insert(name.clone());
                *reviewed = None;
                continue;
            } else if is_match && topics.insert(name.clone()) {
                self.topics.add(name.clone());
            } else if !is_match && topics.remove(name) {
                self.topics.remove(name);
            } else {
                continue;
            }
            self.unsaved.insert(pattern.clone());
        }
    }

    /// Makes the topics of `pattern` those of its matches that are in `sight`, and says whether that
    /// changed them. As in Kafka, members with one pattern are taken to have the same rights.
    pub(super) fn review(&mut self, pattern: &Name, sight: Sight<'_>) -> bool {
        let Some(matches) = self.matches.get_mut(pattern) else { return false };
        if matches.reviewed.replace(sight.version) == Some(sight.version) {
            return false;
        }
        let lost = Vec::from_iter(matches.topics.extract_if(.., |it| !(sight.may_describe)(it)));
        let gained = Vec::from_iter(matches.hidden.extract_if(.., |it| (sight.may_describe)(it)));
        if lost.is_empty() && gained.is_empty() {
            return false;
        }
        lost.iter().for_each(|name| _ = self.topics.remove(name));
        gained.iter().for_each(|name| _ = self.topics.add(name.clone()));
        matches.hidden.extend(lost);
        matches.topics.extend(gained);
        self.unsaved.insert(pattern.clone());
        true
    }

    /// The topics that the group reads.
    pub(super) fn existing<'a>(&self, image: &'a Image) -> impl Iterator<Item = &'a Arc<Topic>> {
        self.topics.keys().filter_map(|name| image.topic_named(name))
    }

    /// Changes when a topic that the group reads is created, grows or is deleted. It is stored, so
    /// it must come out the same on every node.
    pub(super) fn hash(&self, image: &Image) -> i64 {
        let hash = self.existing(image).fold(0_u64, |hash, topic| {
            let id = topic.id.0.0;
            let words = [(id >> 64) as u64, id as u64, topic.partition_count() as u64];
            let mix =
                |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(HASH_FACTOR);
            words.into_iter().fold(hash, mix)
        });
        hash as i64
    }
}
