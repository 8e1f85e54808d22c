//! One line on standard error that says what a wait is for.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use super::{Page, Span, time};

const FRAME: Duration = Duration::from_millis(120);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

/// Whether a stream is a terminal whose cursor can be moved.
pub fn can_redraw(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// False for a background job, which must leave the shell's prompt and the keyboard alone.
pub fn is_in_foreground() -> bool {
    #[cfg(unix)]
    if let Ok(group) = rustix::termios::tcgetpgrp(io::stderr()).or_else(|_| rustix::termios::tcgetpgrp(io::stdin())) {
        return group == rustix::process::getpgrp();
    }
    true
}

/// Shows nothing unless standard error is a terminal, and leaves nothing behind.
pub struct LiveLine {
    began: Instant,
    is_shown: bool,
}

impl LiveLine {
    pub fn new() -> Self {
        Self { began: Instant::now(), is_shown: can_redraw(&io::stderr()) && is_in_foreground() }
    }

    /// Counts from this time, in Unix milliseconds.
    pub fn since(mut self, at: i64) -> Self {
        let age = Duration::from_millis(time::now().saturating_sub(at).try_into().unwrap_or(0));
        self.began = self.began.checked_sub(age).unwrap_or(self.began);
        self
    }

    /// Keeps the line moving until this future is dropped.
    pub async fn show(&self, who: &str, doing: &str) {
        if !self.is_shown {
            return std::future::pending().await;
        }
        loop {
            let elapsed = self.began.elapsed();
            let frame = (elapsed.as_millis() / FRAME.as_millis()) as usize;
            let mut page = Page::stderr();
            // Room is left for the echo of Ctrl-C, which would otherwise wrap and strand the line.
            page.width = Some(page.width.unwrap_or(80).saturating_sub(3));
            page.line([
                Span::active(SPINNER[frame % SPINNER.len()]),
                Span::bold(format!(" {who} ")),
                Span::dim(time::stopwatch(elapsed.as_secs())),
                Span::plain(format!("  {doing}")),
            ]);
            let _terminal_is_gone = page.write_raw(&format!("\r{}\x1b[K", page.render().trim_end()));
            tokio::time::sleep(FRAME).await;
        }
    }

    pub fn clear(&self) {
        if self.is_shown {
            let _terminal_is_gone = Page::stderr().write_raw("\r\x1b[K");
        }
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        self.clear();
    }
}
