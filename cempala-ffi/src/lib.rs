//! Cempala for other languages. This crate only translates: all behaviour is in `cempala-core`.
//!
//! `c` is the C ABI. `json` is the same calls through UniFFI, for Python, and `typed` has a UniFFI method for each
//! operation, for Swift.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout, clippy::print_stderr)]

mod c;
mod call;
mod fork;
mod host;
mod json;
mod settings;
mod typed;

uniffi::setup_scaffolding!("ffi");
