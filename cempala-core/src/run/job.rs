//! One attempt, as the supervisor runs it.

use std::time::{Duration, Instant};

use camino::Utf8Path;

use super::{Labels, RunFolder};
use crate::agents::Launch;
use crate::sandbox::Setup;
use crate::{Agent, Options, Usage};

pub(crate) struct Job<'a> {
    pub task_id: &'a str,
    pub program: Program,
    pub launch: Launch,
    pub cwd: &'a Utf8Path,
    pub options: &'a Options,
    /// The whole task's, which ends at `deadline`.
    pub timeout: Duration,
    pub deadline: Instant,
    pub folder: &'a RunFolder,
}

/// What is started, and so how its output is read.
#[derive(Clone, Copy)]
pub(crate) enum Program {
    /// `usage_before` is the running total of the conversation that it continues.
    Agent { agent: Agent, usage_before: Option<Usage> },
    /// The task's `verify`.
    Command,
}

impl Program {
    pub fn agent(self) -> Option<Agent> {
        match self {
            Self::Agent { agent, .. } => Some(agent),
            Self::Command => None,
        }
    }

    pub fn first_activity(self) -> &'static str {
        match self {
            Self::Agent { .. } => "starting",
            Self::Command => "running the check",
        }
    }
}

impl Job<'_> {
    /// Whether a sandbox keeps it from changing any file, so that every change meanwhile is somebody else's.
    pub(super) fn cannot_write(&self) -> bool {
        self.launch.sandbox.as_ref().is_some_and(Setup::is_read_only)
    }
}

impl Launch {
    pub(crate) fn labels(&self) -> Labels {
        Labels { network: self.network, access: self.access }
    }
}
