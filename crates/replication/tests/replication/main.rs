//! Stories of real replicas on simulated disks, in virtual time. The script plays the controller.

mod cluster;
mod host;
mod hosting;
mod sessions;
mod three_replicas;
