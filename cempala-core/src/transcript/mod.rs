//! What an agent said, ran and edited, as text for people and in one form for every agent.
//!
//! Parsers give entries, the supervisor appends them to a file in the run's folder, and anyone reads that file.

mod entry;
mod layout;
mod part;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use entry::{CommandEnd, Entry};
pub(crate) use part::append;
pub use reader::Transcript;
pub(crate) use writer::Writer;

/// In the run's folder.
const FILE_NAME: &str = "transcript.txt";
