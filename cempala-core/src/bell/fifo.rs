//! The bell on Unix: a FIFO for each waiter.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::files;

const SUFFIX: &str = ".ear";

pub(super) fn ring(folder: &Utf8Path) {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    for fifo in entries.filter(|entry| entry.file_name().ends_with(SUFFIX)) {
        let open = |read| File::options().read(read).write(true).custom_flags(libc::O_NONBLOCK).open(fifo.path());
        let _full_or_gone = match open(false) {
            // It has no reader, so its waiter has died.
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) => fs::remove_file(fifo.path()),
            // Being a reader too rules out SIGPIPE, which would kill a C host if the waiter left just now.
            _ => open(true).and_then(|mut fifo| fifo.write_all(b"!")),
        };
    }
}

/// A FIFO's name, removed on drop.
struct Name(Utf8PathBuf);

impl Drop for Name {
    fn drop(&mut self) {
        let _folder_was_deleted = fs::remove_file(&self.0);
    }
}

fn listen(folder: &Utf8Path) -> io::Result<(File, Name)> {
    let mut name = Name(folder.join(uuid::Uuid::new_v4().simple().to_string()));
    if make_fifo(&name.0).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        files::create_private_dir(folder)?;
        make_fifo(&name.0)?;
    }
    // Being a writer too keeps reads from seeing an end of file between rings.
    let fifo = File::options().read(true).write(true).open(&name.0)?;
    // It gets its real name only once it has a reader, or a ringer would take it for a dead waiter's.
    let real = Utf8PathBuf::from(format!("{}{SUFFIX}", name.0));
    fs::rename(&name.0, &real)?;
    name.0 = real;
    Ok((fifo, name))
}

#[allow(unsafe_code)]
fn make_fifo(path: &Utf8Path) -> io::Result<()> {
    let path = CString::new(path.as_str())?;
    // SAFETY: `path` is a C string that outlives the call.
    if unsafe { libc::mkfifo(path.as_ptr(), 0o600) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(crate) struct Subscription {
    _name: Name,
    fifo: pipe::Receiver,
}

impl Subscription {
    pub(super) fn new(folder: &Utf8Path) -> io::Result<Self> {
        let (fifo, _name) = listen(folder)?;
        Ok(Self { _name, fifo: pipe::Receiver::from_file(fifo)? })
    }

    /// Returns once the bell has rung since the last call.
    pub async fn rung(&mut self) {
        if self.fifo.read(&mut [0; 512]).await.is_err() {
            std::future::pending().await
        }
    }
}

/// Its descriptor is readable once the bell has rung.
pub(crate) struct ThreadSubscription {
    _name: Name,
    fifo: File,
}

impl ThreadSubscription {
    pub(super) fn new(folder: &Utf8Path) -> io::Result<Self> {
        listen(folder).map(|(fifo, _name)| Self { _name, fifo })
    }

    /// Blocks until the bell has rung since the last call.
    pub fn wait(&self) -> io::Result<()> {
        (&self.fifo).read_exact(&mut [0])
    }
}

impl AsFd for ThreadSubscription {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fifo.as_fd()
    }
}
