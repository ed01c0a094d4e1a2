//! Calls to a member that has no listener wait here until it collects them.
//!
//! A letter stays until it is answered or its caller gives up. So a collection that is lost on the
//! way, or was left behind by a process that died, takes nothing with it.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;
use tokio::sync::{oneshot, watch};

use super::messages::Letter;

#[derive(Default)]
pub(super) struct Mailbox(watch::Sender<VecDeque<(Letter, oneshot::Sender<Bytes>)>>);

/// Takes a letter back when its caller stops waiting.
struct Posted<'a>(&'a Mailbox, u64);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.0.take(self.1);
    }
}

impl Mailbox {
    /// Leaves a request, and returns the response.
    pub(super) async fn post(&self, body: Bytes) -> io::Result<Bytes> {
        // Random, so that an answer to the leader's previous process matches nothing.
        let posted = Posted(self, fastrand::u64(..));
        let (sender, answer) = oneshot::channel();
        self.0.send_modify(|letters| letters.push_back((Letter { id: posted.1, body }, sender)));
        answer.await.map_err(io::Error::other)
    }

    /// Waits for the oldest letter that has no answer yet.
    pub(super) async fn next(&self) -> Letter {
        let mut letters = self.0.subscribe();
        let letters = letters.wait_for(|letters| !letters.is_empty()).await;
        letters.expect("this holds the sender")[0].0.clone()
    }

    pub(super) fn answer(&self, Letter { id, body }: Letter) {
        if let Some(caller) = self.take(id) {
            drop(caller.send(body));
        }
    }

    fn take(&self, id: u64) -> Option<oneshot::Sender<Bytes>> {
        let mut taken = None;
        self.0.send_if_modified(|letters| {
            let position = letters.iter().position(|(letter, _)| letter.id == id);
            taken = position.and_then(|position| letters.remove(position));
            false
        });
        taken.map(|(_, caller)| caller)
    }
}
