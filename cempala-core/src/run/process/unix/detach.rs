//! Starting a supervisor apart from its host.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

/// How long a supervisor may take to start. A program that has replaced it may never answer at all.
const START_PATIENCE: Duration = Duration::from_secs(20);

/// The host's end and the supervisor's standard input.
pub(crate) fn channel() -> io::Result<(Box<dyn Write + Send + Sync>, Stdio)> {
    let (ours, theirs) = crate::subprocess::input_channel()?;
    ours.set_write_timeout(Some(START_PATIENCE))?;
    Ok((Box::new(ours), theirs))
}

/// Returns once the supervisor has written or exited.
pub(crate) fn await_answer(output: &ChildStdout) -> io::Result<()> {
    let patience = START_PATIENCE.try_into().ok();
    match rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(output, PollFlags::IN)], patience.as_ref()))? {
        0 => Err(io::Error::other("it does not answer")),
        _ => Ok(()),
    }
}

/// Keeps a Ctrl-C in the host's terminal from the supervisor until it has detached.
pub(crate) fn spawn_supervisor(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).current_dir("/").spawn()
}

/// A supervisor has a session of its own, so it always outlives its host.
pub(crate) fn is_tied_to_host(_supervisor: u32) -> bool {
    false
}

/// Forks, and returns `true` in the child alone, which has its own session and is no longer the host's descendant.
pub(crate) fn detach() -> io::Result<bool> {
    // SAFETY: `supervise` documents that the process has no other thread.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => rustix::process::setsid()?,
        // SAFETY: nothing has been done that needs clearing up, and the host is waiting for this exit.
        _ => unsafe { libc::_exit(0) },
    };
    // An ignored SIGCHLD would lose the exit code, and the agent would inherit a blocked TERM. SIGPIPE is ignored in
    // a Rust program, but not in a C one.
    // SAFETY: the set is initialized before it is read, and no handler is installed.
    unsafe {
        let mut none = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        for signal in [libc::SIGCHLD, libc::SIGTERM] {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
    // Descriptors that the host leaked would keep its own readers waiting for as long as the run lasts.
    // SAFETY: `supervise` documents that the process uses no descriptor but the standard three.
    unsafe { super::system::close_other_descriptors() };
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rust programs ignore SIGPIPE, so the write happens in a child that does not, as a C or Swift host would not.
    #[test]
    fn a_write_to_a_dead_supervisor_does_not_kill_its_host() {
        let (mut word, input) = channel().unwrap();
        drop(input);
        let write_until_refused = move || {
            // SAFETY: no handler is installed.
            unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
            // Another test's child can hold the other end for a moment.
            while word.write(b"!").is_ok() {}
            Ok(())
        };
        let mut host = Command::new("true");
        // SAFETY: the closure makes only system calls that are async-signal-safe.
        unsafe { host.pre_exec(write_until_refused) };
        assert_eq!(host.status().unwrap().code(), Some(0));
    }
}
