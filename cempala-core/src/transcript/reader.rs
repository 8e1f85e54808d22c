//! Reads a transcript, which may still be growing.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use camino::{Utf8Path, Utf8PathBuf};

use super::FILE_NAME;
use crate::error::IoContext;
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
        let bytes = match self.read_bytes(offset, most) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && offset == 0 => Some(Vec::new()),
            read => read.at("read", &self.file)?,
        };
        let starts_in_a_character = |bytes: &Vec<u8>| bytes.first().is_some_and(|byte| byte & 0xc0 == 0x80);
        match bytes {
            Some(bytes) if !starts_in_a_character(&bytes) => Ok(whole_characters(&bytes)),
            _ => Err(Error::invalid_input(format!(
                "offset {offset} is not a place in this transcript; pass the next_offset of the last reply"
            ))),
        }
    }

    /// `None` for an offset past the end.
    fn read_bytes(&self, offset: u64, most: usize) -> io::Result<Option<Vec<u8>>> {
        let mut file = File::open(&self.file)?;
        if offset > file.metadata()?.len() {
            return Ok(None);
        }
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        file.take(most as u64).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }
}

/// Leaves half a character at the end for the next read. One that a full disk left further up keeps its length, since
/// offsets count the file's bytes.
fn whole_characters(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let mut broken = 0;
    for chunk in bytes.utf8_chunks() {
        text += &"?".repeat(broken);
        text += chunk.valid();
        broken = chunk.invalid().len();
    }
    text
}
