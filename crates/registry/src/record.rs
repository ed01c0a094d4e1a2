//! The records of `_schemas`, in the JSON that Confluent's registry reads and writes.
//!
//! Compaction compares the bytes of keys, so their fields are in Confluent's order.

use klamm_metadata::DEFAULT_CONTEXT;
use klamm_schemas::Format;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::content::{Content, Guid, to_json};
use crate::settings::{Config, Mode};
use crate::subject::{context_of, qualify};

/// The subject of the record that keeps a context's highest id. That is a NOOP, which other
/// registries pass over.
const HIGHEST_ID: &str = "__klamm_highest_id";
/// Confluent's registry has tenants only in its cloud.
const TENANT: &str = "default";

/// One change. A scope is a subject, or a context as [`crate::subject`] writes it. `None` deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Record {
    Version {
        subject: String,
        number: i32,
        value: Option<Registered>,
    },
    Config {
        scope: String,
        config: Option<Config>,
    },
    Mode {
        scope: String,
        mode: Option<Mode>,
    },
    /// Soft-deletes the versions up to and with `last`.
    DeleteSubject {
        subject: String,
        last: i32,
    },
    /// Forgets what is soft-deleted. Only older registries write this.
    Clear {
        scope: String,
    },
    Context {
        name: String,
        exists: bool,
    },
    /// Ids up to this one have been given out, whatever records of them remain.
    HighestId {
        context: String,
        id: i32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Registered {
    pub(crate) id: i32,
    pub(crate) guid: Guid,
    pub(crate) content: Content,
    pub(crate) is_deleted: bool,
}

/// A record that cannot be read.
#[derive(Debug)]
pub(crate) struct Damaged {
    pub(crate) cause: String,
    /// The id that it seems to have given out, which must not be given again.
    pub(crate) salvaged: Option<Box<Record>>,
}

#[derive(Deserialize)]
struct Key {
    keytype: String,
    subject: Option<String>,
    version: Option<i32>,
    context: Option<String>,
}

#[derive(Deserialize)]
struct VersionValue {
    id: i32,
    guid: Option<String>,
    #[serde(flatten)]
    content: Content,
    deleted: Option<bool>,
}

#[derive(Deserialize)]
struct IdValue {
    id: i32,
}

#[derive(Deserialize)]
struct ModeValue {
    mode: Mode,
}

#[derive(Deserialize)]
struct DeleteValue {
    version: i32,
}

impl Record {
    /// Its key and its value.
    pub(crate) fn encode(&self) -> (String, Option<String>) {
        let scoped = |keytype: &str, scope: &str, fields: Option<Value>| {
            let subject = Some(scope).filter(|scope| !scope.is_empty());
            let key = json!({ "keytype": keytype, "subject": subject, "magic": 0 });
            (key, fields.map(|fields| joined([json!({ "subject": subject }), fields])))
        };
        let (key, value) = match self {
            Record::Version { subject, number, value } => (
                json!({ "keytype": "SCHEMA", "subject": subject, "version": number, "magic": 1 }),
                value.as_ref().map(|value| value.to_value(subject, *number)),
            ),
            Record::Config { scope, config } => {
                scoped("CONFIG", scope, config.as_ref().map(|config| json!(config)))
            }
            Record::Mode { scope, mode } => {
                scoped("MODE", scope, mode.map(|mode| json!({ "mode": mode })))
            }
            Record::DeleteSubject { subject, last } => {
                scoped("DELETE_SUBJECT", subject, Some(json!({ "version": last })))
            }
            Record::Clear { scope } => scoped("CLEAR_SUBJECT", scope, Some(json!({}))),
            Record::Context { name, exists } => (
                json!({ "keytype": "CONTEXT", "tenant": TENANT, "context": name, "magic": 0 }),
                exists.then(|| json!({ "tenant": TENANT, "context": name })),
            ),
            Record::HighestId { context, id } => {
                scoped("NOOP", &qualify(context, HIGHEST_ID), Some(json!({ "id": id })))
            }
        };
        (to_json(&key), value.as_ref().map(to_json))
    }

    /// Gives `None` for a record that changes nothing here, as those of unknown kinds do.
    pub(crate) fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<Record>, Damaged> {
        let Key { keytype, subject, version, context } = parse("key", key)?;
        let scope = qualify(DEFAULT_CONTEXT, &subject.unwrap_or_default());
        let highest = |id| Record::HighestId { context: context_of(&scope).into(), id };
        Ok(match (&*keytype, value) {
            ("SCHEMA", _) => {
                let number = version.filter(|&number| number > 0 && !scope.is_empty());
                let number =
                    number.ok_or_else(|| damaged("its key names no subject and version"))?;
                let registered = value.map(Registered::decode).transpose().map_err(|damage| {
                    let id = value.and_then(|value| parse::<IdValue>("value", value).ok());
                    Damaged { salvaged: id.map(|it| highest(it.id).into()), ..damage }
                });
                Some(Record::Version { value: registered?, subject: scope, number })
            }
            ("CONFIG", _) => Some(Record::Config { scope, config: parse_value(value)? }),
            ("MODE", _) => {
                let mode = parse_value::<ModeValue>(value)?.map(|value| value.mode);
                Some(Record::Mode { scope, mode })
            }
            ("DELETE_SUBJECT", _) => parse_value::<DeleteValue>(value)?
                .map(|value| Record::DeleteSubject { subject: scope, last: value.version }),
            ("CLEAR_SUBJECT", Some(_)) => Some(Record::Clear { scope }),
            ("CONTEXT", _) => context.map(|name| Record::Context { name, exists: value.is_some() }),
            ("NOOP", _) if scope.ends_with(HIGHEST_ID) => {
                parse_value::<IdValue>(value)?.map(|value| highest(value.id))
            }
            _ => None,
        })
    }
}

impl Registered {
    fn to_value(&self, subject: &str, number: i32) -> Value {
        let (id, guid) = (self.id, self.guid.to_string());
        let head = json!({ "subject": subject, "version": number, "id": id, "guid": guid });
        let mut value = joined([head, json!(self.content), json!({ "deleted": self.is_deleted })]);
        // Registries from before there were other formats know no such field.
        if let Some(fields) = value.as_object_mut().filter(|_| self.content.format == Format::Avro)
        {
            fields.shift_remove("schemaType");
        }
        value
    }

    fn decode(value: &[u8]) -> Result<Registered, Damaged> {
        let VersionValue { id, guid, content, deleted } = parse("value", value)?;
        let guid = guid.and_then(|guid| guid.parse().ok()).unwrap_or_else(|| content.guid());
        Ok(Registered { id, guid, content, is_deleted: deleted.unwrap_or(false) })
    }
}

/// One object with the fields of all of `objects`, in order.
pub(crate) fn joined(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = objects.into_iter().filter_map(|object| match object {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    Value::Object(fields.flatten().collect())
}

fn parse_value<T: DeserializeOwned>(value: Option<&[u8]>) -> Result<Option<T>, Damaged> {
    value.map(|value| parse("value", value)).transpose()
}

fn parse<T: DeserializeOwned>(part: &str, bytes: &[u8]) -> Result<T, Damaged> {
    serde_json::from_slice(bytes).map_err(|error| damaged(format!("its {part}: {error}")))
}

fn damaged(cause: impl Into<String>) -> Damaged {
    Damaged { cause: cause.into(), salvaged: None }
}
