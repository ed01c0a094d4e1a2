//! Rids a transcript of what two correct brokers cannot agree on.
//!
//! That is ids, addresses, readings of clocks and disks, the wording of messages, the order and
//! grouping of sets, and other plays' names in lists of everything. Choices that Klamm makes differently are
//! not dealt with here, but in [`crate::tolerated`].

use std::collections::BTreeMap;

use klamm_records::{BatchView, batches};

use crate::play::RECOMPRESSED_TOPIC;
use crate::transcript::{Invented, Transcript};
use crate::value::{Fields, Value};

/// The lists of each API whose order means something. An API of `*` is any.
const ORDERED: &[(&str, &str)] = &[
    ("*", "batches"),
    ("*", "records"),
    ("*", "headers"),
    ("*", "replica_nodes"),
    ("CreateAcls", "results"),
    ("DeleteAcls", "filter_results"),
    ("DescribeConfigs", "synonyms"),
    ("DescribeTopicPartitions", "partitions"),
    ("Produce", "record_errors"),
];

/// Lists that may show everything in the cluster: the API, the list, and the field with the name.
const LISTINGS: &[(&str, &str, &str)] = &[
    ("DescribeAcls", "resources", "resource_name"),
    ("DescribeLogDirs", "topics", "name"),
    ("DescribeUserScramCredentials", "results", "user"),
    ("ListConfigResources", "config_resources", "resource_name"),
    ("ListGroups", "groups", "group_id"),
    ("ListTransactions", "transaction_states", "transactional_id"),
    ("Metadata", "topics", "name"),
];

/// What stands for the rest of a batch whose records cannot be read.
pub(crate) const UNREADABLE: &str = "<unreadable>";

const UUID_BYTES: usize = 36;
const TOPIC_FIELDS: &[&str] = &["name", "topic", "topic_id", "topic_name"];

pub(crate) fn is_ordered(api: &str, list: &str) -> bool {
    ORDERED.contains(&(api, list)) || ORDERED.contains(&("*", list))
}

pub(crate) fn transcript(mut transcript: Transcript) -> Transcript {
    let mut exchanges = std::mem::take(&mut transcript.exchanges);
    for exchange in &mut exchanges {
        let mut normaliser = Normaliser { of: &transcript, api: exchange.api, asked: Vec::new() };
        normaliser.visit("", &mut exchange.request);
        normaliser.asked = exchange.request.all("name");
        normaliser.visit("", &mut exchange.answer);
    }
    Transcript { exchanges, ..transcript }
}

struct Normaliser<'a> {
    of: &'a Transcript,
    api: &'a str,
    /// The names in the request.
    asked: Vec<&'a Value>,
}

