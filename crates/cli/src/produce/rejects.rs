//! What becomes of a line that makes no record, or of a record that a broker refuses.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use klamm_client::{Error, NewRecord, ProduceError, Producer, Refused};
use klamm_records::Header;
use klamm_wire::ErrorCode;

use crate::output::note;
use crate::when;

/// Where records come from, which gives their tags a meaning.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// A tag is a line's number.
    Lines,
    /// A tag is an index into these.
    Files(&'a [PathBuf]),
}

impl Source<'_> {
    /// Such as "line 3".
    pub(super) fn name(self, tag: u64) -> String {
        match self {
            Source::Lines => format!("line {tag}"),
            Source::Files(paths) => format!("file {:?}", paths[tag as usize]),
        }
    }

    pub(super) fn explain(self, ProduceError { tag, cause }: ProduceError) -> anyhow::Error {
        let fate = match cause {
            Error::Refused(_) if !cause.is_retriable() => "was refused",
            _ => "was not acknowledged, and may or may not be in the topic",
        };
        anyhow::Error::new(cause).context(format!("{} {fate}", self.name(tag)))
    }
}

pub(super) enum Policy {
    Stop,
    Drop,
    DeadLetter(Producer),
}

enum Reject {
    Unreadable { tag: u64, bytes: Vec<u8>, problem: String },
    Refused(Refused),
}

pub(super) struct Rejects<'a> {
    policy: Policy,
    source: Source<'a>,
    /// The topic that the records were meant for.
    topic: &'a str,
    /// Dead letters that have yet to be queued.
    waiting: VecDeque<Reject>,
    dropped: u64,
}

impl<'a> Rejects<'a> {
    pub(super) fn new(policy: Policy, source: Source<'a>, topic: &'a str) -> Rejects<'a> {
        Rejects { policy, source, topic, waiting: VecDeque::new(), dropped: 0 }
    }

    /// Takes input that makes no record. Fails if that is to stop the command.
    pub(super) fn add_unreadable(&mut self, tag: u64, bytes: &[u8], problem: String) -> Result<()> {
        match self.policy {
            Policy::Stop => bail!("{} {problem}", self.source.name(tag)),
            Policy::Drop => self.drop_record(tag, &problem),
            Policy::DeadLetter(_) => {
                self.waiting.push_back(Reject::Unreadable { tag, bytes: bytes.into(), problem });
            }
        }
        Ok(())
    }

    /// Deals with what `producer` has set aside, and with earlier rejects. It is safe to cancel.
    pub(super) async fn collect(&mut self, producer: &mut Producer) -> Result<()> {
        let refused = producer.take_refused();
        let Policy::DeadLetter(letters) = &mut self.policy else {
            for Refused { tag, cause, .. } in refused {
                self.drop_record(tag, &format!("was refused: {cause}"));
            }
            return Ok(());
        };
        self.waiting.extend(refused.into_iter().map(Reject::Refused));
        while let Some(reject) = self.waiting.front() {
            let sent = send(letters, reject, self.source, self.topic).await;
            sent.map_err(|error| undelivered(self.source, error))?;
            self.waiting.pop_front();
        }
        // An earlier letter may have failed since it was queued.
        letters.room().await.map(drop).map_err(|error| undelivered(self.source, error))
    }

    /// Waits until every dead letter is acknowledged.
    pub(super) async fn flush(&mut self) -> Result<()> {
        match &mut self.policy {
            Policy::DeadLetter(it) => {
                it.flush().await.map_err(|error| undelivered(self.source, error))
            }
            Policy::Stop | Policy::Drop => Ok(()),
        }
    }

    /// How many records were dropped, if that is the policy.
    pub(super) fn dropped(&self) -> Option<u64> {
        matches!(self.policy, Policy::Drop).then_some(self.dropped)
    }

    /// How many dead letters were acknowledged, if that is the policy.
    pub(super) fn dead_letters(&self) -> Option<u64> {
        if let Policy::DeadLetter(it) = &self.policy { Some(it.acknowledged()) } else { None }
    }

    fn drop_record(&mut self, tag: u64, problem: &str) {
        self.dropped += 1;
        note!("Dropped {}, which {problem}", self.source.name(tag));
    }
}

/// Queues a dead letter. It is stamped now, since its own time may be what was wrong with it.
async fn send(
    letters: &mut Producer,
    reject: &Reject,
    source: Source<'_>,
    topic: &str,
) -> Result<(), ProduceError> {
    let (tag, key, value, own, mut facts) = match reject {
        Reject::Unreadable { tag, bytes, problem } => {
            let facts = vec![
                ("klamm.error.code", "UNREADABLE_INPUT".into()),
                ("klamm.error.reason", format!("the input {problem}")),
            ];
            (*tag, None, Some(&bytes[..]), &[][..], facts)
        }
        Reject::Refused(record) => {
            let facts = vec![
                ("klamm.error.code", record.cause.code.to_string()),
                ("klamm.error.reason", record.cause.to_string()),
                ("klamm.error.partition", record.partition.to_string()),
                ("klamm.error.timestamp", record.timestamp.0.to_string()),
            ];
            (record.tag, record.key.as_deref(), record.value.as_deref(), &record.headers[..], facts)
        }
    };
    facts.push(("klamm.error.topic", topic.into()));
    facts.push(match source {
        Source::Lines => ("klamm.error.line", tag.to_string()),
        Source::Files(paths) => ("klamm.error.file", paths[tag as usize].display().to_string()),
    });
    let own = own.iter().map(|(key, value)| Header { key, value: value.as_deref() });
    let facts =
        facts.iter().map(|(key, it)| Header { key: key.as_ref(), value: Some(it.as_ref()) });
    let headers = Vec::from_iter(own.chain(facts));
    letters.send(&NewRecord { tag, timestamp: when::now(), key, value, headers: &headers }).await
}

fn undelivered(source: Source<'_>, ProduceError { tag, cause }: ProduceError) -> anyhow::Error {
    let remedy = match cause.code() {
        Some(ErrorCode::MESSAGE_TOO_LARGE) => " (raise the dead-letter topic's max.message.bytes)",
        _ => "",
    };
    anyhow!(cause)
        .context(format!("{} failed, and so did its dead letter{remedy}", source.name(tag)))
}
