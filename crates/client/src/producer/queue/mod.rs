//! One partition's unacknowledged batches, and the rules that keep them in order.
//!
//! A batch gets its sequence number when it is first sent and keeps it, so a broker can tell a
//! resend from a new batch. After any failure everything unacknowledged is sent again from the
//! front, and replies to earlier sends are ignored.

use std::collections::VecDeque;

use bytes::Bytes;
use klamm_records::Compression;
use klamm_wire::ProducerEpoch;

use super::NewRecord;
use super::batch::{Identity, Load, Open, Sealed};

/// A broker recognises a resend of only this many of a producer's latest batches.
const IN_FLIGHT_MAX: usize = 5;

/// Names one send of one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket {
    round: u64,
    base_sequence: i32,
}

/// What new batches are like.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) compression: Compression,
    pub(super) bytes_max: usize,
}

#[derive(Debug)]
pub(super) struct Queue {
    /// `None` once its epochs have run out, until [`Queue::rename`].
    identity: Option<Identity>,
    sealed: VecDeque<Sealed>,
    /// What follows `sealed`. Only the last takes more records, and none is empty.
    open: VecDeque<Open>,
    next_sequence: i32,
    /// How many batches at the front of `sealed` were sent in this round.
    in_flight: usize,
    /// Rises with each failure.
    round: u64,
    /// Whether the leader has just shown that it knows this producer's sequence.
    ///
    /// A broker lets a producer that it does not know start anywhere. Were two batches in flight
    /// and the first refused for a passing reason, the second would be written ahead of it.
    established: bool,
    /// Whether there has been a failure since the last acknowledgement.
    troubled: bool,
}

impl Queue {
    pub(super) fn new(identity: Identity, next_sequence: i32) -> Queue {
        Queue {
            identity: Some(identity),
            sealed: VecDeque::new(),
            open: VecDeque::new(),
            next_sequence,
            in_flight: 0,
            round: 0,
            established: false,
            troubled: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.sealed.is_empty()
    }

    pub(super) fn is_troubled(&self) -> bool {
        self.troubled
    }

    pub(super) fn is_nameless(&self) -> bool {
        self.identity.is_none()
    }

    /// Gives the queue an identity that its partition has never seen, if it lacks one.
    pub(super) fn rename(&mut self, identity: Identity) {
        self.identity.get_or_insert(identity);
    }

    /// Adds a record. Returns whether it started a batch, which may give the sender work.
    pub(super) fn push(&mut self, record: &NewRecord<'_>, shape: Shape) -> bool {
        if let Some(last) = self.open.back_mut()
            && last.size() + record.size_bound() <= shape.bytes_max
        {
            last.push(record);
            return false;
        }
        let mut batch = Open::new(shape.compression);
        batch.push(record);
        self.open.push_back(batch);
        true
    }

    /// The next batch to send, if one may go now.
    ///
    /// A batch that is not full waits only while another is in flight, so batches grow with the
    /// load and an idle producer adds no delay.
    pub(super) fn next_send(&mut self) -> Option<(Ticket, Bytes)> {
        if self.in_flight >= if self.established { IN_FLIGHT_MAX } else { 1 } {
            return None;
        }
        if self.in_flight == self.sealed.len() && (self.in_flight == 0 || self.open.len() > 1) {
            let identity = self.identity?;
            let sealed = self.open.pop_front()?.seal(identity, self.next_sequence);
            self.next_sequence = sealed.next_sequence();
            self.sealed.push_back(sealed);
        }
        let batch = self.sealed.get(self.in_flight)?;
        self.in_flight += 1;
        let ticket = Ticket { round: self.round, base_sequence: batch.base_sequence };
        Some((ticket, batch.bytes.clone()))
    }

    /// How many unacknowledged batches are ahead of `ticket`'s, if its reply still counts.
    pub(super) fn position(&self, ticket: Ticket) -> Option<usize> {
        let mut sent = self.sealed.iter().take(self.in_flight);
        sent.position(|batch| batch.base_sequence == ticket.base_sequence)
            .filter(|_| ticket.round == self.round)
    }

    /// Drops an acknowledged batch, and those ahead of it: the broker took them first.
    pub(super) fn acknowledge(&mut self, ticket: Ticket) -> impl Iterator<Item = Load> {
        let count = self.position(ticket).map_or(0, |position| position + 1);
        if count > 0 {
            self.in_flight -= count;
            self.troubled = false;
            // The broker may forget a producer that falls idle.
            self.established = self.sealed.len() > count || !self.open.is_empty();
        }
        self.sealed.drain(..count).map(|batch| batch.load)
    }

    /// Starts a new round, in which every unacknowledged batch is sent again.
    pub(super) fn rewind(&mut self) {
        self.round += 1;
        self.in_flight = 0;
        self.established = false;
        self.troubled = !self.is_empty();
    }

    /// What the oldest unacknowledged batch holds.
    pub(super) fn front(&self) -> Option<&Load> {
        let open = self.open.front().map(|batch| &batch.load);
        self.sealed.front().map(|batch| &batch.load).or(open)
    }

    /// The tag of the oldest unacknowledged record.
    pub(super) fn front_tag(&self) -> Option<u64> {
        self.front()?.tags.first().copied()
    }

    /// Cuts the oldest batch, which was refused, in two before its record `cut`, and rewinds.
    /// Every record keeps its sequence number.
    pub(super) fn split_front(&mut self, cut: usize) {
        let (Some(identity), Some(whole)) = (self.identity, self.sealed.pop_front()) else {
            unreachable!("a batch that was sent is sealed, under an identity");
        };
        assert!((1..whole.load.tags.len()).contains(&cut), "cut {cut} leaves a batch empty");
        let [first, second] = whole.reopen(|at, _| Some(usize::from(at >= cut)));
        let first = first.seal(identity, whole.base_sequence);
        self.sealed.push_front(second.seal(identity, first.next_sequence()));
        self.sealed.push_front(first);
        self.rewind();
    }

    /// Takes out of the oldest batch, which was refused, the records that `remove` picks by index.
    ///
    /// That leaves a gap in the sequence numbers, so they start again in a new epoch (KIP-360).
    /// The broker has none of the later batches, since it takes none that follows a gap, and the
    /// new epoch keeps a stray copy of one from fitting in later.
    pub(super) fn remove_from_front(
        &mut self,
        mut remove: impl FnMut(usize, &NewRecord<'_>) -> bool,
    ) {
        while let Some(batch) = self.sealed.pop_back() {
            let oldest = self.sealed.is_empty();
            let [kept] = batch.reopen(|at, record| (!(oldest && remove(at, record))).then_some(0));
            if !kept.load.tags.is_empty() {
                self.open.push_front(kept);
            }
        }
        self.identity = self.identity.and_then(|Identity { id, epoch }| {
            Some(Identity { id, epoch: ProducerEpoch(epoch.0.checked_add(1)?) })
        });
        self.next_sequence = 0;
        self.rewind();
        self.troubled = false;
    }
}

#[cfg(test)]
mod tests;
