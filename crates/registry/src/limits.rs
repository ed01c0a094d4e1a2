//! What the registry refuses to exceed. The limits of one schema are in [`klamm_schemas::limits`].

/// The body of a request, and a record, in bytes. JSON's escapes can make a schema much longer.
pub(crate) const BODY_BYTES: usize = 4 << 20;

/// The schemas in one listing, in bytes.
pub(crate) const LISTING_BYTES: usize = 32 << 20;

/// A subject's name, with its context, in bytes.
pub(crate) const SUBJECT_BYTES: usize = 1000;

/// The versions of one subject, soft-deleted ones too.
pub(crate) const VERSIONS: usize = 10_000;

/// All that the registry holds, in bytes. Every node that uses it has that in memory.
pub(crate) const REGISTRY_BYTES: usize = 256 << 20;

/// What a version or a setting is taken to cost beyond its texts, in bytes.
pub(crate) const OVERHEAD_BYTES: usize = 1024;
