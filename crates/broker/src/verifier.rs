//! Gets the coordinator's word for a write that would open a transaction in a partition.

use std::mem;

use klamm_coordinator::Producer;
use klamm_replication::{Admission, Replica, ReplicaError, TransactionProtocol};
use klamm_wire::{ErrorCode, LeaderEpoch, Str};

use crate::clock;
use crate::transactions::{Enlistment, Transactions};

/// How often the coordinator is asked, if a marker or an election overtakes each answer.
const ROUNDS_MAX: usize = 3;

/// What a client's version of a request says about it (KIP-890).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Generation {
    /// It adds partitions to its transaction itself.
    Classic,
    /// It does too, and understands TRANSACTION_ABORTABLE.
    Abortable,
    /// Its writes add their partitions, and each of its transactions has its own epoch.
    Implicit,
}

/// Who writes in a transaction.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub(crate) transactional_id: &'a str,
    pub(crate) producer: Producer,
    pub(crate) generation: Generation,
}

/// Why a write may not go ahead.
#[derive(Debug)]
pub(crate) enum Denial {
    Replica(ReplicaError),
    /// In a code that the writer understands.
    Coordinator(ErrorCode),
}

impl Writer<'_> {
    /// Sees to it that each replica takes the writer's batches. It asks the coordinator once for
    /// all whose transaction is not open yet, and not at all if there is none.
    pub(crate) async fn verify(
        self,
        transactions: &Transactions,
        replicas: &[Replica],
    ) -> Vec<Result<(), Denial>> {
        let overtaken = || Err(Denial::Replica(ReplicaError::Unverified));
        let mut outcomes: Vec<_> = replicas.iter().map(|_| overtaken()).collect();
        let mut undecided: Vec<_> = (0..replicas.len()).collect();
        for _ in 0..ROUNDS_MAX {
            let (mut guards, mut partitions, mut newest_coordinator) =
                (Vec::new(), Vec::new(), None);
            for at in mem::take(&mut undecided) {
                let log = replicas[at].log();
                match self.admit(&replicas[at]) {
                    Ok(Admission::Open) => outcomes[at] = Ok(()),
                    Ok(Admission::Verify(guard)) => {
                        guards.push((at, guard));
                        let topic = Str::from(&*replicas[at].config().topic);
                        partitions.push((topic, log.partition().index));
                        let known = log.producer(self.producer.id, clock::now());
                        newest_coordinator =
                            newest_coordinator.max(known.and_then(|it| it.coordinator_epoch));
                    }
                    Err(error) => outcomes[at] = Err(Denial::Replica(error)),
                }
            }
            if guards.is_empty() {
                break;
            }
            let answers = self.ask(transactions, &partitions, newest_coordinator);
            for ((at, guard), answer) in guards.into_iter().zip(answers.await) {
                let answer = answer.map_err(|code| Denial::Coordinator(self.translate(code)));
                outcomes[at] = answer.and_then(|()| {
                    replicas[at].confirm_transactional(guard).map_err(Denial::Replica)
                });
                if let Err(Denial::Replica(ReplicaError::Unverified)) = outcomes[at] {
                    undecided.push(at);
                }
            }
        }
        outcomes
    }

    /// Asks a coordinator that is no older than any that has sent these partitions a marker.
    async fn ask(
        self,
        transactions: &Transactions,
        partitions: &[(Str, i32)],
        newest_coordinator: Option<LeaderEpoch>,
    ) -> Vec<Result<(), ErrorCode>> {
        if let Some(epoch) = newest_coordinator
            && !transactions.has_heard_of(self.transactional_id, epoch).await
        {
            return vec![Err(ErrorCode::COORDINATOR_NOT_AVAILABLE); partitions.len()];
        }
        let enlistment = match self.generation {
            Generation::Implicit => Enlistment::Add,
            Generation::Classic | Generation::Abortable => Enlistment::Verify,
        };
        transactions.enlist(self.transactional_id, self.producer, partitions, enlistment).await
    }

    pub(crate) fn admit(self, replica: &Replica) -> Result<Admission, ReplicaError> {
        let protocol = match self.generation {
            Generation::Implicit => TransactionProtocol::EpochPerTransaction,
            Generation::Classic | Generation::Abortable => TransactionProtocol::Classic,
        };
        replica.admit_transactional(self.producer.id, self.producer.epoch, protocol, clock::now())
    }

    fn translate(self, code: ErrorCode) -> ErrorCode {
        match code {
            ErrorCode::PRODUCER_FENCED => ErrorCode::INVALID_PRODUCER_EPOCH,
            ErrorCode::TRANSACTION_ABORTABLE if self.generation == Generation::Classic => {
                ErrorCode::INVALID_TXN_STATE
            }
            other => other,
        }
    }
}
