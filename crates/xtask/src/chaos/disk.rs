//! Disks that can be wiped and filled, without touching the machine's own.

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::process;

/// Each node's `klamm.disk.reserve.bytes`.
pub(super) const RESERVE_BYTES: u64 = 16 << 20;
/// Enough for most of a day. Only what is written takes memory.
const SIZE_BYTES: u64 = 4 << 30;
const BALLAST: &str = "ballast";

/// Runs this program again with mounts of its own, which takes no root, and which the kernel
/// removes however the program ends. Returns only in that second run, or with an error.
pub(super) fn enter_mount_namespace() -> Result<()> {
    const MARK: &str = "XTASK_HAS_MOUNT_NAMESPACE";
    if env::var_os(MARK).is_some() {
        return Ok(());
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        if !rustix::process::geteuid().is_root() {
            command.arg("--map-root-user");
        }
        command.arg("--mount").env(MARK, "1");
        command
    };
    process::run(unshare().arg("true")).context(
        "low-disk and full-disk take Linux, and root or user namespaces: name the other kinds \
         with --faults",
    )?;
    Err(unshare().arg(env::current_exe()?).args(env::args_os().skip(1)).exec().into())
}

/// Empties a data directory, which may be a mount point.
pub(super) fn wipe(directory: &Path) -> Result<()> {
    let entries: Vec<_> = fs::read_dir(directory)?.collect::<Result<_, _>>()?;
    ensure!(!entries.is_empty(), "there was nothing to wipe in {directory:?}");
    for entry in entries {
        let remove = if entry.file_type()?.is_dir() { fs::remove_dir_all } else { fs::remove_file };
        remove(entry.path())?;
    }
    Ok(())
}

/// A tmpfs, which is unmounted when dropped.
pub(super) struct Disk(PathBuf);

impl Disk {
    pub(super) fn mount(path: PathBuf) -> Result<Self> {
        fs::create_dir(&path)?;
        let size = format!("size={SIZE_BYTES}");
        process::run(Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(&path))?;
        Ok(Self(path))
    }

    pub(super) fn free_bytes(&self) -> Result<u64> {
        let space = rustix::fs::statvfs(&self.0)?;
        Ok(space.f_bavail * space.f_frsize)
    }

    /// Takes away all of the free space but `free_bytes`.
    pub(super) fn shrink(&self, free_bytes: u64) -> Result<()> {
        self.resize(SIZE_BYTES - self.free_bytes()? + free_bytes)
    }

    /// Writes until the disk refuses.
    pub(super) fn fill(&self) -> Result<()> {
        // The node is to meet the end of the disk before it sees that near, so this must be quick.
        // But a tmpfs cannot shrink below what it holds, and the node is still writing.
        let free_bytes = 2 << 20;
        self.shrink(free_bytes)?;
        let mut ballast = File::create(self.0.join(BALLAST))?;
        match io::copy(&mut io::repeat(0).take(2 * free_bytes), &mut ballast) {
            Err(error) if error.kind() == ErrorKind::StorageFull => Ok(()),
            outcome => bail!("the disk did not fill: writing to it gave {outcome:?}"),
        }
    }

    pub(super) fn make_room(&self) -> Result<()> {
        self.resize(SIZE_BYTES)?;
        match fs::remove_file(self.0.join(BALLAST)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => Ok(removed?),
        }
    }

    fn resize(&self, bytes: u64) -> Result<()> {
        // Left to itself, `mount` repeats the old options, whose owner a user namespace refuses.
        let options = ["--options-mode", "ignore", "-o", &format!("remount,size={bytes}")];
        process::run(Command::new("mount").args(options).arg(&self.0))
    }

    /// Leaves the files at the same path, on the disk beneath.
    pub(super) fn preserve(self) -> Result<()> {
        let (path, copy) = (self.0.clone(), self.0.with_extension("copy"));
        process::run(Command::new("cp").arg("-a").args([&path, &copy]))?;
        drop(self);
        Ok(fs::rename(copy, path)?)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Lazy, since the node may still have files open. If it fails, `umount` says so.
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
