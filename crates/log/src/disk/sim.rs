//! A disk in memory that fails on demand.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::sim_nodes::{Cached, FileChange, NameChange, Names, Node};
use super::{DirEntry, Disk, DiskFile, FileStat, OpenMode, Space};

/// The kinds of call that a [`SimDisk`] counts and can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "they are the methods of `Disk` and `DiskFile`")]
pub enum Operation {
    Open,
    CreateDir,
    List,
    Rename,
    Remove,
    SyncDir,
    SyncAll,
    Stat,
    Read,
    Write,
    SetLen,
    Sync,
}

/// A file system in memory, rooted at `/`. Clones share it, and the same seed and calls give the
/// same results.
///
/// It is as unkind as POSIX allows: a power cut keeps any subset of the unsynced changes to each
/// file and directory, and tears writes between sectors.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<Machine>>);

struct Machine {
    root: Node,
    random: Rng,
    /// Rises with each restart, which invalidates open files and locks.
    process: u64,
    locks: BTreeSet<PathBuf>,
    counts: BTreeMap<Operation, u64>,
    bytes_read: u64,
    capacity: Option<u64>,
    trap: Option<Trap>,
    crashed_in: Option<Operation>,
}

struct Trap {
    only: Option<Operation>,
    skip: u64,
    /// One error, or with `None` the death of the process.
    error: Option<io::Error>,
}

impl SimDisk {
    /// An empty disk with room to spare.
    pub fn new(seed: u64) -> SimDisk {
        SimDisk(Arc::new(Mutex::new(Machine {
            root: Node::Directory(Arc::default()),
            random: Rng::with_seed(seed),
            process: 0,
            locks: BTreeSet::new(),
            counts: BTreeMap::new(),
            bytes_read: 0,
            capacity: None,
            trap: None,
            crashed_in: None,
        })))
    }

    /// Lets `skip` operations pass (counting `only` one kind, if given), then fails the next and
    /// all others until [`SimDisk::kill`] or [`SimDisk::lose_power`]. A write is left half done.
    pub fn crash_at(&self, only: Option<Operation>, skip: u64) {
        self.0.lock().trap = Some(Trap { only, skip, error: None });
    }

    /// As [`SimDisk::crash_at`], but fails only that one operation, with `error`.
    pub fn fail_at(&self, only: Option<Operation>, skip: u64, error: io::Error) {
        self.0.lock().trap = Some(Trap { only, skip, error: Some(error) });
    }

    /// The operation that crashed, if one has.
    pub fn crashed_in(&self) -> Option<Operation> {
        self.0.lock().crashed_in
    }

    /// Ends the process. What it wrote stays, unsynced as before. Drop its [`crate::DataDir`].
    pub fn kill(&self) {
        let mut machine = self.0.lock();
        machine.process += 1;
        machine.locks.clear();
        (machine.trap, machine.crashed_in) = (None, None);
    }

    /// Ends the process, and loses or tears what was not synced.
    pub fn lose_power(&self) {
        self.kill();
        let machine = &mut *self.0.lock();
        machine.root.lose_power(&mut machine.random);
    }

    /// Resizes the disk so that this much of it is free.
    pub fn set_free_bytes(&self, free: u64) {
        let mut machine = self.0.lock();
        machine.capacity = Some(machine.root.bytes_used() + free);
    }

    /// How many operations of one kind have been tried.
    pub fn count(&self, operation: Operation) -> u64 {
        self.0.lock().counts.get(&operation).copied().unwrap_or(0)
    }

    /// How many bytes have been read.
    pub fn bytes_read(&self) -> u64 {
        self.0.lock().bytes_read
    }

    fn begin(&self, operation: Operation) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.0.lock();
        machine.check_alive()?;
        machine.spring_trap(operation)?;
        Ok(machine)
    }
}

impl Machine {
    fn check_alive(&self) -> io::Result<()> {
        if self.crashed_in.is_some() { Err(io::Error::other("simulated crash")) } else { Ok(()) }
    }

    fn spring_trap(&mut self, operation: Operation) -> io::Result<()> {
        *self.counts.entry(operation).or_default() += 1;
        let matches = |trap: &&mut Trap| trap.only.is_none_or(|only| only == operation);
        let Some(trap) = self.trap.as_mut().filter(matches) else { return Ok(()) };
        if trap.skip > 0 {
            trap.skip -= 1;
            return Ok(());
        }
        if let Some(error) = self.trap.take().and_then(|trap| trap.error) {
            return Err(error);
        }
        self.crashed_in = Some(operation);
        self.check_alive()
    }

    fn space(&self) -> Space {
        const ROOMY: u64 = 1 << 40;
        let Some(total_bytes) = self.capacity else {
            return Space { free_bytes: ROOMY, total_bytes: ROOMY };
        };
        Space { free_bytes: total_bytes.saturating_sub(self.root.bytes_used()), total_bytes }
    }

    fn directory(&self, path: &Path) -> io::Result<Arc<Mutex<Cached<Names>>>> {
        let node = match path.file_name() {
            None => match path.parent().and_then(Path::parent) {
                // The path ends in `..`.
                Some(grandparent) => return self.directory(grandparent),
                None => Some(self.root.clone()),
            },
            Some(_) => self.locate(path)?.node(),
        };
        match node.ok_or(ErrorKind::NotFound)? {
            Node::Directory(names) => Ok(names),
            Node::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn locate(&self, path: &Path) -> io::Result<Slot> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok(Slot { parent: self.directory(parent)?, name: name.to_string_lossy().into_owned() })
    }
}

/// A name in a directory that exists.
struct Slot {
    parent: Arc<Mutex<Cached<Names>>>,
    name: String,
}

impl Slot {
    fn node(&self) -> Option<Node> {
        self.parent.lock().current.get(&self.name).cloned()
    }

