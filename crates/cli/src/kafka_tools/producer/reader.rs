//! Cuts a line into headers, a key and a value, as Kafka's `LineMessageReader` does.

use anyhow::{Context, Result, ensure};
use klamm_records::Header;
use memchr::memmem;
use regex::bytes::Regex;

use crate::kafka_tools::console::Dialect;

/// The properties that cut a line up, and their defaults.
const SEPARATORS: [(&str, &str); 4] = [
    ("key.separator", "\t"),
    ("headers.delimiter", "\t"),
    ("headers.separator", ","),
    ("headers.key.separator", ":"),
];

/// A key, a value and headers.
type Parts<'a> = (Option<&'a [u8]>, Option<&'a [u8]>, Vec<Header<'a>>);

pub(super) struct Reader {
    /// What ends the key, if lines have one.
    after_key: Option<String>,
    /// What ends the headers, if lines have them.
    after_headers: Option<String>,
    between_headers: Regex,
    within_header: String,
    null_marker: Option<String>,
    /// Whether a line that lacks a separator is taken to lack what would come before it.
    is_lenient: bool,
}

impl Reader {
    pub(super) fn new(dialect: &Dialect) -> Result<Reader> {
        let separators = SEPARATORS.map(|(name, default)| (name, dialect.text_or(name, default)));
        let null_marker = dialect.get("null.marker").map(String::from);
        for (rank, (name, separator)) in separators.iter().enumerate() {
            ensure!(null_marker.as_ref() != Some(separator), "null.marker and {name} must differ");
            // The key's separator comes after the headers have ended, so it may be like any.
            for (other_name, other) in separators.iter().take(rank).skip(1) {
                ensure!(other != separator, "{other_name} and {name} must differ");
            }
        }
        let [after_key, after_headers, between_headers, within_header] = separators.map(|it| it.1);
        Ok(Reader {
            after_key: dialect.is_on("parse.key").then_some(after_key),
            after_headers: dialect.is_on("parse.headers").then_some(after_headers),
            between_headers: Regex::new(&between_headers)
                .context("headers.separator is not a regular expression")?,
            within_header,
            null_marker,
            is_lenient: dialect.is_on("ignore.error"),
        })
    }

    pub(super) fn parse<'a>(&self, mut line: &'a [u8]) -> Result<Parts<'a>, String> {
        let headers = self.cut(&mut line, self.after_headers.as_deref(), "its headers")?;
        let key = self.cut(&mut line, self.after_key.as_deref(), "its key")?;
        let headers = headers.and_then(|text| self.unless_null(text));
        let headers = headers.map(|text| self.headers(text)).transpose()?.unwrap_or_default();
        Ok((key.and_then(|key| self.unless_null(key)), self.unless_null(line), headers))
    }

    fn headers<'a>(&self, text: &'a [u8]) -> Result<Vec<Header<'a>>, String> {
        let mut pairs = Vec::from_iter(self.between_headers.split(text));
        while !text.is_empty() && pairs.pop_if(|pair| pair.is_empty()).is_some() {}
        let headers = pairs.into_iter().map(|mut pair| {
            match self.cut(&mut pair, Some(&self.within_header), "a header's name")? {
                None => Ok(Header { key: pair, value: None }),
                Some(name) => {
                    let key = self.unless_null(name).ok_or("a header's name cannot be null")?;
                    Ok(Header { key, value: self.unless_null(pair) })
                }
            }
        });
        headers.collect()
    }

    /// Takes what is before `separator`, if there is to be one, off the front of `text`.
    fn cut<'a>(
        &self,
        text: &mut &'a [u8],
        separator: Option<&str>,
        what: &str,
    ) -> Result<Option<&'a [u8]>, String> {
        let Some(separator) = separator else { return Ok(None) };
        match memmem::find(text, separator.as_bytes()) {
            Some(at) => {
                let front = &text[..at];
                *text = &text[at + separator.len()..];
                Ok(Some(front))
            }
            None if self.is_lenient => Ok(None),
            None => Err(format!("there is no {separator:?} to end {what}")),
        }
    }

    fn unless_null<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        Some(text).filter(|_| self.null_marker.as_ref().is_none_or(|it| it.as_bytes() != text))
    }
}
