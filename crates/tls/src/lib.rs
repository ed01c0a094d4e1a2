//! TLS for listeners and clients, set up by Kafka's `ssl.*` settings.
//!
//! [`Settings`] name the stores. [`Stores`] loads them, and again when they change. Its
//! [`Acceptor`] and [`Connector`] turn a socket into a [`Stream`], each time with what was loaded
//! last, so a connection that is open is never disturbed.

mod acceptor;
mod certificate;
mod connector;
mod error;
mod formats;
mod identity;
mod principal;
mod settings;
mod stores;
mod stream;
mod suites;
#[cfg(test)]
mod tests;
mod trust;

pub use acceptor::{Accepted, Acceptor, HandshakeError};
pub use connector::Connector;
pub use error::Error;
pub use settings::{ClientAuth, Settings, is_client_setting};
pub use stores::Stores;
pub use stream::Stream;

/// How a TLS alert begins, which is what a TLS port answers to anything else.
pub const ALERT_START: [u8; 2] = [0x15, 0x03];
