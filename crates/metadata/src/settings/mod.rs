//! The table of broker and topic settings.
