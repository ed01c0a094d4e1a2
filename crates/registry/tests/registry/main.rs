//! The REST API, on a topic in memory.

mod bad_input;
mod deleting;
mod registering;
mod rig;
mod settings;
mod storage;
