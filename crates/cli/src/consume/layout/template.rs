//! Format strings, which take kcat's fields and rpk's `%v`.

use std::io::Write;
use std::str::Chars;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use klamm_client::TopicPartition;
use klamm_records::{BatchHeader, Headers, Record};

use super::Layout;
use crate::{output, when};

const FIELDS: &str = "the fields are %t %p %o %T %d %k %v %h %K %V, and %% is a percent sign";

#[derive(Clone, Debug, PartialEq, Eq)]
enum Piece {
    Literal(Vec<u8>),
    Topic,
    Partition,
    Offset,
    Millis,
    Date,
    Key(Encoding),
    Value(Encoding),
    KeySize,
    ValueSize,
    Headers,
    /// The value of the last header with this name.
    Header(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Plain,
    Hex,
    Base64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Template {
    pieces: Vec<Piece>,
    /// Whether a terminal reads the output. Anything else gets the records' exact bytes.
    pub(crate) escape: bool,
}

impl Template {
    /// The value on a line, after the headers and the key if they are asked for.
    pub(crate) fn line(headers: bool, key_separator: Option<&str>) -> Template {
        let mut template = Template::default();
        if headers {
            template.pieces.push(Piece::Headers);
            template.add_literal(b"\t");
        }
        if let Some(separator) = key_separator {
            template.pieces.push(Piece::Key(Encoding::Plain));
            template.add_literal(separator.as_bytes());
        }
        template.pieces.push(Piece::Value(Encoding::Plain));
        template.add_literal(b"\n");
        template
    }

    pub(crate) fn parse(text: &str) -> Result<Template, String> {
        let (mut template, mut rest) = (Template::default(), text.chars());
        while let Some(c) = rest.next() {
            match c {
                '\\' => template.add_literal(&[parse_escape(&mut rest)?]),
                '%' => match rest.next() {
                    Some('%') => template.add_literal(b"%"),
                    Some(letter) => template.pieces.push(parse_field(letter, &mut rest)?),
                    None => return Err(format!("it ends in a lone %; {FIELDS}")),
                },
                _ => template.add_literal(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        if template.pieces.iter().all(|piece| matches!(piece, Piece::Literal(_))) {
            return Err(format!("it has no field; {FIELDS} (for JSON, use -o json)"));
        }
        Ok(template)
    }

    /// Whether it shows a key's or a value's bytes, or their count, rather than its text.
    pub(crate) fn shows_bytes(&self) -> bool {
        self.pieces.iter().any(|piece| match piece {
            Piece::Key(encoding) | Piece::Value(encoding) => *encoding != Encoding::Plain,
            other => matches!(other, Piece::KeySize | Piece::ValueSize),
        })
    }

    fn add_literal(&mut self, bytes: &[u8]) {
        match self.pieces.last_mut() {
            Some(Piece::Literal(literal)) => literal.extend(bytes),
            _ => self.pieces.push(Piece::Literal(bytes.into())),
        }
    }

    fn write_data(&self, out: &mut Vec<u8>, data: Option<&[u8]>, encoding: Encoding) {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        let data = data.unwrap_or_default();
        match encoding {
            Encoding::Plain if self.escape => output::escape_data(out, data),
            Encoding::Plain => out.extend_from_slice(data),
            Encoding::Hex => {
                let digits = data.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                out.extend(digits.map(|digit| DIGITS[usize::from(digit)]));
            }
            Encoding::Base64 => out.extend(STANDARD.encode(data).into_bytes()),
        }
    }

    fn write_headers(&self, out: &mut Vec<u8>, headers: Headers<'_>) {
        for (at, header) in headers.enumerate() {
            out.extend((at > 0).then_some(b','));
            self.write_data(out, Some(header.key), Encoding::Plain);
            out.extend(header.value.map(|_| b'='));
            self.write_data(out, header.value, Encoding::Plain);
        }
    }
}

impl Layout for Template {
    fn write(
        &mut self,
        out: &mut Vec<u8>,
        partition: &TopicPartition,
        _: &BatchHeader,
        record: Record<'_>,
    ) -> Result<bool> {
        let size = |data: Option<&[u8]>| data.map_or(-1, |data| data.len() as i64);
        let number = |out: &mut Vec<u8>, number: i64| {
            write!(out, "{number}").expect("memory takes any write");
        };
        for piece in &self.pieces {
            match piece {
                Piece::Literal(bytes) => out.extend_from_slice(bytes),
                Piece::Topic => {
                    self.write_data(out, Some(partition.topic.as_ref()), Encoding::Plain)
                }
                Piece::Partition => number(out, partition.index.into()),
                Piece::Offset => number(out, record.offset.0),
                Piece::Millis => number(out, record.timestamp.0),
                Piece::Date => out.extend(when::show(record.timestamp).into_bytes()),
                Piece::Key(encoding) => self.write_data(out, record.key, *encoding),
                Piece::Value(encoding) => self.write_data(out, record.value, *encoding),
                Piece::KeySize => number(out, size(record.key)),
                Piece::ValueSize => number(out, size(record.value)),
                Piece::Headers => self.write_headers(out, record.headers.clone()),
                Piece::Header(name) => {
                    let named = record.headers.clone().filter(|it| it.key == name.as_bytes());
                    self.write_data(out, named.last().and_then(|it| it.value), Encoding::Plain);
                }
            }
        }
        Ok(true)
    }
}

/// Reads what follows a backslash.
fn parse_escape(rest: &mut Chars<'_>) -> Result<u8, String> {
    let byte = match rest.next() {
        Some('n') => Some(b'\n'),
        Some('r') => Some(b'\r'),
        Some('t') => Some(b'\t'),
        Some('0') => Some(0),
        Some('\\') => Some(b'\\'),
        Some('x') => {
            let mut digit = || rest.next()?.to_digit(16);
            digit().zip(digit()).map(|(high, low)| (high * 16 + low) as u8)
        }
        _ => None,
    };
    byte.ok_or_else(|| r"a backslash must start \n, \r, \t, \0, \xNN or \\".into())
}

/// Reads the field that `letter` names, and any `{...}` that belongs to it.
fn parse_field(letter: char, rest: &mut Chars<'_>) -> Result<Piece, String> {
    Ok(match letter {
        't' => Piece::Topic,
        'p' => Piece::Partition,
        'o' => Piece::Offset,
        'T' => Piece::Millis,
        'd' => Piece::Date,
        'k' => Piece::Key(parse_encoding(rest)?),
        'v' | 's' => Piece::Value(parse_encoding(rest)?),
        'K' => Piece::KeySize,
        'V' | 'S' => Piece::ValueSize,
        'h' => parse_braces(rest)?.map_or(Piece::Headers, |name| Piece::Header(name.into())),
        _ => return Err(format!("%{} is no field; {FIELDS}", letter.escape_debug())),
    })
}

fn parse_encoding(rest: &mut Chars<'_>) -> Result<Encoding, String> {
    match parse_braces(rest)? {
        None => Ok(Encoding::Plain),
        Some("hex") => Ok(Encoding::Hex),
        Some("base64") => Ok(Encoding::Base64),
        Some(other) => Err(format!("{other:?} is no encoding; use {{hex}} or {{base64}}")),
    }
}

fn parse_braces<'a>(rest: &mut Chars<'a>) -> Result<Option<&'a str>, String> {
    let Some(opened) = rest.as_str().strip_prefix('{') else { return Ok(None) };
    let (inside, after) = opened.split_once('}').ok_or(r"a { is not closed; \x7b prints one")?;
    *rest = after.chars();
    Ok(Some(inside))
}

#[cfg(test)]
mod tests {
    use super::super::sample::line;
    use super::*;

    #[test]
    fn a_pipe_gets_exact_bytes_and_a_terminal_gets_escapes() {
        let text = |escape| Template { escape, ..Template::line(true, Some(":")) };
        assert_eq!(line(text(false), None, Some(b"x\xff")), b"a=\x1b,b\t:x\xff\n");
        assert_eq!(line(text(true), None, Some(b"x\xff")), b"a=\\u{1b},b\t:x\\xff\n");
    }

    #[test]
    fn every_field_is_filled_in_and_only_data_is_escaped() {
        let text = r"%t/%p@%o %T é%% %K %S %v{hex} %s{base64} %v %h{a}%h{b}%h{c}\x1b\0\n";
        let template = Template { escape: true, ..Template::parse(text).unwrap() };
        let expected = "t/2@0 5 é% -1 2 78ff eP8= x\\xff \\u{1b}\x1b\0\n";
        assert_eq!(line(template, None, Some(b"x\xff")), expected.as_bytes());
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, problem) in [
            ("%q", "%q is no field"),
            ("%v%", "lone %"),
            ("json", "use -o json"),
            ("%v{hex", "not closed"),
            ("%k{rot13}", "no encoding"),
            (r"%v\xZ", "a backslash must"),
        ] {
            assert!(Template::parse(text).unwrap_err().contains(problem), "{text}");
        }
    }
}
