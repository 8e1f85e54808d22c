//! Mail between sessions, and to running tasks.

pub(super) mod copies;
pub(super) mod list;
pub(super) mod post;
pub(super) mod read;
pub(super) mod send;
mod steer;
