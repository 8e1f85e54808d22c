//! The system calls that only Linux has. `portable.rs` does without them.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use camino::Utf8Path;
use rustix::process::{self as sys, Pid, Signal};

/// Has this process's orphaned descendants handed to it, so that none can slip away. True if they will be.
pub(super) fn adopt_orphans() -> io::Result<bool> {
    sys::set_child_subreaper(Some(sys::getpid()))?;
    Ok(true)
}

/// The kernel keeps it.
pub(super) struct Tether;

/// Starts a child that gets TERM if this thread dies.
pub(super) fn spawn_tethered(command: &mut Command) -> io::Result<(Child, Tether)> {
    // SAFETY: the closure makes one system call, which is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(sys::set_parent_process_death_signal(Some(Signal::TERM))?)) };
    Ok((command.spawn()?, Tether))
}

/// A descriptor that is readable once the child has exited.
pub(super) fn exit_notice(child: &Child) -> Option<OwnedFd> {
    sys::pidfd_open(Pid::from_child(child), sys::PidfdFlags::empty()).ok()
}

/// # Safety
/// The process uses no descriptor but the standard three.
pub(super) unsafe fn close_other_descriptors() {
    // SAFETY: the caller vouches for it.
    unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, 0u32) };
}

/// It is in memory, so a full disk does not matter.
pub(crate) fn nameless_file(_folder: &Utf8Path) -> io::Result<File> {
    Ok(rustix::fs::memfd_create("prompt", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}
