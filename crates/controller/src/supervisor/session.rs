//! What the active controller has heard from one life of one broker.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_metadata::{Broker, ImageVersion};
use klamm_wire::{BrokerEpoch, Monotonic, Uuid};

use super::{Duty, FenceCause, Heartbeat};

pub(super) struct Session {
    pub(super) epoch: BrokerEpoch,
    /// When it was last heard from, or when its timer was last started if that is later.
    pub(super) silent_since: Monotonic,
    pub(super) health: Health,
    pub(super) adopted: ImageVersion,
    wants_to_stop: bool,
    /// It has been told that it may stop.
    pub(super) is_released: bool,
    failed_directories: BTreeSet<Uuid>,
    pub(super) standing: Standing,
    /// When it was first seen to have that standing, and in which image. The image that gave it
    /// that standing is no later.
    pub(super) standing_since: (Monotonic, ImageVersion),
}

/// The last news of a broker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Unheard,
    Well,
    Stuck,
    Refused,
}

/// What the image says of a broker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Serving,
    Stopping,
    Fenced,
}

impl Standing {
    fn of(broker: &Broker) -> Standing {
        match broker {
            Broker { fenced: true, .. } => Standing::Fenced,
            Broker { stopping: true, .. } => Standing::Stopping,
            Broker { .. } => Standing::Serving,
        }
    }
}

impl Session {
    pub(super) fn new(broker: &Broker, version: ImageVersion, now: Monotonic) -> Session {
        Session {
            epoch: broker.epoch,
            silent_since: now,
            health: Health::Unheard,
            adopted: ImageVersion::default(),
            wants_to_stop: false,
            is_released: false,
            failed_directories: BTreeSet::new(),
            standing: Standing::of(broker),
            standing_since: (now, version),
        }
    }

    pub(super) fn observe(&mut self, broker: &Broker, version: ImageVersion, now: Monotonic) {
        if broker.epoch != self.epoch {
            *self = Session::new(broker, version, now);
        } else if Standing::of(broker) != self.standing {
            (self.standing, self.standing_since) = (Standing::of(broker), (now, version));
        }
    }

    /// Heartbeats may overtake each other, so what cannot be undone in one life is never undone here.
    pub(super) fn hear(&mut self, heartbeat: &Heartbeat, broker: &Broker, now: Monotonic) {
        self.silent_since = now;
        self.health = if heartbeat.is_stuck { Health::Stuck } else { Health::Well };
        self.adopted = self.adopted.max(heartbeat.adopted);
        self.wants_to_stop |= heartbeat.is_stopping;
        let failed = heartbeat.offline_directories.iter();
        self.failed_directories.extend(failed.filter(|it| broker.directories.contains(it)));
    }

    /// What would bring `broker` into line with what has been heard.
    pub(super) fn duties(
        &self,
        broker: &Broker,
        timeout: Duration,
        now: Monotonic,
    ) -> impl Iterator<Item = Duty> + use<> {
        let (id, epoch) = (broker.id, broker.epoch);
        let directories = broker.directories.iter().copied();
        let failed: Vec<_> =
            directories.filter(|it| self.failed_directories.contains(it)).collect();
        let failure = (!failed.is_empty()).then_some(Duty::FailDirectories(id, epoch, failed));

        let has_seen_standing =
            self.health == Health::Well && self.adopted >= self.standing_since.1;
        let change = match (self.standing, self.cause_to_fence(timeout, now), self.wants_to_stop) {
            (Standing::Fenced, None, false) if has_seen_standing => Some(Duty::Unfence(id, epoch)),
            (Standing::Fenced, ..) => None,
            (_, Some(cause), _) => Some(Duty::Fence(id, epoch, cause)),
            (Standing::Serving, None, true) => Some(Duty::HandOver(id, epoch)),
            (_, None, _) => None,
        };
        // Directories go first, so that a broker that returns is not elected for what it has lost.
        failure.into_iter().chain(change)
    }

    fn cause_to_fence(&self, timeout: Duration, now: Monotonic) -> Option<FenceCause> {
        let silence = now.since(self.silent_since);
        match self.health {
            _ if self.is_released => Some(FenceCause::Stopped),
            Health::Refused => Some(FenceCause::Refused),
            Health::Stuck => Some(FenceCause::Stuck),
            Health::Unheard | Health::Well => {
                (silence >= timeout).then_some(FenceCause::Silent(silence))
            }
        }
    }
}
