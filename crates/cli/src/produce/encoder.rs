//! Makes a key or a value from JSON, as Confluent's serializers would.

use anyhow::{Context, Result, ensure};
use klamm_schemas::{Envelope, Format, InvalidRecord, Part, Schema};
use serde_json::Value;

use super::lines::UTF8_MARK;
use crate::output::escape;
use crate::registry::{Flag, Registry, Which};
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Encoding JSON under a schema")]
#[group(skip)]
pub(super) struct Flags {
    /// Encode each value under this subject [default: TOPIC-value]
    #[arg(short, long, alias = "value-schema", value_name = "SUBJECT")]
    schema: Option<Option<String>>,
    /// Which version of it [default: latest]
    #[arg(long, value_name = "NUMBER", requires = "schema")]
    schema_version: Option<Which>,
    /// Which of its Protobuf messages [default: the first]
    #[arg(long, value_name = "NAME", requires = "schema")]
    message: Option<String>,
    /// Encode each key under this subject [default: TOPIC-key]
    #[arg(long, value_name = "SUBJECT")]
    key_schema: Option<Option<String>>,
    /// Which version of that [default: latest]
    #[arg(long, value_name = "NUMBER", requires = "key_schema")]
    key_schema_version: Option<Which>,
    /// Which of that one's Protobuf messages [default: the first]
    #[arg(long, value_name = "NAME", requires = "key_schema")]
    key_message: Option<String>,
    #[command(flatten)]
    registry: Flag,
}

/// A part that has none is sent as it is.
#[derive(Default)]
pub(super) struct Encoders {
    pub(super) key: Option<Encoder>,
    pub(super) value: Option<Encoder>,
}

impl Flags {
    pub(super) fn encoders(&self, topic: &str, session: &Session) -> Result<Encoders> {
        if self.schema.is_none() && self.key_schema.is_none() {
            return Ok(Encoders::default());
        }
        let registry = session.registry(&self.registry)?;
        let fetch =
            |part: Part, subject: &Option<Option<String>>, which: Option<Which>, message| {
                let subject = subject.clone()?.unwrap_or_else(|| part.subject(topic));
                Some(Encoder::fetch(&registry, part, &subject, which.unwrap_or_default(), message))
            };
        let key = fetch(Part::Key, &self.key_schema, self.key_schema_version, &self.key_message);
        let value = fetch(Part::Value, &self.schema, self.schema_version, &self.message);
        Ok(Encoders { key: key.transpose()?, value: value.transpose()? })
    }
}

impl Encoders {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Encoder> {
        self.key.iter().chain(&self.value)
    }
}

pub(super) struct Encoder {
    pub(super) part: Part,
    id: i32,
    schema: Schema,
    message: Option<String>,
    /// Such as `version 2 of subject "orders-value"`.
    name: String,
}

impl Encoder {
    fn fetch(
        registry: &Registry,
        part: Part,
        subject: &str,
        which: Which,
        message: &Option<String>,
    ) -> Result<Encoder> {
        let version = registry.version(subject, which)?;
        let name = format!("version {} of subject {subject:?}", version.version);
        let schema =
            registry.parse(&version.content).with_context(|| format!("cannot use {name}"))?;
        let format = schema.format();
        ensure!(
            message.is_none() || format == Format::Protobuf,
            "{name} is {format}, which has no messages"
        );
        Ok(Encoder { part, id: version.id, schema, message: message.clone(), name })
    }

    /// The error, to follow "line 3", says why not.
    pub(super) fn encode(&self, json: &Value) -> Result<Vec<u8>, String> {
        let mut bytes = Envelope::prefix(self.id).to_vec();
        let encoded = self.schema.encode(json, self.message.as_deref(), &mut bytes);
        encoded.map(|()| bytes).map_err(|error| self.misfit(&error))
    }

    /// As [`Encoder::encode`], from the JSON's text. A key that is a string needs no quotes.
    pub(super) fn encode_text(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        let json = text.strip_prefix(UTF8_MARK).unwrap_or(text).trim_ascii();
        let encoded = if self.schema.format() == Format::Json {
            // As it is written, since parsing would round a long number.
            let checked = self.schema.check(json).map_err(|error| self.misfit(&error));
            checked.map(|()| [&Envelope::prefix(self.id), json].concat())
        } else {
            serde_json::from_slice(json)
                .map_err(|error| format!("has a {} that is not JSON: {error}", self.part))
                .and_then(|json| self.encode(&json))
        };
        match (encoded, self.part, str::from_utf8(text)) {
            (Err(problem), Part::Key, Ok(text)) => self.encode(&text.into()).or(Err(problem)),
            (encoded, ..) => encoded,
        }
    }

    fn misfit(&self, InvalidRecord(why): &InvalidRecord) -> String {
        format!("has a {} that does not fit {}: {}", self.part, self.name, escape(why))
    }
}
