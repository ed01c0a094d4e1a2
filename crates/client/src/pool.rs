//! At most one open connection for each address.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Address, Config, Connection, ConnectionError};

/// Locked while connecting, so that callers share one attempt and other addresses do not wait.
type Slot = Arc<tokio::sync::Mutex<Option<Connection>>>;

#[derive(Debug, Default)]
pub(crate) struct Pool {
    slots: Mutex<HashMap<Address, Slot>>,
}

impl Pool {
    /// The connection to `address`, opened now if there is none.
    pub(crate) async fn get(
        &self,
        address: &Address,
        config: &Config,
    ) -> Result<Connection, ConnectionError> {
        let slot = self.slots.lock().entry(address.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        match &*slot {
            Some(connection) if !connection.is_closed() => Ok(connection.clone()),
            _ => Ok(slot.insert(Connection::open(address, config).await?).clone()),
        }
    }

    /// Any connection that is open.
    pub(crate) fn any(&self) -> Option<(Address, Connection)> {
        self.slots.lock().iter().find_map(|(address, slot)| {
            let connection = slot.try_lock().ok()?.clone()?;
            (!connection.is_closed()).then(|| (address.clone(), connection))
        })
    }
}
