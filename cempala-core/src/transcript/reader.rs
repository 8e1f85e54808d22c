//! Reads a transcript, which may still be growing.

use camino::{Utf8Path, Utf8PathBuf};

use super::FILE_NAME;
use crate::paged_file::read_page;
use crate::{Error, Result, Task};

/// A task's transcript, for a host that shows it as it grows.
///
/// [`Cempala::check_task`](crate::Cempala::check_task) gives the same text. This reads only a file, so it can be asked
/// several times a second, and adds nothing to the audit log. Its methods block.
#[derive(Clone, Debug)]
pub struct Transcript {
    file: Utf8PathBuf,
}

impl Transcript {
    /// Gives [`Error::NotFound`], with the reason, for a task that has none.
    pub fn of(task: &Task) -> Result<Self> {
        let none = |reason| Err(Error::not_found(format!("This task has no transcript: {reason}.")));
        let Some(output) = task.output_file.as_deref().map(Utf8Path::new) else {
            return none("Cempala has started no agent for it");
        };
        // A run makes its transcript before its output, so they are looked for the other way round.
        let has_output = output.exists();
        let file = output.with_file_name(FILE_NAME);
        if file.exists() || !has_output && task.status.is_in_flight() {
            Ok(Self { file })
        } else if has_output {
            none("it was run by a version of Cempala that kept none")
        } else {
            none("its agent never started, or its output was deleted")
        }
    }

    /// The text that starts `offset` bytes in, up to `most` bytes of it. It is empty at the end.
    pub fn read(&self, offset: u64, most: usize) -> Result<String> {
        read_page(&self.file, offset, most)
    }
}
