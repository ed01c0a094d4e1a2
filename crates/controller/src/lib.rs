//! The controller core: decides changes to cluster metadata.
