//! `klamm serve`, the embedded node and the settings APIs, from the outside.

mod configs;
mod embedded;
mod kafka;
mod process;
mod starting;
