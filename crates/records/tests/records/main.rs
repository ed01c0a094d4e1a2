//! Tests of the record batch through its public interface.

mod bombs;
mod captured;
mod compaction;
mod exercise;
mod inspection;
mod mutation;
mod reading;
mod support;
mod validation;
