//! A task, from its acceptance to its outcome: a [`Spec`], the attempts so far, and one function that says what is next.
//!
//! Each task has one supervisor, which waits for a slot and then runs the attempts in turn. It holds the caller's
//! environment, keys included, which no other process has and which is never written down.

mod advance;
mod history;
mod launch;
mod limits;
mod lost;
mod narrator;
mod plan;
mod prompts;
mod queue;
mod review;
mod runner;
mod settle;
mod spec;
mod supervisor;

pub(crate) use launch::Standby;
pub(crate) use limits::Limit;
pub(crate) use lost::{Abandoned, Cleared, clear_abandoned};
pub(crate) use plan::{NotStarted, Planner};
pub(crate) use queue::Queue;
pub(crate) use review::Review;
pub(crate) use runner::{Assignment, Opening};
pub(crate) use settle::{add_attempts, sweep};
pub(crate) use spec::{Conversation, Spec, Turn};
pub use supervisor::supervise;
