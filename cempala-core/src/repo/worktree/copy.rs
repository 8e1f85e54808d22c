//! Copies a checkout's files with their modes and times, so that build tools find their results up to date.
//!
//! No symlink is followed, as another run could be changing the checkout meanwhile.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::repo::stamp::Stamp;
use crate::repo::threads;

const MAX_THREADS: usize = 8;

/// Files and symlinks of one folder.
pub(super) struct Batch {
    /// From the checkout's top folder.
    pub folder: PathBuf,
    pub names: Vec<OsString>,
}

pub(super) enum CopyOutcome {
    /// With the original's stamp once it had been read, and what the copy is.
    Copied(Stamp, Box<Metadata>),
    Unreadable,
    /// It is gone, or is neither a file nor a symlink.
    Absent,
}

pub(super) struct Copier<'a> {
    from: &'a Path,
    to: &'a Path,
    can_clone: bool,
}

impl<'a> Copier<'a> {
    /// `sample` is a file below `from`, on which cloning is tried.
    pub(super) fn new(from: &'a Path, to: &'a Path, sample: Option<&Path>) -> Self {
        let trial = to.join(crate::text::unique_name());
        let source = sample.and_then(|sample| crate::repo::read::open(&from.join(sample)));
        let can_clone = source.is_some_and(|(source, _)| system::clone(&source, &trial).is_ok());
        let _may_not_exist = fs::remove_file(trial);
        Self { from, to, can_clone }
    }

    /// Whether the file system makes copies that share their content, and so take no room.
    pub(super) fn can_clone(&self) -> bool {
        self.can_clone
    }

    /// Clones a folder with all in it in one step, as only macOS can.
    pub(super) fn clone_folder(&self, folder: &Path) -> io::Result<()> {
        let to = self.to.join(folder);
        fs::create_dir_all(to.parent().unwrap_or(&to))?;
        system::Folder::open(self.from, folder)?.clone_to(&to)
    }

    /// Gives an outcome for each name of each batch.
    pub(super) fn copy_all(&self, batches: &[Batch]) -> io::Result<Vec<Vec<CopyOutcome>>> {
        let next = AtomicUsize::new(0);
        let done = Mutex::new(Vec::new());
        threads::run_on_several(MAX_THREADS, || {
            loop {
                let number = next.fetch_add(1, Ordering::Relaxed);
                let Some(batch) = batches.get(number) else { return };
                let outcomes = self.copy_batch(batch);
                if outcomes.is_err() {
                    // No thread starts another batch.
                    next.store(batches.len(), Ordering::Relaxed);
                }
                done.lock().push((number, outcomes));
            }
        });
        let mut done = done.into_inner();
        done.sort_unstable_by_key(|(number, _)| *number);
        done.into_iter().map(|(_, outcomes)| outcomes).collect()
    }

    fn copy_batch(&self, batch: &Batch) -> io::Result<Vec<CopyOutcome>> {
        let to = self.to.join(&batch.folder);
        fs::create_dir_all(&to)?;
        match system::Folder::open(self.from, &batch.folder) {
            Ok(folder) => batch.names.iter().map(|name| self.copy_file(&folder, name, &to.join(name))).collect(),
            Err(cause) => batch.names.iter().map(|_| passed_over(&cause)).collect(),
        }
    }

    fn copy_file(&self, folder: &system::Folder, name: &OsStr, to: &Path) -> io::Result<CopyOutcome> {
        let source = match folder.open_file(name) {
            Ok(source) => source,
            Err(cause) => return self.copy_link(folder, name, to).unwrap_or_else(|| passed_over(&cause)),
        };
        let metadata = source.metadata()?;
        if !metadata.is_file() {
            return Ok(CopyOutcome::Absent);
        }
        let clone = if self.can_clone { system::clone(&source, to).ok() } else { None };
        let copy = match clone {
            Some(clone) => clone,
            None => {
                let mut copy = File::create(to)?;
                copy_content(&source, &mut copy, metadata.len())?;
                copy
            }
        };
        copy.set_modified(metadata.modified()?)?;
        let mut made = copy.metadata()?;
        if made.permissions() != metadata.permissions() {
            copy.set_permissions(metadata.permissions())?;
            made = copy.metadata()?;
        }
        Ok(CopyOutcome::Copied(Stamp::of(&source.metadata()?), made.into()))
    }

