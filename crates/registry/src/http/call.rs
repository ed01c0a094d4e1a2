//! Reading a request: its path, its query and its body.

use axum::http::{Method, Uri};
use klamm_metadata::DEFAULT_CONTEXT;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::annotations::{Metadata, RuleSet};
use crate::content::{Content, Reference, format_named};
use crate::error::{Result, error, refuse};
use crate::settings::{Config, Mode, level_named};
use crate::subject::{has_prefix, qualify};
use crate::visit::{Among, Submission, Which};

pub(super) struct Call {
    pub(super) method: Method,
    /// The one that `/contexts/NAME` in front of the path names, or else the default one.
    pub(super) context: String,
    segments: Vec<String>,
    query: Vec<(String, String)>,
    body: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object such as {\"schema\": \"...\"}")]
struct SchemaBody {
    schema: Option<String>,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
    metadata: Option<Metadata>,
    rule_set: Option<RuleSet>,
    id: Option<i32>,
    version: Option<i32>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object such as {\"compatibility\": \"FULL\"}")]
struct ConfigBody {
    compatibility: Option<String>,
    #[serde(flatten)]
    rest: Config,
}

#[derive(Deserialize)]
#[serde(expecting = "an object such as {\"mode\": \"READONLY\"}")]
struct ModeBody {
    mode: Option<String>,
}

impl Call {
    pub(super) fn new(method: Method, uri: &Uri, body: Vec<u8>) -> Result<Call> {
        let segments = uri.path().trim_matches('/').split('/').map(|segment| {
            let decoded = percent_decode_str(segment).decode_utf8();
            decoded.map(String::from).map_err(|_| error!(BadRequest, "The path is not UTF-8"))
        });
        let mut segments = segments.collect::<Result<Vec<_>>>()?;
        let mut context = DEFAULT_CONTEXT.into();
        if segments.len() > 2 && segments[0] == "contexts" {
            context = context_named(&segments[1])?;
            segments.drain(..2);
        }
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let method = if method == Method::HEAD { Method::GET } else { method };
        Ok(Call { method, context, segments, query: query.into_owned().collect(), body })
    }

    pub(super) fn path(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    /// The subject or context that `name` stands for here.
    pub(super) fn subject(&self, name: &str) -> String {
        qualify(&self.context, name)
    }

    pub(super) fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.query.iter().filter(move |(own, _)| own == key).map(|(_, value)| &**value)
    }

    /// Empty if it is not given.
    pub(super) fn text(&self, key: &str) -> &str {
        self.values(key).next().unwrap_or_default()
    }

    pub(super) fn flag(&self, key: &str) -> Result<bool> {
        match &*self.text(key).to_ascii_lowercase() {
            "true" => Ok(true),
            "false" | "" => Ok(false),
            other => refuse!(BadRequest, "{key} is true or false, not {other:?}"),
        }
    }

    pub(super) fn among(&self) -> Result<Among> {
        Ok(if self.flag("deletedOnly")? || self.flag("deleted_only")? {
            Among::Deleted
        } else if self.flag("deleted")? {
            Among::All
        } else {
            Among::Live
        })
    }

    /// Whether a listing is to have a subject.
    pub(super) fn prefix_filter(&self) -> impl Fn(&str) -> bool {
        let prefix = self.text("subjectPrefix");
        move |subject| has_prefix(subject, &self.context, prefix)
    }

    /// The part of a listing that `offset` and `limit` ask for. A limit below 1 is none.
    pub(super) fn page<T>(&self, items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
        let count = |key| match self.text(key) {
            "" => Ok(0),
            text => (text.parse::<i64>().map(|count| usize::try_from(count).unwrap_or(0)))
                .map_err(|_| error!(BadRequest, "{key} is a whole number, not {text:?}")),
        };
        let limit = Some(count("limit")?).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        Ok(items.into_iter().skip(count("offset")?).take(limit).collect())
    }

    pub(super) fn submission(&self) -> Result<Submission> {
        let body: SchemaBody = self.json()?;
        let content = Content {
            format: format_named(&body.schema_type.unwrap_or_default())?,
            references: body.references.unwrap_or_default(),
            metadata: body.metadata,
            rule_set: body.rule_set,
            text: body.schema.unwrap_or_default(),
        };
        if content.text.trim().is_empty()
            && content.metadata.is_none()
            && content.rule_set.is_none()
        {
            refuse!(InvalidSchema, "Empty schema: send its text as the string \"schema\"");
        }
        Ok(Submission {
            content,
            id: body.id,
            version: body.version,
            normalize: self.flag("normalize")?,
        })
    }

    pub(super) fn config(&self) -> Result<Config> {
        let ConfigBody { compatibility, rest } = self.json()?;
        let level = level_named(&compatibility.unwrap_or_default())?;
        Ok(Config { compatibility_level: level.or(rest.compatibility_level), ..rest })
    }

    pub(super) fn mode(&self) -> Result<Mode> {
        Mode::named(&self.json::<ModeBody>()?.mode.unwrap_or_default())
    }

    fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let body = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(body)
            .map_err(|error| error!(BadRequest, "The body is not the JSON that is needed: {error}"))
    }
}

/// Clients write the context `.test` in a path as `test`, `.test` or `:.test:`.
pub(super) fn context_named(name: &str) -> Result<String> {
    let bare = name.trim_matches(':');
    if bare.contains(':') {
        refuse!(InvalidSubject, "The context {name:?} has a colon in its name");
    }
    Ok(format!(".{}", bare.strip_prefix('.').unwrap_or(bare)))
}

pub(super) fn which(version: &str) -> Result<Which> {
    match version.parse() {
        Ok(number @ 1..) => Ok(Which::Number(number)),
        Ok(-1) => Ok(Which::Latest),
        _ if version.eq_ignore_ascii_case("latest") => Ok(Which::Latest),
        _ => refuse!(
            InvalidVersion,
            "The version {version:?} is neither a number from 1 to {} nor \"latest\"",
            i32::MAX
        ),
    }
}
