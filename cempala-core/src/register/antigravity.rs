//! The step behind 0.5's flag for Antigravity, which is the one place outside its folder that names an agent.

use super::report::SetupReport;
use crate::{Agent, Options, Result};

/// Registers a binary with Antigravity, where it lies.
pub fn register_antigravity(options: &Options, binary: &str) -> Result<SetupReport> {
    super::register(options, Agent::Antigravity, binary)
}
