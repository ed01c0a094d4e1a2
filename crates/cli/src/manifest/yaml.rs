//! YAML as a tree that knows its lines, and back.
//!
//! Scalars stay the text that was typed, so a topic called `no` or `1.10` keeps its name.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Serialize, Serializer};
use serde_json::Value as Json;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use serde_saphyr::{DoubleQuoted, FlowSeq};

use super::Problem;
use crate::output::escape;

pub(super) const FILE_BYTES_MAX: usize = 16 << 20;
/// The deepest part of a manifest is six levels down.
const DEPTH_MAX: usize = 16;
/// The most that a file may come to once its aliases are spelled out, at [`NODE_BYTES`] for each
/// value besides its text.
const EXPANDED_BYTES_MAX: usize = 64 << 20;
const NODE_BYTES: usize = 32;
const MERGE_KEY: &str = "<<";

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) line: usize,
    pub(super) value: Value,
}

/// Clones share their contents, so an alias costs nothing until it is read.
#[derive(Clone, Debug)]
pub(super) enum Value {
    Null,
    Text {
        text: Rc<str>,
        is_quoted: bool,
    },
    List(Rc<[Node]>),
    /// No two have the same key.
    Map(Rc<[Entry]>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) key: Rc<str>,
    /// Its line is that of the key.
    pub(super) node: Node,
}

/// A list or a map whose end has not come yet.
struct Open {
    line: usize,
    anchor: usize,
    /// [`Builder::bytes`] when it began.
    bytes_before: usize,
    /// For a map, keys and values in turn.
    children: Vec<Node>,
    /// How many levels are below it.
    height: usize,
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    /// Each anchored node, with its size and height.
    anchored: BTreeMap<usize, (Node, usize, usize)>,
    /// The size so far, with aliases spelled out.
    bytes: usize,
    root: Option<Node>,
}

/// The one document in a file, if it has any. A byte-order mark may make it UTF-16.
pub(super) fn parse(bytes: &[u8]) -> Result<Option<Node>, Problem> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let is_unreadable = |c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER);
    if let Some(index) = text.lines().position(|line| line.contains(is_unreadable)) {
        return Err(Problem::at(index + 1, "this is not UTF-8 text; save the file as UTF-8"));
    }
    let mut builder = Builder::default();
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| {
            let line = error.marker().line();
            let hint = match text.lines().nth(line.saturating_sub(1)).unwrap_or_default() {
                typed if typed.contains('\t') => "; indent with spaces, not tabs",
                typed if typed.contains(" *") => "; put text that begins with * in quotes",
                _ => "",
            };
            Problem::at(line, format_args!("this is not valid YAML: {}{hint}", error.info()))
        })?;
        builder.take(&event, span.start.line())?;
    }
    Ok(builder.root)
}

impl Builder {
    fn take(&mut self, event: &Event<'_>, line: usize) -> Result<(), Problem> {
        if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
            let message = format!("the tag {} means nothing here; quote the value", tag.original());
            return Err(Problem::at(line, message));
        }
        let anchor = event.anchor_id().unwrap_or(0);
        match event {
            Event::Scalar { value, style, .. } => {
                let text = |text: &str, is_quoted| Value::Text { text: text.into(), is_quoted };
                let bytes = NODE_BYTES + value.len();
                let value = match (style, &**value) {
                    (ScalarStyle::Plain { .. }, "" | "~") if event.tag().is_none() => Value::Null,
                    (ScalarStyle::Plain { .. }, plain) => text(plain, false),
                    (
                        ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. },
                        quoted,
                    ) => text(quoted, true),
                    (_, block) => text(block.trim_end(), true),
                };
                self.grow(line, bytes, 0)?;
                self.finish(Node { line, value }, anchor, bytes, 0)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, bytes, height)) = self.anchored.get(anchor_id).cloned() else {
                    return Err(Problem::at(line, "an alias cannot be inside what it stands for"));
                };
                self.grow(line, bytes, height)?;
                self.finish(Node { line, ..node }, 0, bytes, height)
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                let bytes_before = self.bytes;
                self.grow(line, NODE_BYTES, 1)?;
                self.open.push(Open {
                    line,
                    anchor,
                    bytes_before,
                    children: Vec::new(),
                    height: 0,
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Open { line, anchor, bytes_before, children, height } =
                    self.open.pop().expect("the parser ends only what it began");
                let value = match event {
                    Event::SequenceEnd { .. } => Value::List(children.into()),
                    _ => Value::Map(entries(&children)?.into()),
                };
                self.finish(Node { line, value }, anchor, self.bytes - bytes_before, height + 1)
            }
            _ => Ok(()),
        }
    }

    fn grow(&mut self, line: usize, bytes: usize, height: usize) -> Result<(), Problem> {
        self.bytes += bytes;
        if self.bytes > EXPANDED_BYTES_MAX {
            let mib = EXPANDED_BYTES_MAX >> 20;
            let message =
                format!("with its aliases spelled out, the file takes over {mib} MiB; split it");
            return Err(Problem::at(line, message));
        }
        if self.open.len() + height > DEPTH_MAX {
            return Err(Problem::at(
                line,
                format_args!("this is nested more than {DEPTH_MAX} deep"),
            ));
        }
        Ok(())
    }

    fn finish(
        &mut self,
        node: Node,
        anchor: usize,
        bytes: usize,
        height: usize,
    ) -> Result<(), Problem> {
        if anchor != 0 {
            self.anchored.insert(anchor, (node.clone(), bytes, height));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.height = parent.height.max(height);
                parent.children.push(node);
            }
            // As after a `---` at the end.
            None if matches!(node.value, Value::Null) => {}
            None if self.root.is_some() => {
                return Err(Problem::at(node.line, "a second document begins here; merge the two"));
            }
            None => self.root = Some(node),
        }
        Ok(())
    }
}

