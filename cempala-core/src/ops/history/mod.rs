//! The notebook's history: reading it, and deleting what is old.

pub(super) mod prune;
pub(super) mod search;
