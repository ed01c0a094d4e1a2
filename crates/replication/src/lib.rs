//! The replica core: leadership, in-sync set, waiting requests and fetch sessions.
