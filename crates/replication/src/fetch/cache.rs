//! Keeps fetch sessions between requests.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::messages::fetch::{FetchRequest, FetchResponse};
use klamm_wire::{ErrorCode, Monotonic};
use parking_lot::Mutex;

use super::files::OpenFiles;
use super::session::{Session, TOPIC_IDS_FROM};
use super::{FetchLimits, PendingFetch};

/// The session id of a fetch that has no session.
const NO_SESSION: i32 = 0;
/// The session epoch of a full fetch that asks for a session.
const OPENING_EPOCH: i32 = 0;
/// The session epoch of a full fetch that wants none.
const CLOSING_EPOCH: i32 = -1;
/// A session that has been unused for this long gives way to a new one, as in Kafka.
const EVICTABLE_AFTER: Duration = Duration::from_secs(120);
/// All sessions together hold at most this many partitions, at some 300 bytes each. A fetcher that
/// does not fit works without a session.
const PARTITIONS_MAX: usize = 250_000;

/// All of a node's fetch sessions.
pub struct FetchSessions {
    limits: FetchLimits,
    files: OpenFiles,
    cache: Mutex<Cache>,
}

struct Cache {
    entries: BTreeMap<i32, Entry>,
    /// The sum of the entries' `partitions`.
    partitions: usize,
    random: fastrand::Rng,
}

struct Entry {
    /// `None` while a fetch is using it, and for good if that fetch's client leaves.
    session: Option<Session>,
    partitions: usize,
    next_epoch: i32,
    uses_topic_ids: bool,
    used_at: Monotonic,
}

impl FetchSessions {
    /// No sessions yet. `seed` must differ between runs, so that a session id from before a
    /// restart is not taken for a new one.
    pub fn new(limits: FetchLimits, seed: u64) -> FetchSessions {
        let random = fastrand::Rng::with_seed(seed);
        let cache = Mutex::new(Cache { entries: BTreeMap::new(), partitions: 0, random });
        FetchSessions { limits, files: OpenFiles::new(limits.open_files), cache }
    }

    /// Opens, continues or closes the request's session. The result shares nothing with `request`.
    pub fn begin(
        &self,
        request: &FetchRequest,
        version: i16,
        now: Monotonic,
    ) -> Result<PendingFetch, ErrorCode> {
        let session = match request.session_epoch {
            OPENING_EPOCH | CLOSING_EPOCH => self.open(request, version, now),
            _ => self.resume(request, version, now)?,
        };
        Ok(PendingFetch::new(request, session, self.limits.response_bytes, self.files.clone(), now))
    }

    /// Makes the response from what the fetch has found, and keeps its session for the next.
    pub fn finish(&self, mut fetch: PendingFetch, now: Monotonic) -> FetchResponse {
        let (session_id, responses) = (fetch.session_id, fetch.take_responses());
        if session_id != NO_SESSION
            && let Some(entry) = self.cache.lock().entries.get_mut(&session_id)
        {
            (entry.session, entry.used_at) = (Some(fetch.session), now);
        }
        FetchResponse { session_id, responses, ..FetchResponse::default() }
    }

    fn open(&self, request: &FetchRequest, version: i16, now: Monotonic) -> (i32, Session) {
        let mut session = Session::default();
        session.add(&request.topics, version);
        let partitions = session.len();
        let wants_session = request.session_epoch == OPENING_EPOCH && partitions > 0;
        if request.session_id == NO_SESSION && !wants_session {
            return (NO_SESSION, session);
        }

        let mut cache = self.cache.lock();
        cache.remove(request.session_id);
        if !wants_session || !cache.make_room(self.limits.sessions, partitions, now) {
            return (NO_SESSION, session);
        }
        let uses_topic_ids = version >= TOPIC_IDS_FROM;
        let entry =
            Entry { session: None, partitions, next_epoch: 1, uses_topic_ids, used_at: now };
        (cache.insert(entry), session)
    }

    fn resume(
        &self,
        request: &FetchRequest,
        version: i16,
        now: Monotonic,
    ) -> Result<(i32, Session), ErrorCode> {
        let id = request.session_id;
        let mut session = {
            let mut cache = self.cache.lock();
            let entry = cache.entries.get_mut(&id).ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
            if request.session_epoch != entry.next_epoch {
                return Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH);
            }
            if entry.uses_topic_ids != (version >= TOPIC_IDS_FROM) {
                return Err(ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR);
            }
            (entry.next_epoch, entry.used_at) = (entry.next_epoch.checked_add(1).unwrap_or(1), now);
            entry.session.take().ok_or(ErrorCode::INVALID_FETCH_SESSION_EPOCH)?
        };
        let before = session.len();
        session.add(&request.topics, version);
        session.forget(&request.forgotten_topics_data, version);
        if session.len() == before {
            return Ok((id, session));
        }

        let mut cache = self.cache.lock();
        let Some(entry) = cache.remove(id).filter(|_| session.len() > 0) else {
            return Ok((NO_SESSION, session));
        };
        if !cache.make_room(self.limits.sessions, session.len(), now) {
            return Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
        }
        cache.partitions += session.len();
        cache.entries.insert(id, Entry { partitions: session.len(), ..entry });
        Ok((id, session))
    }
}

impl Cache {
    fn insert(&mut self, entry: Entry) -> i32 {
        let mut ids = std::iter::repeat_with(|| self.random.i32(1..));
        let id = ids.find(|id| !self.entries.contains_key(id)).expect("the ids are endless");
        self.partitions += entry.partitions;
        self.entries.insert(id, entry);
        id
    }

    fn remove(&mut self, id: i32) -> Option<Entry> {
        self.entries.remove(&id).inspect(|entry| self.partitions -= entry.partitions)
    }

    /// Whether a session of `partitions` fits, once stale ones have given way if need be.
    fn make_room(&mut self, sessions_max: usize, partitions: usize, now: Monotonic) -> bool {
        let fits = |cache: &Cache| {
            cache.entries.len() < sessions_max && cache.partitions + partitions <= PARTITIONS_MAX
        };
        if !fits(self) {
            self.entries.retain(|_, entry| now.since(entry.used_at) < EVICTABLE_AFTER);
            self.partitions = self.entries.values().map(|entry| entry.partitions).sum();
        }
        fits(self)
    }
}
