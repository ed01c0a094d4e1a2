//! Klamm as a library.
