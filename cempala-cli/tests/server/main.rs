//! The real binary, driven over MCP, with a stand-in for the agent.

#[path = "../support/mod.rs"]
mod support;

mod added_agents;
mod calls;
mod changes;
mod delivery;
mod descendants;
mod fallback;
mod library;
mod logging;
mod mail;
mod notebook;
mod options;
mod pipelining;
mod policy;
mod protocol;
mod questions;
mod queue;
mod review;
mod roots;
mod runs;
mod steering;
mod transcript;
mod unreadable;
mod upgrade;
#[cfg(target_os = "linux")]
mod verify;
mod worker;
mod workspace;
