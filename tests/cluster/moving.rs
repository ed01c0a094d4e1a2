//! Placing replicas, moving them, and electing leaders on request.
