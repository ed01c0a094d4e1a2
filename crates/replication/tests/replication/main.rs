//! Stories of real replicas on simulated disks, in virtual time. The script plays the controller.

mod admission;
mod cluster;
mod compaction;
mod host;
mod hosting;
mod links;
mod racks;
mod sessions;
mod three_replicas;
mod throttles;
mod transactions;
