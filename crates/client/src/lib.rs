//! An asynchronous Kafka client for peers and tools.
