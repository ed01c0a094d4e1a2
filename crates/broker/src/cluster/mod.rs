//! Runs the quorum and the controller, and publishes the cluster image.
