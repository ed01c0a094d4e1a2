//! Limits on how fast replicas catch up.
