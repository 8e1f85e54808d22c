//! What stands for `linux.rs` on macOS, and on Linux under the `test-portable-processes` feature.

use std::fs::{self, File};
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use camino::Utf8Path;

/// Orphans go to the system, and are found again by the task's mark in their environment.
pub(super) fn adopt_orphans() -> io::Result<bool> {
    Ok(false)
}

/// A shell in the child's process group. It waits for its input to end, which it does when this process dies.
pub(super) struct Tether(Option<Child>);

impl Drop for Tether {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            let _already_gone = (shell.kill(), shell.wait());
        }
    }
}

/// Starts a child that gets TERM if this process dies. `command` must make it the leader of a process group.
pub(super) fn spawn_tethered(command: &mut Command) -> io::Result<(Child, Tether)> {
    let child = command.spawn()?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "read -r line; kill -TERM 0"]).env_clear().current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    // The group is gone if the child has exited already.
    let tether = Tether(shell.process_group(child.id().cast_signed()).spawn().ok());
    Ok((child, tether))
}

/// There is none, so the exit is polled for.
pub(super) fn exit_notice(_child: &Child) -> Option<OwnedFd> {
    None
}

/// # Safety
/// The process uses no descriptor but the standard three.
pub(super) unsafe fn close_other_descriptors() {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open {
        if descriptor > libc::STDERR_FILENO {
            // SAFETY: the caller vouches for it. The listing's own descriptor is closed already, which does no harm.
            unsafe { libc::close(descriptor) };
        }
    }
}

pub(crate) fn nameless_file(folder: &Utf8Path) -> io::Result<File> {
    tempfile::tempfile_in(folder)
}
