//! Starting, following and ending tasks, and the folders in which they may run.

#[macro_use]
pub(super) mod run_options;

pub(super) mod approvals;
pub(super) mod changes;
pub(super) mod check_policy;
pub(super) mod complete;
pub(super) mod dispatch;
mod follow_up;
pub(super) mod lifecycle;
pub(super) mod order;
mod prepare;
pub(super) mod questions;
pub(super) mod review;
mod start;
pub(super) mod wait;
