//! The APIs that describe and change the cluster and its topics.
