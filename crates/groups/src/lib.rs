//! The group coordinator core: classic groups and committed offsets.
