//! The decide, append, reply-on-commit, replay runtime.
