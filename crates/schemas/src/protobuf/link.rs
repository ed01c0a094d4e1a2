//! From the texts of a schema and its references to a pool of linked descriptors.

use std::mem::take;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use foldhash::{HashMap, HashSet};
use prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DescriptorPool, FileDescriptor, Value};

use super::descriptor::{self, Node};
use super::scan::{no_editions, scan};
use super::vet::{Census, CustomOptions, shaped_as_map_entry, vet};
use super::{builtin, print::print};
use crate::InvalidSchema::{self, Malformed};
use crate::Source;
use crate::format::Order;
use crate::limits::SCHEMA_BYTES;
use crate::report::brief;
use crate::schema::within;

type Result<T> = std::result::Result<T, InvalidSchema>;

/// The schema's own name in the pool.
const ROOT: &str = "<schema>";

/// The linker finds each error's line by a search of the whole file, so longer ones get no line.
const LOCATED_BYTES: usize = 32 << 10;

/// Returns the schema's file, and its `FileDescriptorProto` as a client should get it.
pub(super) fn link(
    source: Source<'_>,
    options: CustomOptions,
) -> Result<(FileDescriptor, Vec<u8>)> {
    let mut linker = Linker::default();
    for import in source.imports {
        if !linker.has(import.name) && builtin::well_known(import.name).is_none() {
            let added = linker.add(import.name, import.text, CustomOptions::Drop);
            added.map_err(|it| it.inside(&format!("the reference {}", brief(import.name))))?;
        }
    }
    if linker.has(ROOT) {
        return Err(Malformed(format!("a reference cannot be called {ROOT}")));
    }
    let imports = linker.add(ROOT, source.text, options)?;
    // A file that redefines `MessageOptions` can give `map_entry` another name.
    for entry in linker.pool.all_messages().filter(|it| it.is_map_entry()) {
        shaped_as_map_entry(entry.descriptor_proto()).map_err(|it| it.inside(entry.name()))?;
    }
    let file = linker.pool.get_file_by_name(ROOT).expect("it was added");

    let mut served = descriptor::decode(&linker.pool, &file.encode_to_vec())?;
    let indexes = |list: Vec<i32>| Value::List(list.into_iter().map(Value::I32).collect());
    let names = Value::List(imports.names.into_iter().map(Value::String).collect());
    served.set_field_by_name("name", Value::String("default".to_owned()));
    served.set_field_by_name("dependency", names);
    served.set_field_by_name("public_dependency", indexes(imports.public));
    served.set_field_by_name("weak_dependency", indexes(imports.weak));
    Ok((file, served.encode_to_vec()))
}

#[derive(Clone, Default)]
struct Linker {
    pool: DescriptorPool,
    census: Census,
    /// Each file's public imports.
    exports: HashMap<String, Vec<String>>,
}

/// A file's import statements as they were written.
struct Imports {
    names: Vec<String>,
    public: Vec<i32>,
    weak: Vec<i32>,
}

impl Linker {
    fn has(&self, name: &str) -> bool {
        self.pool.get_file_by_name(name).is_some()
    }

    /// Adds a file in either form. No `.proto` text is base64, as each statement has a `;` or `{`.
    fn add(&mut self, name: &str, text: &str, options: CustomOptions) -> Result<Imports> {
        let unspaced = String::from_iter(text.split_whitespace());
        match STANDARD_PAD_INDIFFERENT.decode(unspaced) {
            Ok(bytes) if bytes.is_empty() => Err(Malformed("the schema is empty".into())),
            Ok(bytes) => self.add_descriptor(name, &bytes, options),
            Err(_) => self.add_text(name, text, options),
        }
    }

    fn add_descriptor(
        &mut self,
        name: &str,
        bytes: &[u8],
        options: CustomOptions,
    ) -> Result<Imports> {
        let add_printed = |linker: &mut Self, known: &DescriptorPool| {
            let file = descriptor::decode(known, bytes)?;
            if Node(&file).text("syntax") == "editions" {
                return Err(no_editions());
            }
            let text = print(&file, Order::AsWritten);
            within(text.len(), SCHEMA_BYTES, "bytes in the descriptor, written as text")?;
            linker
                .add_text(name, &text, options)
                .map_err(|it| it.inside("the descriptor, written as text"))
        };
        if options == CustomOptions::Drop {
            return add_printed(self, &DescriptorPool::new());
        }
        // Custom options can be read only once the file and its imports have declared them.
        let mut trial = self.clone();
        add_printed(&mut trial, &DescriptorPool::new())?;
        add_printed(self, &trial.pool)
    }

    fn add_text(&mut self, name: &str, text: &str, options: CustomOptions) -> Result<Imports> {
        let parsed = protox::file::File::from_source(ROOT, &scan(text)?).map_err(|error| {
            // Only this form of the error has its place.
            let told = format!("{error:?}");
            // The parser has one message for the two.
            let told = told.replace("invalid group name", "invalid import path or group name");
            Malformed(brief(&told.replacen(&format!("{ROOT}:"), "line ", 1)))
        })?;
        let mut file = parsed.file_descriptor_proto().clone();
        drop(parsed);
        file.name = Some(name.to_owned());
        vet(&mut file, options, &mut self.census)?;
        file.dependency.iter().try_for_each(|import| self.require(import))?;
        let imports = self.spell_out_imports(&mut file);

        let places = file.source_code_info.take();
        let located = (text.len() <= LOCATED_BYTES)
            .then(|| FileDescriptorProto { source_code_info: places, ..file.clone() });
        let Err(mut error) = self.pool.add_file_descriptor_proto(file) else { return Ok(imports) };
        if let Some(Err(again)) = located.map(|it| self.pool.add_file_descriptor_proto(it)) {
            error = again;
        }
        let line = error.line().map(|line| format!("line {}: ", line + 1)).unwrap_or_default();
        Err(Malformed(brief(&format!("{line}{error}"))))
    }

    /// Only a file that is already linked or built in can be imported, so there is no cycle.
    fn require(&mut self, name: &str) -> Result<()> {
        if self.has(name) {
            return Ok(());
        }
        if let Some(file) = builtin::well_known(name) {
            file.dependencies().try_for_each(|import| self.require(import.name()))?;
            let added = self.pool.add_file_descriptor_proto(file.file_descriptor_proto().clone());
            return added.map_err(|error| Malformed(format!("{name}: {error}")));
        }
        let Some(text) = builtin::text(name) else {
            let name = brief(name);
            return Err(Malformed(format!("{name:?} is imported: add a reference of that name")));
        };
        self.add_text(name, &text, CustomOptions::Drop).map(drop).map_err(|it| it.inside(name))
    }

    /// Makes the file import directly all that it sees through public imports. The linker misses
    /// some of those, and takes exponential time over others.
    fn spell_out_imports(&mut self, file: &mut FileDescriptorProto) -> Imports {
        let imports = Imports {
            names: take(&mut file.dependency),
            public: take(&mut file.public_dependency),
            weak: take(&mut file.weak_dependency),
        };
        let (mut seen, mut pending) = (HashSet::default(), Vec::from_iter(&imports.names));
        while let Some(name) = pending.pop() {
            if seen.insert(name) {
                file.dependency.push(name.clone());
                pending.extend(self.exports.get(name).into_iter().flatten());
            }
        }
        let exports = imports.public.iter().map(|&index| imports.names[index as usize].clone());
        self.exports.insert(file.name().to_owned(), exports.collect());
        imports
    }
}
