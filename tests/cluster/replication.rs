//! Leaders and followers: what is copied, and what clients may see of it.
