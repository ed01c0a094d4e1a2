//! Validates a batch on the network thread if that is cheap, and on another if not.

use std::sync::Arc;

use bytes::Bytes;
use klamm_records::{Batch, BatchHeader, InvalidBatch, Record, Rules};
use klamm_replication::{Replica, ReplicaConfig, SchemaRules};

use super::inspection::{Inspection, Need, Thread};
use super::{Produce, Refusal, Terms, ZSTD_FROM};
use crate::{Catalog, blocking, clock};

/// One batch for a topic that validates its records by their schemas.
#[derive(Clone)]
struct Job {
    bytes: Bytes,
    rules: Rules,
    topic: Arc<str>,
    schemas: Arc<SchemaRules>,
    is_current: bool,
}

impl Produce {
    pub(super) async fn validate(
        &self,
        replica: &Replica,
        config: &ReplicaConfig,
        bytes: Bytes,
        terms: &Terms<'_>,
    ) -> Result<Batch, Refusal> {
        let rules = Rules { zstd_allowed: terms.version >= ZSTD_FROM, ..config.rules };
        // The futures are large, and every request would otherwise carry them.
        if let Some(schemas) = config.schemas.clone() {
            let job = Job { bytes, rules, topic: config.topic.clone(), schemas, is_current: false };
            return Box::pin(self.inspect(replica, job, terms)).await;
        }
        if let Some(outcome) = klamm_records::validate_if_cheap(&bytes, &rules, terms.now.wall) {
            return Ok(outcome?);
        }
        let validate = move || klamm_records::validate(&bytes, &rules, clock::now().wall);
        Ok(Box::pin(self.elsewhere(terms, validate)).await?)
    }

    /// There are at most three passes: each need is met once.
    async fn inspect(
        &self,
        replica: &Replica,
        mut job: Job,
        terms: &Terms<'_>,
    ) -> Result<Batch, Refusal> {
        let mut thread = Thread::Network;
        loop {
            let outcome = match thread {
                Thread::Network => job.run(&*self.catalog, thread),
                Thread::Blocking => {
                    let (job, catalog) = (job.clone(), self.catalog.clone());
                    self.elsewhere(terms, move || job.run(&*catalog, thread)).await
                }
            };
            match outcome {
                Ok(verdict) => return Ok(verdict?),
                Err(Need::BlockingThread) => thread = Thread::Blocking,
                Err(Need::CatchingUp) => {
                    self.write_staged();
                    if let Err(cause) =
                        terms.caught_up.get_or_init(|| self.catalog.catch_up()).await
                    {
                        // The producer will send this again, and its next batch must not overtake it.
                        let header = BatchHeader::parse(&job.bytes).map_err(InvalidBatch::from)?;
                        replica.log().turn_away(&header, terms.now);
                        return Err(Refusal::NoRegistry(cause.clone()));
                    }
                    job.is_current = true;
                }
            }
        }
    }

    async fn elsewhere<T: Send + 'static>(
        &self,
        terms: &Terms<'_>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        self.write_staged();
        let _turn = self.validators.acquire().await;
        let began = clock::monotonic();
        let outcome = blocking::run(work).await;
        terms.meter.add_time(clock::monotonic().since(began));
        outcome
    }
}

impl Job {
    fn run(
        &self,
        catalog: &dyn Catalog,
        thread: Thread,
    ) -> Result<Result<Batch, InvalidBatch>, Need> {
        let Job { bytes, rules, topic, schemas, is_current } = self;
        let mut inspection = Inspection::new(catalog, topic, schemas, thread, *is_current);
        let (judge, now) = (&mut |record: &Record<'_>| inspection.judge(record), clock::now().wall);
        let verdict = match thread {
            Thread::Network => klamm_records::inspect_if_cheap(bytes, rules, now, judge),
            Thread::Blocking => Some(klamm_records::inspect(bytes, rules, now, judge)),
        };
        match inspection.need {
            Some(need) => Err(need),
            None => verdict.ok_or(Need::BlockingThread),
        }
    }
}
