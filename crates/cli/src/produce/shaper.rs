//! Makes a record from a line or a file, as the flags say.

use std::borrow::Cow;

use klamm_client::{NewRecord, Room};
use klamm_records::Header;
use klamm_schemas::Part;
use klamm_wire::Timestamp;
use memchr::memmem::Finder;
use serde_json::{Map, Value};

use super::encoder::{Encoder, Encoders};
use super::json::{self, Data, Json};
use super::{Input, Records};
use crate::output::count;

pub(super) struct Shaper<'a> {
    flags: &'a Records,
    encoders: Encoders,
    headers: Vec<Header<'a>>,
    separator: Option<(&'a str, Finder<'a>)>,
    partition_count: usize,
}

impl<'a> Shaper<'a> {
    pub(super) fn new(
        flags: &'a Records,
        encoders: Encoders,
        partition_count: usize,
    ) -> Shaper<'a> {
        let headers = flags.header.iter();
        let headers =
            headers.map(|(key, value)| Header { key: key.as_ref(), value: Some(value.as_ref()) });
        let separator = flags.key_separator.as_deref().map(|text| (text, Finder::new(text)));
        Shaper { flags, encoders, headers: headers.collect(), separator, partition_count }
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
            return match self.encoders.iter().next() {
                None => self.push_json(room, tag, now, &Json::parse(bytes)?),
                Some(_) => self.push_encoded_json(room, tag, now, bytes),
            };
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
        let (key, value) =
            (encoded(&self.encoders.key, key)?, encoded(&self.encoders.value, value)?);
        let (key, value) = (key.as_deref(), value.as_deref());
        let record = NewRecord { tag, timestamp, key, value, headers: &self.headers };
        room.push(self.flags.partition, &record);
        Ok(())
    }

    /// A part that has an encoder is any JSON. If `klamm consume` decoded it, that is what counts.
    fn push_encoded_json(
        &self,
        room: &mut Room<'_>,
        tag: u64,
        now: Timestamp,
        line: &[u8],
    ) -> Result<(), String> {
        let (mut fields, mut parts) = (json::object::<Map<String, Value>>(line)?, Vec::new());
        for encoder in self.encoders.iter() {
            let name = encoder.part.to_string();
            let plain = fields.get_mut(&name).map(Value::take).filter(|it| !it.is_null());
            let decoded = fields.get("decoded").and_then(|decoded| decoded.get(&name));
            let bytes = decoded.or(plain.as_ref()).map(|json| encoder.encode(json)).transpose()?;
            parts.push((encoder.part, Data(bytes.map(Cow::Owned))));
        }
        let rest = Value::from(fields).to_string();
        let mut json = Json::parse(rest.as_bytes())?;
        for (part, data) in parts {
            *if part == Part::Key { &mut json.key } else { &mut json.value } = data;
            // A header that names the old schema would come before the new prefix.
            if let Some(headers) = &mut json.headers {
                headers.retain(|header| *header.key != *part.header().as_bytes());
            }
        }
        self.push_json(room, tag, now, &json)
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
        let key = encoded(&self.encoders.key, self.key())?;
        let record = NewRecord {
            tag,
            timestamp: self
                .flags
                .timestamp
                .or(json.timestamp.as_ref().map(|it| it.0))
                .unwrap_or(now),
            key: key.as_deref().or(json.key.0.as_deref()),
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

fn encoded<'a>(
    encoder: &Option<Encoder>,
    text: Option<&'a [u8]>,
) -> Result<Option<Cow<'a, [u8]>>, String> {
    match (encoder, text) {
        (Some(encoder), Some(text)) => Ok(Some(encoder.encode_text(text)?.into())),
        _ => Ok(text.map(Cow::Borrowed)),
    }
}
