//! At most one open connection for each address.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Address, Config, Connection, ConnectionError};

/// Locked while connecting, so that callers share one attempt and other addresses do not wait.
type Slot = Arc<tokio::sync::Mutex<Option<Connection>>>;

#[derive(Debug, Default)]
pub(crate) struct Pool {
    /// In order of first use.
    slots: Mutex<Vec<(Address, Slot)>>,
}

impl Pool {
    /// The connection to `address`, opened now if there is none.
    pub(crate) async fn get(
        &self,
        address: &Address,
        config: &Config,
    ) -> Result<Connection, ConnectionError> {
        let slot = self.slot(address);
        let mut slot = slot.lock().await;
        match &*slot {
            Some(connection) if !connection.is_closed() => Ok(connection.clone()),
            _ => Ok(slot.insert(Connection::open(address, config).await?).clone()),
        }
    }

    fn slot(&self, address: &Address) -> Slot {
        let mut slots = self.slots.lock();
        match slots.iter().find(|(known, _)| known == address) {
            Some((_, slot)) => slot.clone(),
            None => slots.push_mut((address.clone(), Slot::default())).1.clone(),
        }
    }

    /// The first connection that is open. Brokers hear of changes at different times, so staying
    /// with one keeps a later answer from being an older one.
    pub(crate) fn any(&self) -> Option<(Address, Connection)> {
        self.slots.lock().iter().find_map(|(address, slot)| {
            let connection = slot.try_lock().ok()?.clone()?;
            (!connection.is_closed()).then(|| (address.clone(), connection))
        })
    }
}
