//! Makes a record from a line or a file, as the flags say.

use klamm_client::{NewRecord, Room};
use klamm_records::Header;
use klamm_wire::Timestamp;
use memchr::memmem::Finder;

use super::json::Json;
use super::{Input, Records};
use crate::output::count;

pub(super) struct Shaper<'a> {
    flags: &'a Records,
    headers: Vec<Header<'a>>,
    separator: Option<(&'a str, Finder<'a>)>,
    partition_count: usize,
}

impl<'a> Shaper<'a> {
    pub(super) fn new(flags: &'a Records, partition_count: usize) -> Shaper<'a> {
        let headers = flags.header.iter();
        let headers =
            headers.map(|(key, value)| Header { key: key.as_ref(), value: Some(value.as_ref()) });
        let separator = flags.key_separator.as_deref().map(|text| (text, Finder::new(text)));
        Shaper { flags, headers: headers.collect(), separator, partition_count }
    }

    /// Queues the record that `bytes` stand for. The error, to follow "line 3", says why not.
    pub(super) fn push(
        &self,
        room: &mut Room<'_>,
        tag: u64,
        now: Timestamp,
        bytes: &[u8],
    ) -> Result<(), String> {
        if self.flags.input == Input::Json {
            return self.push_json(room, tag, now, &Json::parse(bytes)?);
        }
        let (key, value) = match &self.separator {
            Some((text, finder)) => {
                let at =
                    finder.find(bytes).ok_or_else(|| format!("has no {text:?} to end its key"))?;
                (Some(&bytes[..at]), &bytes[at + text.len()..])
            }
            None => (self.key(), bytes),
        };
        let value = (!(self.flags.tombstones && value.is_empty())).then_some(value);
        let timestamp = self.flags.timestamp.unwrap_or(now);
        let record = NewRecord { tag, timestamp, key, value, headers: &self.headers };
        room.push(self.flags.partition, &record);
        Ok(())
    }

    /// A flag overrides what the line says, except that headers add up.
    fn push_json(
        &self,
        room: &mut Room<'_>,
        tag: u64,
        now: Timestamp,
        json: &Json<'_>,
    ) -> Result<(), String> {
        let partition = self.flags.partition.or(json.partition.filter(|_| !self.flags.repartition));
        if let Some(index) = partition.filter(|it| !(0..self.partition_count as i32).contains(it)) {
            let has = count(self.partition_count, "partition");
            return Err(format!(
                "is for partition {index}, and the topic has {has}; --repartition places records by key"
            ));
        }
        let own = json.headers.iter().flatten();
        let own = own.map(|header| Header { key: &header.key, value: header.value.0.as_deref() });
        let headers = Vec::from_iter(own.chain(self.headers.iter().copied()));
        let record = NewRecord {
            tag,
            timestamp: self
                .flags
                .timestamp
                .or(json.timestamp.as_ref().map(|it| it.0))
                .unwrap_or(now),
            key: self.key().or(json.key.0.as_deref()),
            value: json.value.0.as_deref(),
            headers: &headers,
        };
        room.push(partition, &record);
        Ok(())
    }

    fn key(&self) -> Option<&[u8]> {
        self.flags.key.as_ref().map(String::as_bytes)
    }
}
