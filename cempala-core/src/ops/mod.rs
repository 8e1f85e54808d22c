//! One request type, one reply type and one handler for each operation, and the table that lists them.

#[macro_use]
mod run_options;

mod approvals;
mod arguments;
mod call;
mod catalogue;
mod changes;
mod check_policy;
mod complete;
mod dispatch;
mod hand_off;
mod history;
mod json;
mod notebook;
mod order;
mod overview;
mod paging;
mod prepare;
mod questions;
mod read_mail;
mod reserve;
mod response;
mod review;
mod send_mail;
mod setup;
mod start;
mod status;
mod steer;
mod table;
mod tasks;
mod wait;
mod waiter;
mod worker;

pub use approvals::*;
pub use arguments::check_request;
pub use catalogue::{Effect, INSTRUCTIONS, Operation, Tool};
pub use changes::{ApplyTaskRequest, UndoTaskRequest};
pub use check_policy::*;
pub use complete::*;
pub use dispatch::*;
pub use hand_off::*;
pub use history::*;
pub use json::Reply;
pub(crate) use notebook::{Notebook, Workspace};
pub use overview::*;
pub use read_mail::*;
pub use reserve::*;
pub use response::{Request, Response};
pub use review::*;
pub use send_mail::*;
pub use setup::*;
pub use status::*;
pub use table::OPERATIONS;
pub use tasks::*;
pub use wait::*;
