//! `klamm schema list` and `get`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use klamm_schemas::{Format, SchemaName};
use serde::Serialize;
use serde_json::Value;

use super::Visit;
use crate::output::{escape, optional, table};
use crate::parse;
use crate::registry::{Content, Reference, Version, Which, encoded};

/// So many schemas of the largest size fit in one of Klamm's replies.
const PAGE_AT_WORST: usize = 25;
const PAGE: usize = 500;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm schema list\n  klamm schema list orders --versions")]
pub(super) struct List {
    /// Only the subjects that begin with this
    prefix: Option<String>,
    /// List every version
    #[arg(long)]
    versions: bool,
    /// Include what is soft-deleted
    #[arg(long)]
    deleted: bool,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm schema get orders-value > order.avsc\n  \
    klamm schema get orders-value --version 2 -o json\n  klamm schema get --id 7")]
pub(super) struct Get {
    /// The subject, such as orders-value for the values of the topic orders
    #[arg(value_parser = parse::name, required_unless_present = "id")]
    subject: Option<String>,
    /// Which of its versions
    #[arg(short, long, value_name = "NUMBER", default_value_t)]
    version: Which,
    /// Also look among soft-deleted versions
    #[arg(long)]
    deleted: bool,
    /// The schema with this id or GUID, as a record names it
    #[arg(long, value_parser = schema_name, conflicts_with_all = ["subject", "version", "deleted"])]
    id: Option<SchemaName>,
}

/// A user who may describe a subject but not read it sees only its name.
#[derive(Default, Serialize)]
struct Row {
    subject: String,
    version: Option<i32>,
    id: Option<i32>,
    format: Option<String>,
    deleted: bool,
}

pub(super) fn list(visit: &Visit, args: &List) -> Result<()> {
    let prefix = args.prefix.as_deref().map(|it| format!("&subjectPrefix={}", encoded(it)));
    let filter = format!("deleted={}{}", args.deleted, optional(prefix));
    let subjects: Vec<String> = visit.registry.get(&format!("/subjects?{filter}"))?;
    let mut rows = BTreeMap::new();
    let page = |offset, limit| {
        let latest = !args.versions;
        let path = format!("/schemas?{filter}&latestOnly={latest}&offset={offset}&limit={limit}");
        visit.registry.get::<Vec<Version>>(&path)
    };
    loop {
        let offset = rows.len();
        for it in page(offset, PAGE).or_else(|_| page(offset, PAGE_AT_WORST))? {
            let Version { subject, version, id, deleted, content, .. } = it;
            let (version, id, format) = (Some(version), Some(id), Some(content.format().into()));
            rows.insert((subject.clone(), version), Row { subject, version, id, format, deleted });
        }
        if rows.len() == offset {
            break;
        }
    }
    for subject in subjects {
        let first = rows.range((subject.clone(), None)..).next();
        if first.is_none_or(|(_, row)| row.subject != subject) {
            rows.insert((subject.clone(), None), Row { subject, ..Row::default() });
        }
    }
    visit.show(&Vec::from_iter(rows.into_values()), |rows| {
        let cells = rows.iter().map(|row| {
            let version = optional(row.version) + if row.deleted { " (deleted)" } else { "" };
            [row.subject.clone(), version, optional(row.id), optional(row.format.as_ref())]
        });
        table(["SUBJECT", "VERSION", "ID", "FORMAT"], cells)
    })
}

#[derive(Serialize)]
struct Found<'a> {
    subject: Option<&'a str>,
    version: Option<i32>,
    id: Option<i32>,
    guid: Option<String>,
    format: &'a str,
    references: &'a [Reference],
    schema: &'a str,
}

impl<'a> Found<'a> {
    fn new(content: &'a Content) -> Found<'a> {
        let (format, references, schema) = (content.format(), &content.references, &content.text);
        Found { subject: None, version: None, id: None, guid: None, format, references, schema }
    }
}

pub(super) fn get(visit: &Visit, args: &Get) -> Result<()> {
    let Some(name) = args.id else {
        let subject = args.subject.as_deref().unwrap_or_default();
        let it = visit.registry.version_among(subject, args.version, args.deleted)?;
        let (subject, version, id) = (Some(&*it.subject), Some(it.version), Some(it.id));
        let found =
            Found { subject, version, id, guid: it.guid.clone(), ..Found::new(&it.content) };
        return visit.show(&found, laid_out);
    };
    let content =
        visit.registry.named(name)?.with_context(|| format!("there is no schema {name}"))?;
    let found = match name {
        SchemaName::Id(id) => Found { id: Some(id), ..Found::new(&content) },
        SchemaName::Guid(_) => Found { guid: Some(name.to_string()), ..Found::new(&content) },
    };
    visit.show(&found, laid_out)
}

/// The text, as a file that `register` finds to be the same schema.
fn laid_out(found: &Found<'_>) -> String {
    let json = serde_json::from_str::<Value>(found.schema).ok();
    let json = json.filter(|_| found.format != Format::Protobuf.name());
    let text = json.map_or_else(|| found.schema.trim_end().into(), |json| format!("{json:#}"));
    match io::stdout().is_terminal() {
        true => Vec::from_iter(text.lines().map(escape)).join("\n"),
        false => text,
    }
}

fn schema_name(text: &str) -> Result<SchemaName, String> {
    let digits = text.trim().replace('-', "");
    let guid = u128::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 32);
    let guid = guid.map(|guid| SchemaName::Guid(guid.to_be_bytes()));
    (guid.or(text.trim().parse().ok().map(SchemaName::Id)))
        .ok_or_else(|| "expected a schema's number or its GUID".into())
}
