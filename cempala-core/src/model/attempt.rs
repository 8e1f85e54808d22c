//! The steps that a task took, and how its check went.

use super::{Failure, TaskStatus, Usage};
use crate::Agent;

words! {
    /// What an attempt ran.
    pub enum AttemptKind {
        /// A turn of an agent's.
        Agent = "agent",
        /// The task's `verify` command.
        Verify = "verify",
    }
}

record! {
    /// One step of a task.
    pub struct Attempt {
        /// What it ran.
        pub kind: AttemptKind,
        /// Whose turn it was.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub agent: Option<Agent>,
        /// `completed`, `failed` or `cancelled`.
        pub status: TaskStatus,
        /// Why it failed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub failure: Option<Failure>,
        /// How long it took.
        pub duration_ms: u64,
        /// What it used.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub usage: Option<Usage>,
    }
}

words! {
    /// What a task's check showed.
    pub enum VerificationStatus {
        /// It exited with 0.
        Passed = "passed",
        /// It exited with another code.
        Failed = "failed",
        /// No sandbox could hold it, or it was stopped.
        Inconclusive = "inconclusive",
    }
}

record! {
    /// The latest run of a task's `verify` command, which Cempala ran itself.
    pub struct Verification {
        /// What it showed.
        pub status: VerificationStatus,
        /// The command.
        pub command: String,
        /// Its exit code, unless it is inconclusive.
        pub exit_code: Option<i32>,
        /// The end of its output, or why it is inconclusive.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        pub output: String,
    }
}
