//! The client against scripted brokers, for the replies that a healthy cluster seldom gives.
//!
//! The commands' tests in the root package run it against a real node.

mod connection;
mod consumer;
mod producer;
mod routing;
mod scripted;
