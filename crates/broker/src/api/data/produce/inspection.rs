//! One pass over a batch's records, which holds them to `klamm.validate.key` and `.value`.

use std::iter;
use std::time::Duration;

use foldhash::HashMap;
use klamm_metadata::settings::Validation;
use klamm_records::Record;
use klamm_replication::SchemaRules;
use klamm_schemas::{Envelope, Part, SchemaName};
use klamm_wire::Monotonic;

use crate::catalog::{Catalog, Parsed, Subjects};
use crate::clock;

/// What a thread that serves connections may decode for one batch: its keys and values, the text
/// of each schema, and the time.
const INLINE_BYTES: usize = 32 << 10;
const INLINE_SCHEMA_BYTES: usize = 64 << 10;
const INLINE_TIME: Duration = Duration::from_millis(1);
/// Each record's cost is bounded, but a costly schema times many records is not.
const BATCH_TIME: Duration = Duration::from_secs(10);
/// The schemas that one batch may name. Each is looked up, and may have to be parsed.
const SCHEMAS_MAX: usize = 1000;
/// The sizes of the parsed schemas that a pass keeps alive, whatever the catalog has let go of.
const HELD_BYTES: usize = 16 << 20;
/// A reply can name hundreds of records for each partition.
const REASON_BYTES: usize = 500;

/// Where a pass runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Thread {
    Network,
    Blocking,
}

/// Why a pass has no verdict. It then lets every further record through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// A schema may be newer than what this node knows.
    CatchingUp,
    /// The work is too much for a network thread.
    BlockingThread,
}

/// What is asked of the keys or values that name one schema.
enum Demand {
    Nothing,
    Fit(Parsed),
    /// No such schema is registered for them.
    Unregistered,
}

pub(super) struct Inspection<'a> {
    catalog: &'a dyn Catalog,
    topic: &'a str,
    rules: &'a SchemaRules,
    thread: Thread,
    /// Whether the catalog has caught up since the batch arrived.
    is_current: bool,
    demands: HashMap<(Part, SchemaName), Demand>,
    held_bytes: usize,
    decoded_bytes: usize,
    decoding_since: Option<Monotonic>,
    pub(super) need: Option<Need>,
}

impl<'a> Inspection<'a> {
    pub(super) fn new(
        catalog: &'a dyn Catalog,
        topic: &'a str,
        rules: &'a SchemaRules,
        thread: Thread,
        is_current: bool,
    ) -> Inspection<'a> {
        let (demands, held_bytes, decoded_bytes, decoding_since, need) = Default::default();
        Inspection {
            catalog,
            topic,
            rules,
            thread,
            is_current,
            demands,
            held_bytes,
            decoded_bytes,
            decoding_since,
            need,
        }
    }

    /// A tombstone needs no value, and a record needs no key.
    pub(super) fn judge(&mut self, record: &Record<'_>) -> Result<(), String> {
        let parts = [
            (Part::Key, self.rules.key, record.key),
            (Part::Value, self.rules.value, record.value),
        ];
        for (part, validation, data) in parts {
            let Some(data) = data.filter(|_| validation != Validation::Off && self.need.is_none())
            else {
                continue;
            };
            self.judge_part(part, validation, data, record).map_err(|reason| {
                let reason = &reason[..reason.floor_char_boundary(REASON_BYTES)];
                format!("its {part} fails klamm.validate.{part}: {reason}")
            })?;
        }
        Ok(())
    }

    fn judge_part(
        &mut self,
        part: Part,
        validation: Validation,
        data: &[u8],
        record: &Record<'_>,
    ) -> Result<(), String> {
        let headers = record.headers.clone().map(|header| (header.key, header.value));
        let envelope = Envelope::open(part, data, headers).map_err(|it| it.to_string())?;
        let name = envelope.name;
        if validation == Validation::Full && !self.may_decode(data.len())? {
            return Ok(());
        }
        let demand = match self.demands.get(&(part, name)) {
            Some(demand) => demand,
            None if self.demands.len() == SCHEMAS_MAX => {
                return Err(format!("a batch may name {SCHEMAS_MAX} schemas at most"));
            }
            None => match self.look_up(part, validation, name) {
                Ok(demand) => {
                    self.make_room_for(&demand);
                    self.demands.entry((part, name)).or_insert(demand)
                }
                Err(need) => {
                    self.need = Some(need);
                    return Ok(());
                }
            },
        };
        match demand {
            Demand::Nothing => Ok(()),
            Demand::Fit(Ok(schema)) => schema
                .check(&envelope.payload(schema.format()))
                .map_err(|misfit| format!("it does not fit schema {name}: {misfit}")),
            Demand::Fit(Err(flaw)) => Err(flaw.clone()),
            Demand::Unregistered => Err(format!(
                "schema {name} is no live version of the subject {:?}{}; register it there first",
                part.subject(self.topic),
                if self.rules.subjects.is_empty() { "" } else { " or of klamm.validate.subjects" },
            )),
        }
    }

    fn make_room_for(&mut self, demand: &Demand) {
        let Demand::Fit(Ok(schema)) = demand else { return };
        self.held_bytes += schema.size();
        if self.held_bytes > HELD_BYTES {
            self.demands.retain(|_, held| !matches!(held, Demand::Fit(Ok(_))));
            self.held_bytes = schema.size();
        }
    }

    fn may_decode(&mut self, bytes: usize) -> Result<bool, String> {
        let now = clock::monotonic();
        let spent = now.since(*self.decoding_since.get_or_insert(now));
        self.decoded_bytes += bytes;
        match self.thread {
            Thread::Network if self.decoded_bytes > INLINE_BYTES || spent > INLINE_TIME => {
                self.need = Some(Need::BlockingThread);
                Ok(false)
            }
            Thread::Blocking if spent > BATCH_TIME => Err(format!(
                "the batch takes over {BATCH_TIME:?} to check; send smaller ones, or simplify the \
                 schema"
            )),
            _ => Ok(true),
        }
    }

    fn look_up(
        &self,
        part: Part,
        validation: Validation,
        name: SchemaName,
    ) -> Result<Demand, Need> {
        let own = part.subject(self.topic);
        let further = self.rules.subjects.iter().map(|entry| match entry.strip_suffix('*') {
            Some(prefix) => Subjects::Prefixed(prefix),
            None => Subjects::Named(entry),
        });
        let mut all = iter::once(Subjects::Named(&own)).chain(further);
        let Some(subjects) = all.find(|&subjects| self.catalog.has(subjects, name)) else {
            return if self.is_current { Ok(Demand::Unregistered) } else { Err(Need::CatchingUp) };
        };
        if validation == Validation::Id {
            return Ok(Demand::Nothing);
        }
        match self.thread {
            Thread::Blocking => {
                Ok(self.catalog.parse(subjects, name).map_or(Demand::Unregistered, Demand::Fit))
            }
            Thread::Network => match self.catalog.parsed(subjects, name) {
                Some(Ok(schema)) if schema.size() > INLINE_SCHEMA_BYTES => {
                    Err(Need::BlockingThread)
                }
                parsed => parsed.map(Demand::Fit).ok_or(Need::BlockingThread),
            },
        }
    }
}
