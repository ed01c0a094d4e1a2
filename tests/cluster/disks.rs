//! Nodes with several data directories, and disks that fail.
