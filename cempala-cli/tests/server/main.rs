//! The real binary, driven over MCP, with a stand-in for the agent.

#[path = "../support/mod.rs"]
mod support;

mod calls;
mod delivery;
mod descendants;
mod mail;
mod notebook;
mod pipelining;
mod policy;
mod protocol;
mod questions;
mod roots;
mod runs;
mod transcript;
mod unreadable;
mod upgrade;
mod worker;
mod workspace;
