//! The cores on a fake disk, network and clock.
