//! The derive macro behind Kafka message codecs.
