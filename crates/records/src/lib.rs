//! The Kafka record batch: view, validate, build and compress.