    /// `None` if it is no symlink.
    fn copy_link(&self, folder: &system::Folder, name: &OsStr, to: &Path) -> Option<io::Result<CopyOutcome>> {
        let target = folder.read_link(name).ok()?;
        let original = self.from.join(to.strip_prefix(self.to).ok()?);
        let stamp = Stamp::of(&original.symlink_metadata().ok()?);
        Some(match system::link(&target, to, &original) {
            Ok(()) => to.symlink_metadata().map(|made| CopyOutcome::Copied(stamp, made.into())),
            // Windows lets only some users make symlinks.
            Err(_) if cfg!(windows) => Ok(CopyOutcome::Unreadable),
            Err(cause) => Err(cause),
        })
    }
}

/// Most files are small, and for those a read and a write take fewer system calls than `io::copy`.
fn copy_content(source: &File, copy: &mut File, size: u64) -> io::Result<()> {
    const SMALL: u64 = 64 << 10;
    if size > SMALL {
        return io::copy(&mut source.take(size), copy).map(drop);
    }
    let mut content = Vec::with_capacity(size as usize);
    source.take(size).read_to_end(&mut content)?;
    io::Write::write_all(copy, &content)
}

/// For an original that cannot be opened. Running out of descriptors or memory must not pass for a missing file.
fn passed_over(cause: &io::Error) -> io::Result<CopyOutcome> {
    match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(CopyOutcome::Absent),
        ErrorKind::PermissionDenied => Ok(CopyOutcome::Unreadable),
        _ if cfg!(windows) => Ok(CopyOutcome::Unreadable),
        kind => Err(io::Error::new(kind, cause.to_string())),
    }
}

#[cfg(unix)]
mod system {
    use std::ffi::{OsStr, OsString};
    use std::fs::File;
    use std::io;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStringExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::{self, Mode, OFlags};

    const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

    pub struct Folder(OwnedFd);

    impl Folder {
        pub fn open(top: &Path, below: &Path) -> io::Result<Self> {
            let flags = READ | OFlags::DIRECTORY;
            let mut folder = fs::open(top, flags, Mode::empty())?;
            for name in below {
                folder = fs::openat(folder, name, flags, Mode::empty())?;
            }
            Ok(Self(folder))
        }

        /// It fails on a symlink.
        pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
            Ok(fs::openat(&self.0, name, READ | OFlags::NONBLOCK | OFlags::NOCTTY, Mode::empty())?.into())
        }

        pub fn read_link(&self, name: &OsStr) -> io::Result<PathBuf> {
            Ok(OsString::from_vec(fs::readlinkat(&self.0, name, Vec::new())?.into_bytes()).into())
        }

        #[cfg(target_vendor = "apple")]
        pub fn clone_to(&self, to: &Path) -> io::Result<()> {
            Ok(fs::fclonefileat(&self.0, fs::CWD, to, fs::CloneFlags::NOFOLLOW)?)
        }

        #[cfg(not(target_vendor = "apple"))]
        pub fn clone_to(&self, _: &Path) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    pub fn link(target: &Path, link: &Path, _original: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }

    #[cfg(target_os = "linux")]
    pub fn clone(source: &File, to: &Path) -> io::Result<File> {
        let clone = File::create(to)?;
        fs::ioctl_ficlone(&clone, source)?;
        Ok(clone)
    }

    #[cfg(target_vendor = "apple")]
    pub fn clone(source: &File, to: &Path) -> io::Result<File> {
        fs::fclonefileat(source, fs::CWD, to, fs::CloneFlags::NOFOLLOW)?;
        File::open(to)
    }

    #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
    pub fn clone(_: &File, _: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(windows)]
mod system {
    use std::ffi::OsStr;
    use std::fs::File;
    use std::io;
    use std::path::{Path, PathBuf};

    pub struct Folder(PathBuf);

    impl Folder {
        pub fn open(top: &Path, below: &Path) -> io::Result<Self> {
            let folder = top.join(below);
            if folder.symlink_metadata()?.is_dir() { Ok(Self(folder)) } else { Err(io::ErrorKind::NotFound.into()) }
        }

        /// It fails on a symlink.
        pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
            let file = self.0.join(name);
            if file.is_symlink() { Err(io::ErrorKind::InvalidInput.into()) } else { File::open(file) }
        }

        pub fn read_link(&self, name: &OsStr) -> io::Result<PathBuf> {
            self.0.join(name).read_link()
        }

        pub fn clone_to(&self, _: &Path) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    pub fn link(target: &Path, link: &Path, original: &Path) -> io::Result<()> {
        if original.is_dir() {
            std::os::windows::fs::symlink_dir(target, link)
        } else {
            std::os::windows::fs::symlink_file(target, link)
        }
    }

    pub fn clone(_: &File, _: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
