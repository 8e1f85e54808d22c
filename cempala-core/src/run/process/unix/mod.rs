//! Processes on Linux and macOS.

#![allow(unsafe_code)]

mod detach;
mod family;

pub(crate) use detach::{await_answer, channel, detach, spawn_supervisor};
pub(crate) use family::{Family, end_strays};