    fn link(self, node: Node) -> Node {
        let change = NameChange { node: node.clone(), from: None, to: Some(self.name) };
        self.parent.lock().change(change);
        node
    }

    fn move_to(self, to: Option<String>) -> io::Result<()> {
        let node = self.node().ok_or(ErrorKind::NotFound)?;
        self.parent.lock().change(NameChange { node, from: Some(self.name), to });
        Ok(())
    }
}

impl Disk for SimDisk {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn DiskFile>> {
        let machine = self.begin(Operation::Open)?;
        let slot = machine.locate(path)?;
        let node = match slot.node() {
            Some(node) => node,
            None if mode == OpenMode::Existing => return Err(ErrorKind::NotFound.into()),
            None => slot.link(Node::File(Arc::default())),
        };
        let Node::File(bytes) = node else { return Err(ErrorKind::IsADirectory.into()) };
        if mode == OpenMode::Truncate && !bytes.lock().current.is_empty() {
            bytes.lock().change(FileChange::SetLen(0));
        }
        Ok(Box::new(SimFile { disk: self.clone(), process: machine.process, bytes }))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let machine = self.begin(Operation::CreateDir)?;
        let slot = machine.locate(path)?;
        if slot.node().is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        slot.link(Node::Directory(Arc::default()));
        Ok(())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        let names = self.begin(Operation::List)?.directory(path)?;
        let describe = |(name, node): (&String, &Node)| DirEntry {
            name: name.clone(),
            is_dir: matches!(node, Node::Directory(_)),
        };
        Ok(names.lock().current.iter().map(describe).collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        assert_eq!(from.parent(), to.parent(), "a rename stays in its directory");
        let machine = self.begin(Operation::Rename)?;
        machine.locate(from)?.move_to(Some(machine.locate(to)?.name))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.begin(Operation::Remove)?.locate(path)?.move_to(None)
    }

    fn remove_dir_all(&self, path: &Path) -> io::Result<()> {
        for entry in self.list(path)? {
            self.remove_file(&path.join(entry.name))?;
        }
        self.remove_file(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<io::Result<()>> {
        let names = self.begin(Operation::Open)?.directory(path)?;
        Ok(self.begin(Operation::SyncDir).map(|_machine| names.lock().sync()))
    }

    fn sync_all(&self, _: &Path) -> io::Result<io::Result<()>> {
        Ok(self.begin(Operation::SyncAll).map(|machine| machine.root.sync_all()))
    }

    fn space(&self, _: &Path) -> io::Result<Space> {
        Ok(self.0.lock().space())
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let mut machine = self.begin(Operation::Open)?;
        if !machine.locks.insert(path.into()) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(SimLock { disk: self.clone(), process: machine.process, path: path.into() }))
    }
}

struct SimLock {
    disk: SimDisk,
    process: u64,
    path: PathBuf,
}

impl Drop for SimLock {
    fn drop(&mut self) {
        let mut machine = self.disk.0.lock();
        if machine.process == self.process {
            machine.locks.remove(&self.path);
        }
    }
}

struct SimFile {
    disk: SimDisk,
    process: u64,
    bytes: Arc<Mutex<Cached<Vec<u8>>>>,
}

impl SimFile {
    fn machine(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.disk.0.lock();
        machine.check_alive()?;
        if machine.process != self.process {
            return Err(io::Error::other("the process that opened the file has ended"));
        }
        Ok(machine)
    }
}

impl DiskFile for SimFile {
    fn stat(&self) -> io::Result<FileStat> {
        self.machine()?.spring_trap(Operation::Stat)?;
        Ok(FileStat { len: self.bytes.lock().current.len() as u64, modified: None })
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let mut machine = self.machine()?;
        machine.spring_trap(Operation::Read)?;
        machine.bytes_read += buffer.len() as u64;
        let range = position as usize..position as usize + buffer.len();
        let bytes = self.bytes.lock();
        buffer.copy_from_slice(bytes.current.get(range).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, slices: &mut [IoSlice<'_>], position: u64) -> io::Result<()> {
        let mut machine = self.machine()?;
        let mut bytes = slices.iter().map(|slice| &**slice).collect::<Vec<_>>().concat();
        let mut outcome = machine.spring_trap(Operation::Write);
        if outcome.is_err() {
            bytes.truncate(machine.random.usize(..bytes.len().max(1)));
        }
        let len = self.bytes.lock().current.len() as u64;
        let room = (len + machine.space().free_bytes).saturating_sub(position);
        if bytes.len() as u64 > room {
            bytes.truncate(room as usize);
            outcome = outcome.and(Err(ErrorKind::StorageFull.into()));
        }
        self.bytes.lock().change(FileChange::Write { position: position as usize, bytes });
        outcome
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.machine()?.spring_trap(Operation::SetLen)?;
        self.bytes.lock().change(FileChange::SetLen(len as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.machine()?;
        let outcome = machine.spring_trap(Operation::Sync);
        match outcome {
            Ok(()) => self.bytes.lock().sync(),
            Err(_) if machine.crashed_in.is_none() => self.bytes.lock().abandon_unsynced(),
            Err(_) => {}
        }
        outcome
    }
}
