//! What goes to standard output: a page for a person, JSON for a program, or an agent's answer for either.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use cempala_core::{Error, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::text::{clean, clean_json};
use super::{Exit, Page, fail};

/// The `--json` option of every command that reports.
#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print JSON, for errors too
    #[arg(long, display_order = 900)]
    pub json: bool,
}

/// What became of output. A reader that has left, as `head` does, is no fault.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Written,
    ReaderLeft,
}

impl Format {
    /// Prints `data` as JSON, or else the page that `for_people` fills.
    pub fn show<T: Serialize>(self, data: &T, for_people: impl FnOnce(&mut Page, &T)) -> Result<()> {
        self.deliver(data, for_people).map(drop)
    }

    /// Like [`Self::show`], for a command that stops when nobody reads any more.
    pub fn deliver<T: Serialize>(self, data: &T, for_people: impl FnOnce(&mut Page, &T)) -> Result<Delivery> {
        if self.json {
            return print_json(data);
        }
        let mut page = Page::stdout();
        for_people(&mut page, data);
        print_page(&page)
    }

    /// Reports an error and gives the exit code for it.
    pub fn fail(self, error: &Error) -> ExitCode {
        if self.json && write_json(&json!({"ok": false, "error": error.to_string(), "code": error.code()})).is_ok() {
            return Exit::of(error).into();
        }
        fail(error)
    }
}

/// Prints `data` as the JSON of a success.
pub fn print_json(data: &impl Serialize) -> Result<Delivery> {
    delivered(write_json(&json!({"ok": true, "data": data})))
}

/// Unlike [`Page::print`], this fails if the page cannot be written.
pub fn print_page(page: &Page) -> Result<Delivery> {
    delivered(page.write())
}

fn write_json(value: &Value) -> io::Result<()> {
    let json = if io::stdout().is_terminal() { format!("{value:#}") } else { value.to_string() };
    writeln!(io::stdout(), "{}", clean_json(&json))
}

fn delivered(written: io::Result<()>) -> Result<Delivery> {
    match written {
        Ok(()) => Ok(Delivery::Written),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Delivery::ReaderLeft),
        Err(error) => Err(Error::storage(format!("cannot write to standard output: {error}"))),
    }
}

/// Resolves once nobody reads standard output, for a command that may have nothing to write for hours.
pub async fn reader_has_left() {
    #[cfg(unix)]
    loop {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
        if poll(&mut watched, Some(&Timespec::default())).is_ok()
            && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
        {
            return;
        }
    }
    #[cfg(not(unix))]
    std::future::pending().await
}

/// Prints text that is the command's whole product. Only a file gets control characters: a pipe may end at a terminal.
pub fn print_answer(answer: &str) -> Result<()> {
    let answer = if is_stdout_a_file().unwrap_or(false) { answer.into() } else { clean(answer) };
    let end = if answer.is_empty() || answer.ends_with('\n') { "" } else { "\n" };
    delivered(write!(io::stdout(), "{answer}{end}")).map(drop)
}

/// Prints text that a program must get byte for byte. Never use it on a terminal.
pub fn print_exactly(text: &str) -> Result<()> {
    delivered(io::stdout().write_all(text.as_bytes())).map(drop)
}

fn is_stdout_a_file() -> io::Result<bool> {
    #[cfg(unix)]
    let stdout = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
    #[cfg(windows)]
    let stdout = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?;
    // On Windows a pipe claims to be a file, but has no time of change.
    let metadata = File::from(stdout).metadata()?;
    Ok(metadata.is_file() && metadata.modified()? > std::time::UNIX_EPOCH)
}
