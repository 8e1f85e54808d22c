//! Runs a helper program, such as git or a probe, to its end.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use camino::Utf8Path;

/// More than any helper has cause to print.
const OUTPUT_LIMIT: u64 = 256 << 20;
/// All that is read of a short reply, or of a complaint.
const EXCERPT: u64 = 4096;

pub(crate) struct Finished {
    /// `None` where a host that ignores SIGCHLD, or reaps every child, has taken it.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

/// Kills it, with its children, after `limit`. Its output goes to nameless files in `scratch`, which a child that it
/// leaves behind cannot hold open as it could a pipe.
pub(crate) fn run(command: &mut Command, scratch: &Utf8Path, limit: Duration) -> io::Result<Finished> {
    run_with_input(command, Stdio::null(), scratch, limit)
}

pub(crate) fn run_with_input(
    command: &mut Command,
    input: Stdio,
    scratch: &Utf8Path,
    limit: Duration,
) -> io::Result<Finished> {
    run_and_read(command.stdin(input), scratch, limit, OUTPUT_LIMIT)
}

/// Like [`run_with_input`], for output of any size and any bytes, which goes to `stdout` and is not read.
pub(crate) fn run_into(
    command: &mut Command,
    input: Stdio,
    stdout: &File,
    scratch: &Utf8Path,
    limit: Duration,
) -> io::Result<Finished> {
    run_to_end(command.stdin(input), stdout, u64::MAX, scratch, limit)
}

/// Reads the first `wanted` bytes of its output.
fn run_and_read(command: &mut Command, scratch: &Utf8Path, limit: Duration, wanted: u64) -> io::Result<Finished> {
    let stdout = tempfile::tempfile_in(scratch)?;
    let finished = run_to_end(command, &stdout, OUTPUT_LIMIT, scratch, limit)?;
    Ok(Finished { stdout: text_of(stdout, 0, wanted)?, ..finished })
}

/// Reads only the end of its errors.
fn run_to_end(
    command: &mut Command,
    stdout: &File,
    most_output: u64,
    scratch: &Utf8Path,
    limit: Duration,
) -> io::Result<Finished> {
    let stderr = tempfile::tempfile_in(scratch)?;
    let mut child = spawn(command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?))?;
    let began = Instant::now();
    let status = loop {
        match child.try_wait() {
            Ok(None) => {}
            ended => break ended.ok().flatten(),
        }
        let has_flooded = stdout.metadata()?.len() > most_output || stderr.metadata()?.len() > OUTPUT_LIMIT;
        if has_flooded || began.elapsed() > limit {
            kill(&mut child)?;
            if has_flooded {
                return Err(io::Error::other(format!("it printed more than {} MiB", OUTPUT_LIMIT >> 20)));
            }
            return Err(io::Error::other(format!("it had not finished after {} s", began.elapsed().as_secs())));
        }
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(10)));
    };
    Ok(Finished { status, stdout: String::new(), stderr: end_of(stderr)? })
}

/// Starts a program so that [`kill`] can end its children too.
pub(crate) fn spawn(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn()
}

pub(crate) fn kill(child: &mut Child) -> io::Result<()> {
    #[cfg(unix)]
    rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL)?;
    child.kill().and_then(|()| child.wait()).map(drop)
}

/// The exit code as a shell gives it, which for a killed process is 128 plus the signal.
#[cfg(unix)]
pub(crate) fn exit_code(status: ExitStatus) -> Option<i32> {
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    status.code().or(signal.map(|signal| 128 + signal))
}

/// This process's end, and a child's standard input. Unlike a pipe, a socket raises no SIGPIPE in a library's host.
#[cfg(unix)]
pub(crate) fn input_channel() -> io::Result<(std::os::unix::net::UnixStream, Stdio)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    // Elsewhere the standard library asks for this with each write.
    #[cfg(target_vendor = "apple")]
    rustix::net::sockopt::set_socket_nosigpipe(&ours, true)?;
    Ok((ours, std::os::fd::OwnedFd::from(theirs).into()))
}

#[cfg(not(unix))]
pub(crate) fn input_channel() -> io::Result<(io::PipeWriter, Stdio)> {
    io::pipe().map(|(theirs, ours)| (ours, theirs.into()))
}

/// The last of what a program printed into a file.
pub(crate) fn end_of(file: File) -> io::Result<String> {
    let start = file.metadata()?.len().saturating_sub(EXCERPT);
    text_of(file, start, EXCERPT)
}

/// Runs a command in `folder`. Gives the start of its output, or the last line of its complaint.
pub(crate) fn ask(command: &mut Command, folder: &Utf8Path, limit: Duration) -> Result<String, String> {
    command.stdin(Stdio::null()).current_dir(folder).env("PWD", folder);
    let Finished { status, stdout, stderr } =
        run_and_read(command, folder, limit, EXCERPT).map_err(|cause| cause.to_string())?;
    let has_succeeded = match status {
        Some(status) => status.success(),
        // What it printed is all that there is to go by.
        None => !stdout.is_empty() || stderr.is_empty(),
    };
    if has_succeeded {
        return Ok(stdout);
    }
    match stderr.lines().last() {
        Some(complaint) => Err(crate::text::clip(complaint, 200)),
        None => Err(status.unwrap_or_default().to_string()),
    }
}

fn text_of(mut file: File, start: u64, length: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}
