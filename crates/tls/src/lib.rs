//! Key stores, and the TLS settings of clients and listeners.
