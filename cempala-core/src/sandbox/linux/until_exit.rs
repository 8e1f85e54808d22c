//! Relays a command for a CLI that waits for the end of its output. That never comes while a server which the command
//! has started holds the stream, so the output is passed through a pipe, and ends when the command does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read};

use camino::Utf8Path;
use rustix::event::{PollFd, PollFlags};

use super::{exit_child, fork, relay};

/// Like [`relay::request`], with the command's errors joined to its output.
pub(in crate::sandbox) fn request_until_exit(socket: &Utf8Path, words: Vec<OsString>) -> io::Result<u8> {
    let mut output = File::from(rustix::stdio::stdout().try_clone_to_owned()?);
    let (mut printed, printing) = io::pipe()?;
    replace_output(&printing)?;
    drop(printing);

    let (ended, running) = io::pipe()?;
    let socket = socket.to_owned();
    let command = std::thread::Builder::new().spawn(move || {
        let _closed_at_the_end = running;
        relay::request(&socket, words)
    })?;
    copy_until(&ended, &mut printed, &mut output)?;
    let code = command.join().map_err(|_| io::Error::other("the relay of a command failed"))?;
    // So that the caller can still report an error.
    replace_output(&output)?;

    // A server would die of SIGPIPE if nothing read what it prints from now on.
    if fork()?.is_none() {
        drop(output);
        exit_child(i32::from(discard(printed).is_err()));
    }
    code
}

/// Copies all that is printed before `ended` is closed.
fn copy_until(ended: &PipeReader, printed: &mut PipeReader, output: &mut File) -> io::Result<()> {
    loop {
        let mut watched = [PollFd::new(ended, PollFlags::IN), PollFd::new(printed, PollFlags::IN)];
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, None))?;
        let has_ended = !watched[0].revents().is_empty();
        let waiting = rustix::io::ioctl_fionread(&*printed)?;
        io::copy(&mut printed.take(waiting), output)?;
        if has_ended {
            return Ok(());
        }
    }
}

/// Reads until the last writer has gone, holding nothing that the CLI waits on.
fn discard(mut printed: PipeReader) -> io::Result<u64> {
    rustix::process::setsid()?;
    replace_output(&File::options().write(true).open("/dev/null")?)?;
    io::copy(&mut printed, &mut io::sink())
}

fn replace_output(stream: &impl std::os::fd::AsFd) -> io::Result<()> {
    rustix::stdio::dup2_stdout(stream)?;
    Ok(rustix::stdio::dup2_stderr(stream)?)
}
