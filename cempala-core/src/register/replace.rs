//! Replaces another program's file without losing anything: not its links, its mode, or a change made meanwhile.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::NamedTempFile;

use crate::settings_file;

const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const MOST_LINKS: usize = 40;

/// The file that `path` leads to, which need not exist.
pub(super) fn follow_links(path: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        if !target.is_symlink() {
            return Ok(target);
        }
        target = folder_of(&target).join(target.read_link_utf8()?);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

pub(super) fn folder_of(path: &Utf8Path) -> &Utf8Path {
    path.parent().filter(|folder| !folder.as_str().is_empty()).unwrap_or(".".into())
}

/// Keeps other Cempala processes from editing files in `folder` until dropped, and leaves no file behind.
pub(super) fn lock(folder: &Utf8Path) -> io::Result<File> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match try_lock(folder)? {
            Some(lock) => return Ok(lock),
            None if Instant::now() > deadline => return Err(io::Error::other("another process has it locked")),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

#[cfg(unix)]
fn try_lock(folder: &Utf8Path) -> io::Result<Option<File>> {
    let lock = File::open(folder)?;
    // NFS cannot lock a folder. There, the comparison in `replace` is the only guard.
    Ok((!matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock))).then_some(lock))
}

#[cfg(windows)]
fn try_lock(folder: &Utf8Path) -> io::Result<Option<File>> {
    use std::os::windows::fs::OpenOptionsExt;
    const DELETE_ON_CLOSE: u32 = 0x0400_0000;
    const SHARING_VIOLATION: i32 = 32;
    match crate::files::private_file().share_mode(0).custom_flags(DELETE_ON_CLOSE).open(folder.join(".cempala.lock")) {
        Err(held) if held.raw_os_error() == Some(SHARING_VIOLATION) => Ok(None),
        opened => opened.map(Some),
    }
}

/// Refuses a file that its owner has protected, or that a rename would part from its other names.
pub(super) fn check_replaceable(path: &Utf8Path) -> io::Result<()> {
    let Ok(found) = path.metadata() else { return Ok(()) };
    if found.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(&found) > 1 {
        return Err(io::Error::other("it has other hard links, which would keep the old text"));
    }
    Ok(())
}

/// Puts `new` in the place of `old`, where `None` is no file. False means that the file no longer held `old`, and
/// was left as it is.
pub(super) fn replace(path: &Utf8Path, old: Option<&[u8]>, new: Option<&[u8]>) -> io::Result<bool> {
    let mut draft = tempfile::Builder::new().prefix(".cempala-").tempfile_in(folder_of(path))?;
    draft.write_all(new.unwrap_or_default())?;
    if old.is_some() {
        copy_ownership(path, draft.as_file())?;
    }
    draft.as_file().sync_all()?;
    if settings_file::read_bytes(path)?.as_deref() != old {
        return Ok(false);
    }
    match (old, new) {
        (_, None) => fs::remove_file(path).map(|()| true),
        (Some(old), Some(new)) => swap(draft, path, old, new),
        (None, Some(_)) => match draft.persist_noclobber(path) {
            Err(raced) if raced.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            created => Ok(created.map(|_| true)?),
        },
    }
}

fn copy_ownership(from: &Utf8Path, to: &File) -> io::Result<()> {
    let wanted = from.metadata()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let given = to.metadata()?;
        if (given.uid(), given.gid()) != (wanted.uid(), wanted.gid()) {
            fchown(to, Some(wanted.uid()), Some(wanted.gid()))?;
        }
    }
    to.set_permissions(wanted.permissions())
}

/// Exchanges the two files and then looks at what was displaced, so that even a write that landed after the last
/// comparison survives.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn swap(draft: NamedTempFile, path: &Utf8Path, old: &[u8], new: &[u8]) -> io::Result<bool> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    let exchange = || renameat_with(CWD, draft.path(), CWD, path.as_std_path(), RenameFlags::EXCHANGE);
    if exchange().is_err() {
        // Not every file system can exchange.
        return Ok(draft.persist(path).map(|_| true)?);
    }
    let holds = |bytes: &[u8]| fs::read(draft.path()).is_ok_and(|found| found == bytes);
    if holds(old) {
        return Ok(true);
    }
    if exchange().is_ok() && holds(new) {
        return Ok(false);
    }
    let (_, kept) = draft.keep()?;
    Err(io::Error::other(format!("another program keeps writing it; one of its versions is in {}", kept.display())))
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn swap(draft: NamedTempFile, path: &Utf8Path, _old: &[u8], _new: &[u8]) -> io::Result<bool> {
    crate::files::put_in_place(draft, path).map(|()| true)
}

#[cfg(all(test, any(target_os = "linux", target_os = "macos")))]
#[test]
fn a_write_after_the_last_comparison_is_put_back() {
    let (_guard, options) = super::tests::home();
    let path = options.home.join("file");
    fs::write(&path, "theirs").unwrap();
    let mut draft = NamedTempFile::new_in(&options.home).unwrap();
    draft.write_all(b"ours").unwrap();
    assert!(!swap(draft, &path, b"as last seen", b"ours").unwrap());
    assert_eq!(fs::read_to_string(&path).unwrap(), "theirs");
}
