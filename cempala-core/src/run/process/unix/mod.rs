//! Processes on Linux and macOS.

#![allow(unsafe_code)]

mod detach;
mod family;
#[cfg_attr(all(target_os = "linux", not(feature = "test-portable-processes")), path = "linux.rs")]
#[cfg_attr(any(not(target_os = "linux"), feature = "test-portable-processes"), path = "portable.rs")]
mod system;

pub(crate) use detach::{await_answer, channel, detach, is_tied_to_host, spawn_supervisor};
pub(crate) use family::{Family, end_strays};
pub(crate) use system::nameless_file;
