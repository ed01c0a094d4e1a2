//! Metadata records, the cluster image and the table of settings.
