//! Runs the group coordinator.
