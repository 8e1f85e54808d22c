//! Mail between sessions, and to running tasks.

pub(super) mod read;
pub(super) mod send;
mod steer;
