//! The `klamm cluster` commands, and changing a topic's replicas.
