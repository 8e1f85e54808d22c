//! Hand work from one coding agent to another on the same machine.
//!
//! Every operation is a method of [`Cempala`] that takes a typed request. They pass the same policy, write the same
//! audit log and share the same notebook as the `cempala` command and its MCP servers.
//!
//! # Handing off
//!
//! [`Cempala::dispatch`] starts an agent, and [`Cempala::finished_task`] waits for as long as it takes. A task that
//! fails is a [`Task`], not an [`Error`]. [`Cempala::check_policy`] asks policy without starting anything.
//!
//! ```
//! use cempala_core::{Access, Agent, Cempala, DispatchRequest, FinishedTaskRequest, Result, Task};
//!
//! async fn review(cempala: &Cempala, folder: &str) -> Result<Task> {
//!     let request = DispatchRequest::to(Agent::Codex, "Review the last commit").cwd(folder).access(Access::ReadOnly);
//!     let task = cempala.dispatch(request.wait_seconds(0)).await?;
//!     cempala.finished_task(FinishedTaskRequest::new(task.task_id)).await
//! }
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! # let options = cempala_core::Options::new(home.path().to_string_lossy().as_ref());
//! let cempala = Cempala::open(options).await?;
//!
//! // Policy judges the folder before anything starts.
//! let refusal = review(&cempala, "~/.ssh").await.unwrap_err();
//! assert_eq!(refusal.code(), "denylist");
//! # Ok(()) }
//! ```
//!
//! Most hosts take `options` from `Options::from_env()?.with_installed_binary()`, so that runs outlive them. One that
//! cannot count on an installed `cempala` can [`supervise`] its own runs.
//!
//! # Talking
//!
//! ```
//! use cempala_core::{Caller, Cempala, CheckMessagesRequest, MessageKind, Owed, SendMessageRequest};
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! # let options = cempala_core::Options::new(home.path().to_string_lossy().as_ref());
//!
//! let editor = Cempala::open(options).await?.with_caller(Caller::agent("editor"));
//! editor.send_message(SendMessageRequest::new("Is main green?").to_agent("ci").kind(MessageKind::Question)).await?;
//!
//! let ci = editor.with_caller(Caller::agent("ci"));
//! let mail = ci.check_messages(CheckMessagesRequest::new()).await?;
//! assert_eq!((mail[0].content.as_str(), mail[0].owed), ("Is main green?", Some(Owed::Answer)));
//!
//! // The same operations can be called by name, with JSON.
//! assert_eq!(ci.call("check_messages", "{}").await.json, r#"{"ok":true,"data":[]}"#);
//! # Ok(()) }
//! ```
//!
//! # Progress, and giving up
//!
//! Dropping a future ends its wait, never a run: [`Cempala::cancel_task`] does that.
//!
//! ```
//! use cempala_core::{Cempala, CheckTaskRequest, CreateTaskRequest};
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! # std::fs::create_dir(home.path().join("project"))?;
//! # let options = cempala_core::Options::new(home.path().to_string_lossy().as_ref());
//!
//! let (cempala, mut progress) = Cempala::open(options).await?.with_progress();
//! let task = cempala.create_task(CreateTaskRequest::new("Tidy the docs").cwd("~/project")).await?;
//! tokio::select! {
//!     _ = cempala.check_task(CheckTaskRequest::new(task.task_id).wait_seconds(600)) => unreachable!("nobody took it"),
//!     Some(change) = progress.next() => assert_eq!(change.activity, "pending"),
//! }
//! # Ok(()) }
//! ```
//!
//! # Logs
//!
//! Each call, attempt and slow phase is a `tracing` span at the level `INFO`. None holds a prompt, an answer or a
//! message. A host with no subscriber of its own can set `CEMPALA_LOG`.
//!
//! # Features
//!
//! - `bundled-sqlite`, the default, compiles SQLite in. Without it the system's is linked.
//! - `uniffi` adds UniFFI's derives to every request, reply and error, for `cempala-ffi`.

#![warn(missing_docs, clippy::unwrap_used, clippy::expect_used, clippy::print_stdout, clippy::print_stderr)]
#![cfg_attr(test, allow(clippy::unwrap_used, clippy::expect_used))]

#[macro_use]
mod model;

mod agents;
mod bell;
mod caller;
mod changes;
mod config;
mod engine;
mod error;
mod files;
#[cfg(test)]
mod fuzz;
mod hooks;
mod image;
#[cfg(test)]
mod layers;
mod logging;
mod notebook_file;
mod ops;
mod options;
mod paged_file;
mod policy;
mod presence;
mod processes;
pub mod register;
mod repo;
mod review;
mod run;
mod sandbox;
mod schema;
mod settings_file;
mod store;
mod subprocess;
mod text;
mod transcript;
mod written;

pub use caller::Caller;
pub use engine::supervise;
pub use error::{Error, Result};
pub use hooks::hook;
pub use model::*;
pub use ops::*;
pub use options::Options;
pub use transcript::Transcript;

#[cfg(feature = "uniffi")]
uniffi::setup_scaffolding!();
