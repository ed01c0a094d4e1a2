//! Copies the replicas that are changing directories.

use std::sync::Arc;

use klamm_replication::Host;
use tokio::sync::Notify;
use tokio::time::timeout_at;

use crate::fatal::AbortOnPanic;
use crate::{blocking, clock};

pub(super) async fn run(host: Host, adopted: Arc<Notify>) {
    let _guard = AbortOnPanic;
    loop {
        let mut next = None;
        if host.is_copying() {
            let host = host.clone();
            next = blocking::run(move || host.copy_step(clock::now())).await;
        }
        match next {
            Some(at) if at <= clock::monotonic() => {}
            Some(at) => drop(timeout_at(clock::instant(at).into(), adopted.notified()).await),
            None => adopted.notified().await,
        }
    }
}
