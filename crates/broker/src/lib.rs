//! Listeners, API handlers and the drivers that run the cores.
#![allow(dead_code)]

mod api;
mod clock;
mod cluster;
mod groups;
