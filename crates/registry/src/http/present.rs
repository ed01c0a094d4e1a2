//! The JSON of replies.

use std::borrow::Cow;
use std::sync::Arc;

use klamm_schemas::Format;
use klamm_wire::Timestamp;
use serde_json::{Value, json};

use crate::error::{Result, refuse};
use crate::limits::LISTING_BYTES;
use crate::record::joined;
use crate::settings::Config;
use crate::view::{Version, View};

/// How a request wants schemas written.
#[derive(Clone, Copy)]
pub(super) struct Presenter<'a> {
    pub(super) view: &'a View,
    /// The query's `format`. One that a schema's language does not have changes nothing.
    pub(super) format: &'a str,
}

impl Presenter<'_> {
    pub(super) fn text<'a>(&self, version: &'a Version) -> Result<Cow<'a, str>> {
        let other = match (version.format(), self.format) {
            (Format::Protobuf, "serialized") => self.view.parse(version)?.serialized(),
            _ => None,
        };
        Ok(other.map_or(Cow::Borrowed(&version.content().text), Cow::Owned))
    }

    pub(super) fn version(&self, version: &Version) -> Result<Value> {
        let Version { subject, number, id, is_deleted, written_at, .. } = version;
        let guid = version.guid().to_string();
        Ok(joined([
            json!({ "subject": subject, "version": number, "id": id, "guid": guid }),
            json!(version.content()),
            json!({ "schema": self.text(version)? }),
            json!((*written_at != Timestamp::NONE).then(|| json!({ "ts": written_at.0 }))),
            json!({ "deleted": is_deleted }),
        ]))
    }

    pub(super) fn versions(&self, versions: &[&Arc<Version>]) -> Result<Value> {
        if versions.iter().map(|version| version.content().size()).sum::<usize>() > LISTING_BYTES {
            refuse!(
                TooLarge,
                "These schemas have over {LISTING_BYTES} bytes: use limit and offset"
            );
        }
        versions.iter().map(|version| self.version(version)).collect()
    }
}

/// A request has another name for the level than a reply to GET has.
pub(super) fn config_as_sent(config: &Config) -> Value {
    let level = config.compatibility_level.map(|it| json!({ "compatibility": it.to_string() }));
    joined([json!(level), json!(Config { compatibility_level: None, ..config.clone() })])
}