/// Pairs keys with values, and adds what `<<` brings in under keys that the map lacks.
fn entries(children: &[Node]) -> Result<Vec<Entry>, Problem> {
    let (mut entries, mut merged, mut lines) = (Vec::new(), Vec::new(), BTreeMap::new());
    for [key, value] in children.as_chunks().0 {
        let (line, Value::Text { text, is_quoted }) = (key.line, &key.value) else {
            return Err(Problem::at(key.line, "expected a name before the colon"));
        };
        if let Some(first) = lines.insert(text.clone(), line) {
            return Err(Problem::at(line, format_args!("{text:?} is already on line {first}")));
        }
        match &value.value {
            _ if **text != *MERGE_KEY || *is_quoted => {
                entries.push(Entry { key: text.clone(), node: Node { line, ..value.clone() } });
            }
            Value::List(sources) => merged.extend(sources.iter()),
            _ => merged.push(value),
        }
    }
    let mut keys = BTreeSet::from_iter(lines.into_keys());
    for source in merged {
        let Value::Map(more) = &source.value else {
            return Err(Problem::at(source.line, "<< takes the alias of a map, or a list of them"));
        };
        entries.extend(more.iter().filter(|entry| keys.insert(entry.key.clone())).cloned());
    }
    Ok(entries)
}

/// `tree` as YAML that reads back the same, and that is safe to put on a terminal.
pub(crate) fn to_yaml(tree: &Json) -> String {
    let options =
        serde_saphyr::ser_options! { compact_list_indent: false, prefer_block_scalars: false };
    let text = serde_saphyr::to_string_with_options(&Styled(tree), options);
    let mut inert = String::new();
    for c in text.expect("keys are text, and memory takes any write").chars() {
        // Such a character can only be between double quotes.
        if c != '\n' && !c.is_ascii() && escape(c.encode_utf8(&mut [0; 4])).is_ascii() {
            inert += &format!("\\u{:04x}", u32::from(c));
        } else {
            inert.push(c);
        }
    }
    inert
}

/// Puts a list of texts on one line, and quotes what a reader would otherwise take for a slip.
struct Styled<'a>(&'a Json);

impl Serialize for Styled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_ordinary = |text: &str| {
            let text = text.strip_prefix("User:").unwrap_or(text);
            text != "default" && text.chars().all(|c| c.is_alphanumeric() || " ._-@/".contains(c))
        };
        match self.0 {
            Json::String(text) if !is_ordinary(text) => DoubleQuoted(text).serialize(serializer),
            Json::Array(items) if items.iter().any(Json::is_object) => {
                serializer.collect_seq(items.iter().map(Styled))
            }
            Json::Array(items) => {
                FlowSeq(Vec::from_iter(items.iter().map(Styled))).serialize(serializer)
            }
            Json::Object(map) => {
                serializer.collect_map(map.iter().map(|(key, it)| (key, Styled(it))))
            }
            other => other.serialize(serializer),
        }
    }
}
