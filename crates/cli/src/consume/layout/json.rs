//! How a record looks on its line.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use klamm_client::TopicPartition;
use klamm_records::Record;
use serde::Serialize;

use crate::output;

pub(super) enum Layout {
    Text(Text),
    Json,
}

pub(super) struct Text {
    pub(super) headers: bool,
    /// What follows the key, if keys are shown.
    pub(super) key_separator: Option<String>,
    /// Whether a terminal reads the output. Anything else gets the records' exact bytes.
    pub(super) escape: bool,
}

impl Layout {
    /// Adds `record` to `out` as a line.
    pub(super) fn write(&self, out: &mut Vec<u8>, partition: &TopicPartition, record: Record<'_>) {
        match self {
            Layout::Text(text) => text.write(out, record),
            Layout::Json => output::json(out, &Json::new(partition, record)),
        }
        out.push(b'\n');
    }
}

impl Text {
    fn write(&self, out: &mut Vec<u8>, record: Record<'_>) {
        if self.headers {
            for (at, header) in record.headers.enumerate() {
                out.extend((at > 0).then_some(b','));
                self.write_data(out, Some(header.key));
                out.extend(header.value.map(|_| b'='));
                self.write_data(out, header.value);
            }
            out.push(b'\t');
        }
        if let Some(separator) = &self.key_separator {
            self.write_data(out, record.key);
            out.extend_from_slice(separator.as_bytes());
        }
        self.write_data(out, record.value);
    }

    fn write_data(&self, out: &mut Vec<u8>, data: Option<&[u8]>) {
        let data = data.unwrap_or_default();
        if self.escape { output::escape_data(out, data) } else { out.extend_from_slice(data) }
    }
}

#[derive(Serialize)]
struct Json<'a> {
    topic: &'a str,
    partition: i32,
    offset: i64,
    timestamp: i64,
    key: Option<Data<'a>>,
    value: Option<Data<'a>>,
    headers: Vec<JsonHeader<'a>>,
}

#[derive(Serialize)]
struct JsonHeader<'a> {
    key: Data<'a>,
    value: Option<Data<'a>>,
}

/// Bytes in JSON, with nothing lost: a string if they are UTF-8, and else an object.
#[derive(Serialize)]
#[serde(untagged)]
enum Data<'a> {
    Text(&'a str),
    Binary { base64: String },
}

impl<'a> From<&'a [u8]> for Data<'a> {
    fn from(bytes: &'a [u8]) -> Data<'a> {
        str::from_utf8(bytes)
            .map_or_else(|_| Data::Binary { base64: STANDARD.encode(bytes) }, Data::Text)
    }
}

impl<'a> Json<'a> {
    fn new(partition: &'a TopicPartition, record: Record<'a>) -> Json<'a> {
        let headers = record.headers.map(|header| JsonHeader {
            key: header.key.into(),
            value: header.value.map(Data::from),
        });
        Json {
            topic: &partition.topic,
            partition: partition.index,
            offset: record.offset.0,
            timestamp: record.timestamp.0,
            key: record.key.map(Data::from),
            value: record.value.map(Data::from),
            headers: headers.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use klamm_records::{BatchBuilder, Compression, Header};
    use klamm_wire::Timestamp;

    use super::*;

    fn line(layout: Layout) -> Vec<u8> {
        let headers =
            [Header { key: b"a", value: Some(b"\x1b") }, Header { key: b"b", value: None }];
        let mut builder = BatchBuilder::new(Compression::None);
        let batch = builder.push(Timestamp(5), None, Some(b"x\xff"), &headers).build();
        let mut out = Vec::new();
        let partition = TopicPartition::new("t", 2);
        layout.write(&mut out, &partition, batch.records().next_record().unwrap().unwrap());
        out
    }

    #[test]
    fn a_pipe_gets_exact_bytes_and_a_terminal_gets_escapes() {
        let text = |escape| Text { headers: true, key_separator: Some(":".into()), escape };
        assert_eq!(line(Layout::Text(text(false))), b"a=\x1b,b\t:x\xff\n");
        assert_eq!(line(Layout::Text(text(true))), b"a=\\u{1b},b\t:x\\xff\n");
    }

    #[test]
    fn json_tells_null_text_and_binary_apart() {
        let expected = concat!(
            r#"{"topic":"t","partition":2,"offset":0,"timestamp":5,"key":null,"#,
            r#""value":{"base64":"eP8="},"#,
            r#""headers":[{"key":"a","value":"\u001b"},{"key":"b","value":null}]}"#,
            "\n"
        );
        assert_eq!(String::from_utf8(line(Layout::Json)).unwrap(), expected);
    }
}