impl Normaliser<'_> {
    fn visit(&self, field: &str, value: &mut Value) {
        if let Some(stand_in) = self.stand_in(field, value) {
            *value = stand_in;
            return;
        }
        match value {
            Value::Text(text) => *text = text.replace(&self.of.prefix, "~"),
            Value::Bytes(bytes) => mask(bytes, self.of.prefix.as_bytes()),
            Value::List(items) => {
                items.iter_mut().for_each(|item| self.visit(field, item));
                items.retain(|item| !self.is_anothers(field, item));
                if !is_ordered(self.api, field) {
                    regroup(items);
                    items.sort();
                }
            }
            Value::Fields(fields) => {
                fields.retain(|(name, _)| !is_prose(name));
                for (name, value) in fields.iter_mut() {
                    if name == "records" && matches!(self.api, "Fetch" | "Produce") {
                        self.visit_records(value);
                    } else {
                        self.visit(name, value);
                    }
                }
                if value.get("name").as_str().ends_with(RECOMPRESSED_TOPIC) {
                    blank(value, "partition_size");
                }
            }
            _ => {}
        }
    }

    fn stand_in(&self, field: &str, value: &Value) -> Option<Value> {
        let word = |word: &str| Some(Value::word(word));
        let (text, number) = (value.as_str(), value.number().unwrap_or(-1));
        match field {
            "cluster_id" => self.alias(Invented::Cluster, value),
            "log_dir" | "path" => self.alias(Invented::Directory, value),
            "producer_id" | "producer_id_filters" | "v3_and_below_producer_id" => {
                self.alias(Invented::Producer, value)
            }
            "session_id" => self.alias(Invented::Session, value),
            "member_id" | "leader" => match self.alias(Invented::NameAndUuid, value) {
                Some(uuid) => {
                    word(&format!("{}{uuid}", &text[..text.len().saturating_sub(UUID_BYTES)]))
                }
                None => self.alias(Invented::Member, value),
            },
            // The ids that the player makes up are small.
            "topic_id" if !text.starts_with("AAAAAAAAAA") => {
                self.alias(Invented::Topic, value).or(word("<unused id>"))
            }
            "host" if !text.is_empty() && !self.api.ends_with("Acls") => word("<host>"),
            "port" if number == self.of.port => word("<port>"),
            "port" if number > 0 => word("<other port>"),
            "total_bytes" | "usable_bytes" if number > 0 => word("<disk>"),
            "finalized_features_epoch" if number >= 0 => word("<metadata offset>"),
            "high_watermark" | "log_end_offset" | "leader_epoch"
                if self.api == "DescribeQuorum" && number > 0 =>
            {
                word("<metadata offset>")
            }
            _ if (field.ends_with("timestamp") || field.ends_with("time_ms"))
                && (self.of.start_ms..=self.of.end_ms).contains(&number) =>
            {
                word("<clock>")
            }
            _ => None,
        }
    }

    fn alias(&self, kind: Invented, value: &Value) -> Option<Value> {
        let id = value.number().map_or(value.as_str().to_owned(), |number| number.to_string());
        let mut ids = self.of.ids.iter().filter(|known| known.0 == kind);
        ids.position(|known| known.1 == id).map(|index| Value::word(format!("<{kind:?} {index}>")))
    }

    fn is_anothers(&self, list: &str, item: &Value) -> bool {
        if (self.api, list) == ("DescribeClientQuotas", "entries") {
            return !item.all("entity_name").iter().any(|name| name.as_str().starts_with('~'));
        }
        let listing = LISTINGS.iter().find(|listing| (listing.0, listing.1) == (self.api, list));
        listing.is_some_and(|listing| {
            let name = item.get(listing.2);
            // A broker's name is its number.
            matches!(name, Value::Text(text) if text.len() > 1 && !text.starts_with('~'))
                && !self.asked.contains(&name)
        })
    }

    /// Opens up batches, whose bytes hold producer ids, times and checksums over both.
    fn visit_records(&self, value: &mut Value) {
        let bytes: &[u8] = match &*value {
            Value::Bytes(bytes) => bytes,
            Value::List(chunks) => match chunks.first() {
                Some(Value::Bytes(bytes)) => bytes,
                _ => &[],
            },
            _ => return,
        };
        let mut whole = batches(bytes);
        let list = whole.by_ref().map_while(Result::ok).map(|batch| self.batch(&batch)).collect();
        let rest = Value::Number(whole.remainder().len() as i64);
        *value = Value::fields([("batches", Value::List(list)), ("bytes_after", rest)]);
    }

    fn batch(&self, batch: &BatchView<'_>) -> Value {
        let (header, mut reader, mut records) = (batch.header(), batch.records(), Vec::new());
        let bytes =
            |run: Option<&[u8]>| run.map_or(Value::word("None"), |run| Value::Bytes(run.into()));
        loop {
            let record = match reader.next_record() {
                Ok(Some(record)) => record,
                Ok(None) => break,
                Err(_) => {
                    records.push(Value::word(UNREADABLE));
                    break;
                }
            };
            let headers = record.headers.flat_map(|it| [bytes(Some(it.key)), bytes(it.value)]);
            let mut fields = Value::fields([
                ("offset", Value::Number(record.offset.0)),
                ("timestamp", Value::Number(record.timestamp.0)),
                ("key", bytes(record.key)),
                ("value", bytes(record.value)),
                ("headers", Value::List(headers.collect())),
            ]);
            self.visit("", &mut fields);
            records.push(fields);
        }
        let mut head = Value::of(header);
        self.visit("", &mut head);
        // Two compressors differ in their output, and the records' sizes are compared anyway.
        blank(&mut head, "size");
        blank(&mut head, "checksum");
        Value::fields([
            ("header", head),
            ("is_checksum_right", Value::of(&batch.verify_checksum().is_ok())),
            ("records", Value::List(records)),
        ])
    }
}

/// Gives each topic one entry with all its partitions, or no entry if it has none.
fn regroup(items: &mut Vec<Value>) {
    let mut topics: BTreeMap<Fields, (String, Vec<Value>)> = BTreeMap::new();
    items.retain(|item| {
        let Value::Fields(fields) = item else { return true };
        let Some(((list, Value::List(partitions)), topic)) = fields.split_last() else {
            return true;
        };
        let is_topic = topic.iter().all(|(name, _)| TOPIC_FIELDS.contains(&name.as_str()));
        if is_topic && !partitions.is_empty() {
            let entry = topics.entry(topic.into()).or_insert((list.clone(), Vec::new()));
            entry.1.extend_from_slice(partitions);
        }
        !is_topic
    });
    items.extend(topics.into_iter().map(|(mut fields, (list, mut partitions))| {
        partitions.sort();
        fields.push((list, Value::List(partitions)));
        Value::Fields(fields)
    }));
}

fn is_prose(field: &str) -> bool {
    field.ends_with("error_message") || field == "documentation"
}

/// Takes a field out, at any depth.
fn blank(value: &mut Value, field: &str) {
    match value {
        Value::List(items) => items.iter_mut().for_each(|item| blank(item, field)),
        Value::Fields(fields) => {
            fields.retain(|(name, _)| name != field);
            fields.iter_mut().for_each(|(_, value)| blank(value, field));
        }
        _ => {}
    }
}

/// Overwrites the prefix wherever it is, as in a member's subscription.
fn mask(bytes: &mut [u8], prefix: &[u8]) {
    while let Some(at) = bytes.windows(prefix.len()).position(|window| window == prefix) {
        bytes[at..][..prefix.len()].fill(b'~');
    }
}
