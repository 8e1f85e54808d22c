//! The operations, by subject. Each has a request type, a reply type, a handler and a row in `table`.

#[macro_use]
mod tasks;

mod call;
mod history;
mod mail;
mod setup;
mod table;
mod workspace;

pub use call::arguments::check_request;
pub use call::catalogue::{Effect, INSTRUCTIONS, Operation, Tool};
pub use call::handle::{Cempala, Progress, ProgressStream};
pub use call::json::Reply;
pub use call::response::{Request, Response};
pub use history::prune::*;
pub use history::search::*;
pub use mail::list::*;
pub use mail::post::*;
pub use mail::read::*;
pub use mail::send::*;
pub use setup::*;
pub use table::OPERATIONS;
pub use tasks::approvals::*;
pub use tasks::changes::{ApplyTaskRequest, UndoTaskRequest};
pub use tasks::check_policy::*;
pub use tasks::complete::*;
pub use tasks::dispatch::*;
pub use tasks::lifecycle::*;
pub use tasks::review::*;
pub use tasks::wait::*;
pub use workspace::hand_off::*;
pub use workspace::intent::*;
pub use workspace::overview::*;
pub use workspace::reserve::*;
pub use workspace::status::*;
