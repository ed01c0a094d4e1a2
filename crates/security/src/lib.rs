//! Logins, and decisions on access, quotas and rules.
//!
//! Nothing here reads a clock or a socket: time and the cluster's image come in as arguments.

mod repeats;

pub use repeats::Repeats;
