//! The file of contexts. It holds passwords, so only its owner may read it.

use std::collections::BTreeMap;
use std::env;
use std::fs::{DirBuilder, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::errors::did_you_mean;
use crate::properties::{BOOTSTRAP, Entries};
use crate::registry::URL_PROPERTY;

const FILE_NAME: &str = "contexts.json";
const FILE_BYTES_MAX: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Contexts {
    current: Option<String>,
    contexts: BTreeMap<String, Context>,
}

/// One cluster.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Context {
    pub(super) bootstrap: String,
    /// The URL of its schema registry.
    pub(super) registry: Option<String>,
    /// As in a `--command-config` file.
    #[serde(default)]
    pub(super) properties: BTreeMap<String, String>,
}

impl Contexts {
    /// There are none if there is no file, or no home to keep it in.
    pub(crate) fn load() -> Result<Contexts> {
        let Some(path) = directory().map(|it| it.join(FILE_NAME)) else {
            return Ok(Contexts::default());
        };
        read(&path).with_context(|| format!("cannot use the contexts in {path:?}"))
    }

    /// Applies `change` to the file, whole or not at all, and after any other process's change.
    pub(super) fn change(change: impl FnOnce(&mut Contexts) -> Result<()>) -> Result<Contexts> {
        let directory = directory().context("contexts need HOME or XDG_CONFIG_HOME to be set")?;
        let cannot = || format!("cannot save the contexts in {directory:?}");
        DirBuilder::new().recursive(true).mode(0o700).create(&directory).with_context(cannot)?;
        let lock = File::open(&directory).with_context(cannot)?;
        lock.lock().with_context(cannot)?;
        let mut contexts = Contexts::load()?;
        change(&mut contexts)?;
        write(&directory, &contexts).with_context(cannot)?;
        Ok(contexts)
    }

    /// The name of the one that `klamm context use` chose.
    pub(crate) fn current(&self) -> Option<&str> {
        self.current.as_deref()
    }

    /// The address and the other client properties of the one called `name`.
    pub(crate) fn entries(&self, name: &str) -> Result<Entries> {
        let (context, mut entries) = (self.get(name)?, Entries::default());
        context.properties.iter().for_each(|(name, value)| entries.set(name, value));
        entries.set(BOOTSTRAP[0], &context.bootstrap);
        context.registry.iter().for_each(|url| entries.set(URL_PROPERTY, url));
        Ok(entries.attributed_to(&format!("context {name:?}")))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.contexts.keys().map(String::as_str)
    }

    pub(super) fn get(&self, name: &str) -> Result<&Context> {
        self.contexts.get(name).ok_or_else(|| {
            let hint = did_you_mean(name, self.names());
            let hint = hint.as_deref().unwrap_or("; see `klamm context list`");
            anyhow!("there is no context {name:?}{hint}")
        })
    }

    pub(super) fn insert(&mut self, name: &str, context: Context) {
        self.contexts.insert(name.into(), context);
    }

    pub(super) fn choose(&mut self, name: Option<&str>) -> Result<()> {
        name.map(|name| self.get(name)).transpose()?;
        self.current = name.map(String::from);
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str) -> Result<()> {
        self.get(name)?;
        self.contexts.remove(name);
        self.current.take_if(|current| current == name);
        Ok(())
    }
}

fn directory() -> Option<PathBuf> {
    let given = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(given.or_else(|| Some(env::home_dir()?.join(".config")))?.join("klamm"))
}

fn read(path: &Path) -> Result<Contexts> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Contexts::default()),
        other => other?,
    };
    let is_private = file.metadata()?.permissions().mode() & 0o077 == 0;
    ensure!(is_private, "other users have access to the file; `chmod 600` it");
    let mut bytes = Vec::new();
    file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= FILE_BYTES_MAX, "it is over 16 MiB");
    // The parser's own message may quote a password.
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        anyhow!("line {line}, column {column} is not as `klamm context` writes it; mend or delete the file")
    })
}

fn write(directory: &Path, contexts: &Contexts) -> Result<()> {
    // A temporary file is private from its first moment.
    let mut file = NamedTempFile::new_in(directory)?;
    writeln!(file, "{}", serde_json::to_string_pretty(contexts)?)?;
    file.as_file().sync_all()?;
    file.persist(directory.join(FILE_NAME))?;
    Ok(())
}
