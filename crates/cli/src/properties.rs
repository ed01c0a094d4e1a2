//! `--command-config`: a Java or librdkafka client's properties file.
//!
//! Such files hold passwords, so a message quotes a value only if its setting is known to be safe.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use java_properties::{LineContent, PropertiesIter};
use klamm_records::Compression;

use crate::parse::{self, Bootstrap};

const FILE_BYTES_MAX: u64 = 1 << 20;

/// Settings whose misspelling would send data to the wrong place, or unprotected.
const VITAL: [&str; 2] = ["bootstrap.servers", "security.protocol"];

/// The settings that the commands use.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Properties {
    pub(crate) bootstrap: Option<Bootstrap>,
    pub(crate) client_id: Option<String>,
    pub(crate) request_timeout: Option<Duration>,
    pub(crate) retry_timeout: Option<Duration>,
    pub(crate) delivery_timeout: Option<Duration>,
    pub(crate) session_timeout: Option<Duration>,
    pub(crate) heartbeat_interval: Option<Duration>,
    pub(crate) compression: Option<Compression>,
    pub(crate) auto_create: Option<bool>,
    pub(crate) read_committed: bool,
    /// The names of the other settings.
    pub(crate) ignored: Vec<String>,
    /// Whether the file asks for plaintext in so many words.
    plaintext: bool,
}

impl Properties {
    pub(crate) fn load(path: &Path) -> Result<Properties> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= FILE_BYTES_MAX, "it is over 1 MiB");
            Properties::parse(&bytes)
        };
        read().with_context(|| format!("cannot use the client properties in {path:?}"))
    }

    fn parse(bytes: &[u8]) -> Result<Properties> {
        let mut properties = Properties::default();
        for (number, name, value) in entries(bytes)? {
            let known = properties.set(&name, &value);
            if known.map_err(|problem| anyhow!("line {number}: {name}: {problem}"))? {
                continue;
            }
            if let Some(meant) = VITAL.iter().find(|it| strsim::levenshtein(it, &name) <= 3) {
                bail!("line {number}: {name:?} is not a setting; did you mean {meant}?");
            }
            // A stray word may be half of a password.
            let dotted = name.contains('.') || name == "acks" || name == "retries";
            let is_name = dotted && !value.is_empty();
            properties.ignored.push(if is_name { name } else { format!("line {number}") });
        }

        let mut names = properties.ignored.iter();
        let secure = names.find(|name| name.starts_with("ssl.") || name.starts_with("sasl."));
        if let Some(name) = secure.filter(|_| !properties.plaintext) {
            bail!(
                "{name:?} is for TLS or SASL, which these commands do not have yet; \
                 to connect without them, add security.protocol=PLAINTEXT"
            );
        }
        Ok(properties)
    }

    /// Returns whether the commands use a setting called `name`.
    fn set(&mut self, name: &str, value: &str) -> Result<bool, String> {
        match name {
            "bootstrap.servers" | "metadata.broker.list" => {
                self.bootstrap = Some(parse::bootstrap(value)?);
            }
            "security.protocol" => {
                parse::security_protocol(value)?;
                self.plaintext = true;
            }
            "client.id" => {
                self.client_id = (!value.is_empty()).then(|| parse::name(value)).transpose()?
            }
            "request.timeout.ms" => self.request_timeout = Some(millis(value)?),
            "default.api.timeout.ms" => self.retry_timeout = Some(millis(value)?),
            "delivery.timeout.ms" | "message.timeout.ms" => {
                // To librdkafka, 0 means for ever.
                let limit = if value == "0" { Duration::MAX } else { millis(value)? };
                self.delivery_timeout = Some(limit);
            }
            "session.timeout.ms" => self.session_timeout = Some(millis(value)?),
            "heartbeat.interval.ms" => self.heartbeat_interval = Some(millis(value)?),
            "compression.type" | "compression.codec" => {
                self.compression = Some(parse::compression(value)?);
            }
            "allow.auto.create.topics" => self.auto_create = Some(either(value, "true", "false")?),
            "isolation.level" => {
                self.read_committed = either(value, "read_committed", "read_uncommitted")?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Each setting's line number, name in lower case, and value without spaces around it.
fn entries(bytes: &[u8]) -> Result<Vec<(usize, String, String)>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!text.contains('\0'), "it is not text; save it as UTF-8");
    // The parser would read escapes in comments, where Java allows a path such as C:\users. It
    // also drops a last line that ends in a backslash unless another follows.
    let is_comment = |line: &str| line.trim_start().starts_with(['#', '!']);
    let lines = text
        .lines()
        .map(|line| if is_comment(line) { line.replace('\\', "") } else { line.into() });
    let text: String = lines.map(|line| line + "\n").collect();

    let mut entries = Vec::new();
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        let line = line?;
        if let LineContent::KVPair(name, value) = line.content() {
            entries.push((line.line_number(), name.trim().to_lowercase(), value.trim().into()));
        }
    }
    Ok(entries)
}

fn millis(value: &str) -> Result<Duration, String> {
    match value.parse::<i32>() {
        Ok(millis @ 1..) => Ok(Duration::from_millis(millis as u64)),
        _ => Err(format!("expected milliseconds from 1 to {}, not {value:?}", i32::MAX)),
    }
}

fn either(value: &str, yes: &str, no: &str) -> Result<bool, String> {
    match value.to_lowercase() {
        word if word == yes || word == no => Ok(word == yes),
        _ => Err(format!("expected {yes} or {no}, not {value:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "bootstrap.servers=a:1,b:2\nclient.id=caf\u{e9}\ncompression.type=lz4\n";

    fn refusal(text: &str) -> String {
        Properties::parse(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn a_file_as_people_save_it_reads_as_a_clean_one() {
        let clean = Properties::parse(CLEAN.as_bytes()).unwrap();
        assert_eq!(clean.client_id.as_deref(), Some("caf\u{e9}"));
        assert_eq!(clean.compression, Some(Compression::Lz4));

        let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let typed = "# from C:\\users\\me\n\n  Metadata.Broker.List = a:1, \\\n  b:2 \n\
                     client.id: caf\\u00e9\t\ncompression.codec LZ4\\";
        for variant in [windows.as_bytes(), &utf16, typed.as_bytes()] {
            assert_eq!(Properties::parse(variant).unwrap(), clean);
        }
    }

    #[test]
    fn protection_that_cannot_be_given_is_refused() {
        assert!(refusal("\u{feff}security.protocol = sasl_ssl").contains("no TLS or SASL"));
        assert!(refusal("bootstrap.servers=SSL://a:1").contains("no TLS or SASL"));
        assert!(refusal("security_protocol=SSL").contains("did you mean security.protocol"));
        let message = refusal("sasl.password=hunter2");
        assert!(message.contains("TLS or SASL") && !message.contains("hunter2"), "{message}");
    }

    #[test]
    fn other_settings_are_named_and_stray_words_are_not() {
        let text = "security.protocol=PLAINTEXT\nsasl.password=half\nhunter.2\nacks=1";
        let ignored = Properties::parse(text.as_bytes()).unwrap().ignored;
        assert_eq!(ignored, ["sasl.password", "line 3", "acks"]);
    }

    #[test]
    fn a_bad_value_is_named_with_its_line() {
        assert_eq!(
            refusal("\n\nrequest.timeout.ms=5s"),
            "line 3: request.timeout.ms: expected milliseconds from 1 to 2147483647, not \"5s\""
        );
    }
}
