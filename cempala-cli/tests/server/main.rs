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
mod roots;
mod runs;
mod unreadable;
mod upgrade;
mod worker;
mod workspace;
