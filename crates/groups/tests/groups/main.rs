//! The group coordinator in its real runtime, on virtual time and a log in memory.

mod admin;
mod consumer;
mod expiry;
mod membership;
mod node;
mod offsets;
mod random;
mod requests;
mod static_members;
mod storage;
mod transactions;
