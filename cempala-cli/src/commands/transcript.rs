//! `cempala show --transcript`.

use std::time::Duration;

use cempala_core::{Result, Task, Transcript};

use crate::terminal::{Delivery, LiveLine, Page, print_page};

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

    pub fn print_new_lines(&mut self) -> Result<Delivery> {
        loop {
            let text = self.transcript.read(self.offset, CHUNK_BYTES)?;
            let Some(last_line_end) = text.rfind('\n') else { return Ok(Delivery::Written) };
            let lines = &text[..=last_line_end];
            self.offset += lines.len() as u64;
            // The line that shows the wait may be where these are about to go.
            LiveLine::new().clear();
            let mut page = Page::stdout();
            page.verbatim(lines);
            if print_page(&page)? == Delivery::ReaderLeft {
                return Ok(Delivery::ReaderLeft);
            }
        }
    }

    /// Prints it as it grows, for as long as somebody reads.
    pub async fn keep_up(&mut self) -> Result<()> {
        while self.print_new_lines()? == Delivery::Written {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
