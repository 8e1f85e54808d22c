//! What stands for `linux.rs` on macOS, and on Linux under the `test-portable-processes` feature.

use std::fs::{self, File};
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::process::{Child, Command};

use camino::Utf8Path;

/// Orphans go to the system, and are found again by the task's mark in their environment.
pub(super) fn adopt_orphans() -> io::Result<bool> {
    Ok(false)
}

/// An agent outlives a killed supervisor, until the next call finds its run lost.
pub(super) fn end_with_parent(_command: &mut Command) {}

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
