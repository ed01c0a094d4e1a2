//! The client commands of the built `klamm`, against a real node.

mod consume;
mod group;
mod harness;
mod options;
mod produce;
mod topic;
