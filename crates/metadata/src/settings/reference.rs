//! Writes the tables of `docs/settings.md`, and fails when the page is stale.

use super::kind::{Kind, Width};
use super::table::{SECURITY_ROWS, Setting};
use super::{broker, group, ignored, live, throttles, topic};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
const COMMAND: &str = "KLAMM_WRITE_DOCS=1 cargo test -p klamm-metadata reference";

#[test]
fn the_page_matches_the_table() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let marker = format!("{COMMAND} -->\n");
    let (prose, _) = page.split_once(&marker).expect("the page marks where its tables start");
    let fresh = format!("{prose}{marker}{}", tables());
    if std::env::var_os("KLAMM_WRITE_DOCS").is_some() {
        std::fs::write(PAGE, fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/settings.md is stale: run {COMMAND}");
    }
}

fn tables() -> String {
    let broker_rows = [broker::STARTUP_ROWS, broker::ROWS, broker::FALLBACK_ROWS].concat();
    let mut text = table("Topic settings", topic::ROWS, true);
    text += &table("Topic settings with no effect", topic::INERT_ROWS, true);
    text += &table("Group settings", &[group::ROWS, group::INERT_ROWS].concat(), true);
    text += &table("Broker settings", &broker_rows, false);
    text += &table("Broker settings for TLS and logins", &SECURITY_ROWS.concat(), false);
    text += &table("Broker settings that can be changed live", live::ROWS, false);
    text += &table("Throttles, which can be changed live", throttles::ROWS, false);
    text += &table("Tuning that is accepted live, with no effect", live::INERT_ROWS, false);
    text += "\n## Ignored settings\n\nA class other than Kafka's own in `principal.builder.class` or \
             `ssl.engine.factory.class` stops start-up instead, since it decides who a client is.\n\n\
             | Because | Names |\n|---|---|\n";
    for family in ignored::FAMILIES {
        text += &format!("| {} | {} |\n", family.reason, code(family.names()));
    }
    text
}

fn table(title: &str, rows: &[Setting], inherits: bool) -> String {
    let (column, rule) = if inherits { (" Broker default |", "---|") } else { ("", "") };
    let mut text = format!("\n## {title}\n\n| Name | Default | Values | Meaning |{column}\n");
    text += &format!("|---|---|---|---|{rule}\n");
    for row in rows {
        let default = match row.default {
            None => "unset".into(),
            Some("") => "empty".into(),
            Some("9223372036854775807" | "2147483647" | "1.7976931348623157E308") => {
                "no limit".into()
            }
            Some(value) => code([value]),
        };
        text += &format!("| `{}` | {default} | {} | {} |", row.name, values(row.kind), row.help());
        if inherits {
            text += &format!(" {} |", code(row.synonyms.iter().copied()));
        }
        text += "\n";
    }
    text
}

fn values(kind: Kind) -> String {
    match kind {
        Kind::Whole { width: Width::Int, min, .. } if min == i32::MIN.into() => "int".into(),
        Kind::Whole { min: i64::MIN, .. } => "long".into(),
        Kind::Whole { min, max: i64::MAX, .. } => format!("long, from {min}"),
        Kind::Whole { min, max, .. } if max == i32::MAX.into() => format!("int, from {min}"),
        Kind::Whole { min, max, .. } => format!("{min} to {max}"),
        Kind::GzipLevel => "1 to 9, or -1".into(),
        Kind::OneOf(choices) => code(choices.iter().copied()),
        Kind::ListOf(choices) => format!("list of {}", code(choices.iter().copied())),
        Kind::List => "list".into(),
        Kind::Replicas => "list of `PARTITION:BROKER`, or `*`".into(),
        Kind::HostCounts => "list of `HOST:COUNT`".into(),
        Kind::Boolean | Kind::Ratio | Kind::Rate | Kind::Text | Kind::Secret => kind.to_string(),
    }
}

fn code<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
