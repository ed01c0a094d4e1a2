//! The bounded cache of open segment files.
//!
//! The cache owns the files and segments point to them weakly, so a hit takes no shared lock.

use std::collections::VecDeque;
use std::mem;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Directory, Worker};
use crate::disk::File;

pub(crate) struct OpenFile {
    file: File,
    used: AtomicBool,
    open_count: Arc<AtomicUsize>,
}

impl OpenFile {
    /// The file, if it is still open.
    pub(crate) fn get(weak: &Weak<OpenFile>) -> Option<Arc<OpenFile>> {
        weak.upgrade().inspect(|file| file.used.store(true, Relaxed))
    }
}

impl Deref for OpenFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.open_count.fetch_sub(1, Relaxed);
    }
}

pub(crate) struct OpenFiles {
    max: usize,
    /// In the order of a clock: a file that was used since the hand passed gets a second turn.
    cached: Mutex<VecDeque<Arc<OpenFile>>>,
    /// Includes those that have left the cache but are held by readers.
    open_count: Arc<AtomicUsize>,
}

impl OpenFiles {
    pub(super) fn new(max: usize) -> OpenFiles {
        OpenFiles { max: max.max(1), cached: Mutex::default(), open_count: Arc::default() }
    }

    /// Whether readers hold so many files that they must be given copies instead.
    pub(crate) fn is_crowded(&self) -> bool {
        self.open_count.load(Relaxed) > self.max + self.max / 2
    }

    /// Drops a file that is being deleted, so that its space comes back.
    pub(crate) fn forget(&self, file: &Weak<OpenFile>) {
        if let Some(file) = file.upgrade() {
            self.cached.lock().retain(|cached| !Arc::ptr_eq(cached, &file));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cached.lock().is_empty()
    }

    /// Closes the files that have not been used since the last call.
    pub(super) fn close_idle(&self) {
        let mut cached = self.cached.lock();
        let idle;
        (*cached, idle) = cached.drain(..).partition(|file| file.used.swap(false, Relaxed));
        drop(cached);
        drop::<VecDeque<_>>(idle);
    }

    pub(super) fn close_all(&self) {
        let _files = mem::take(&mut *self.cached.lock());
    }
}

impl Directory {
    pub(crate) fn keep_open(&self, file: File) -> Arc<OpenFile> {
        let OpenFiles { max, cached, open_count } = &self.open_files;
        open_count.fetch_add(1, Relaxed);
        let file = Arc::new(OpenFile { file, used: true.into(), open_count: open_count.clone() });
        let mut cached = cached.lock();
        let was_empty = cached.is_empty();
        let mut evicted = None;
        if cached.len() >= *max {
            let idle = cached.iter().position(|file| !file.used.swap(false, Relaxed));
            cached.rotate_left(idle.unwrap_or(0));
            evicted = cached.pop_front();
        }
        cached.push_back(file.clone());
        drop(cached);
        drop(evicted);
        if was_empty {
            // So that it sets the timer that closes the file once it is idle.
            self.agenda.wake(Worker::Maintenance);
        }
        file
    }
}
