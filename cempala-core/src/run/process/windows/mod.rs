//! Processes on Windows.

#![allow(unsafe_code)]

mod detach;
mod family;

use std::fs::File;
use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use camino::Utf8Path;
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

pub(crate) use detach::{await_answer, channel, detach, is_tied_to_host, spawn_supervisor};
pub(crate) use family::{Family, end_strays};

pub(crate) fn nameless_file(folder: &Utf8Path) -> io::Result<File> {
    tempfile::tempfile_in(folder)
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` is what a call has just returned, and nothing else owns it.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is valid, and the caller vouches for the rest.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
