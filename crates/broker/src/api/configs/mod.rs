//! The APIs that describe and change settings.
