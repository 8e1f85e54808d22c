//! `cempala show --transcript`.

use std::time::Duration;

use cempala_core::{Result, Task, Transcript};

use crate::terminal::{Format, LiveLine};

const POLL: Duration = Duration::from_millis(200);
/// Longer than any line.
const CHUNK_BYTES: usize = 1 << 20;

/// Prints a transcript to standard output, each line once.
pub struct Printer {
    transcript: Transcript,
    offset: u64,
}

impl Printer {
    pub fn of(task: &Task) -> Result<Self> {
        Ok(Self { transcript: Transcript::of(task)?, offset: 0 })
    }

    /// False if nobody reads any more.
    pub fn print_new_lines(&mut self) -> Result<bool> {
        loop {
            let text = self.transcript.read(self.offset, CHUNK_BYTES)?;
            let Some(last_line_end) = text.rfind('\n') else { return Ok(true) };
            let lines = &text[..=last_line_end];
            self.offset += lines.len() as u64;
            LiveLine::new().clear();
            if !(Format { json: false }).deliver(&lines, |page, lines| page.verbatim(lines))? {
                return Ok(false);
            }
        }
    }

    /// Prints it as it grows, for as long as somebody reads.
    pub async fn keep_up(&mut self) -> Result<()> {
        while self.print_new_lines()? {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
