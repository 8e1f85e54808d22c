//! Writing for people. Agents' text must not be able to drive their terminal, so all of it is escaped here.

mod advice;
mod exit;
mod live;
mod output;
mod page;
mod screen;
mod table;
mod text;
pub mod time;

pub use advice::for_people;
pub use exit::{Exit, fail};
pub use live::{LiveLine, is_in_foreground};
pub use output::{Delivery, Format, print_answer, print_exactly, print_json, print_page, reader_has_left};
pub use page::{Page, Span};
pub use screen::Screen;
pub use table::Column;
pub use text::{clean, count, one_line};
