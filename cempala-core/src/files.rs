//! Files and folders that only the user can read, whatever the umask.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};

/// How long a reader may keep a file from being replaced.
const READER_PATIENCE: Duration = Duration::from_secs(2);

/// Creates a folder and its missing parents.
pub(crate) fn create_private_dir(path: &Utf8Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options that open a file for writing, and create it if need be.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}

/// Takes group and world access away from something that an older program made.
pub(crate) fn make_private(path: &Utf8Path) -> io::Result<()> {
    let permissions = path.metadata()?.permissions();
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        if permissions.mode() & 0o077 != 0 {
            std::fs::set_permissions(path, PermissionsExt::from_mode(permissions.mode() & 0o700))?;
        }
    }
    #[cfg(not(unix))]
    let _inherited_from_the_profile = permissions;
    Ok(())
}

/// Replaces a file so that readers see all of it or none.
pub(crate) fn write_atomically(path: &Utf8Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(bytes)?;
    put_in_place(draft, path)
}

/// Renames `draft` to `path`. Windows refuses that while someone reads the old file, so there it is tried for a while.
pub(crate) fn put_in_place(mut draft: tempfile::NamedTempFile, path: &Utf8Path) -> io::Result<()> {
    let began = Instant::now();
    while let Err(refusal) = draft.persist(path) {
        let may_pass = cfg!(windows) && refusal.error.kind() == io::ErrorKind::PermissionDenied;
        if !may_pass || began.elapsed() > READER_PATIENCE {
            return Err(refusal.error);
        }
        draft = refusal.file;
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Reads a text file as editors save it: UTF-8, or whatever its byte order mark says.
pub(crate) fn read_text(path: &Utf8Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}

/// Reads one of Cempala's own files. `None` if it is not there.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Utf8Path) -> io::Result<Option<T>> {
    match std::fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => Ok(Some(serde_json::from_slice(&read?)?)),
    }
}

/// The path with symlinks resolved as far as it exists, and the rest appended.
pub(crate) fn resolve(path: &Utf8Path) -> Utf8PathBuf {
    if let Some(real) = dunce::canonicalize(path).ok().and_then(|real| Utf8PathBuf::from_path_buf(real).ok()) {
        return real;
    }
    let mut resolved = Utf8PathBuf::new();
    for part in path.components() {
        if part == camino::Utf8Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
        if resolved.is_symlink()
            && let Ok(Ok(real)) = dunce::canonicalize(&resolved).map(Utf8PathBuf::from_path_buf)
        {
            resolved = real;
        }
    }
    resolved
}

/// Whether `inner` is `outer` or lies below it, by whole components. macOS and Windows ignore letter case.
pub(crate) fn contains(outer: &Utf8Path, inner: &Utf8Path) -> bool {
    if cfg!(any(target_os = "macos", windows)) {
        Utf8Path::new(&inner.as_str().to_lowercase()).starts_with(outer.as_str().to_lowercase())
    } else {
        // Looking for the last name first is far cheaper than comparing components, and rules out most.
        outer.file_name().is_none_or(|name| inner.as_str().contains(name)) && inner.starts_with(outer)
    }
}

/// Creates a file and locks it for as long as the result is kept: a turn, or the sign that this process is alive.
pub(crate) fn hold_lock(path: &Utf8Path) -> io::Result<File> {
    let file = private_file().open(path)?;
    file.lock()?;
    Ok(file)
}

/// Whether a live process holds the lock of [`hold_lock`]. In doubt, as when out of descriptors, it does.
pub(crate) fn is_held(path: &Utf8Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
    }
}

/// Whether a folder is meant for all users, as its sticky bit says.
pub(crate) fn is_shared(folder: &Utf8Path) -> bool {
    #[cfg(unix)]
    return folder.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o1000 != 0);
    #[cfg(not(unix))]
    return folder.parent().is_none();
}

/// Removes a folder and all in it, also where a worker took its owner's rights to a folder away.
pub(crate) fn remove_tree(folder: &Utf8Path) -> io::Result<()> {
    match std::fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            let mut folders = vec![folder.as_std_path().to_owned()];
            while let Some(inner) = folders.pop() {
                make_folder_writable(&inner);
                let entries = inner.read_dir().into_iter().flatten().flatten();
                folders.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
            }
            std::fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}

/// Gives a folder's owner all rights to it, if this user can.
pub(crate) fn make_folder_writable(folder: impl AsRef<std::path::Path>) {
    #[cfg(unix)]
    if let Ok(found) = folder.as_ref().symlink_metadata() {
        use std::os::unix::fs::PermissionsExt;
        let mode = found.permissions().mode();
        if found.is_dir() && mode & 0o700 != 0o700 {
            let _seen_by_the_next_step = std::fs::set_permissions(folder, PermissionsExt::from_mode(mode | 0o700));
        }
    }
    #[cfg(not(unix))]
    let _has_no_such_rights = folder;
}

/// Makes a symlink. On Windows, where that takes a privilege, it makes a junction or a hard link.
pub(crate) fn link(target: &Utf8Path, link: &Utf8Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    return if target.is_dir() { junction::create(target, link) } else { std::fs::hard_link(target, link) };
}

/// A new name for a folder in the temporary one, outside `apart_from`, and short enough to hold a socket.
pub(crate) fn short_temporary_name(temporary: Option<&str>, apart_from: &Utf8Path) -> Utf8PathBuf {
    /// A socket's whole path is limited to about 100 bytes.
    const LONGEST: usize = 40;
    let is_usable = |folder: &Utf8PathBuf| {
        folder.is_absolute() && folder.as_str().len() <= LONGEST && folder.is_dir() && !folder.starts_with(apart_from)
    };
    let usual = temporary.map(|folder| resolve(folder.into())).filter(is_usable);
    usual.unwrap_or_else(|| resolve("/tmp".into())).join(crate::text::unique_name())
}

/// Gives `visit` the place and target of each symlink on the way to `path`, and says where they lead. `None` if nothing
/// is there.
pub(crate) fn follow_links(path: &Utf8Path, mut visit: impl FnMut(&Utf8Path, Utf8PathBuf)) -> Option<Utf8PathBuf> {
    /// As many as Linux follows in one path.
    const MOST_LINKS: usize = 40;

    if !path.exists() {
        return None;
    }
    let mut rest = path.to_owned();
    for _ in 0..MOST_LINKS {
        let first_link = rest.ancestors().filter(|ancestor| ancestor.is_symlink()).last();
        let Some(link) = first_link else { return Some(resolve(&rest)) };
        let folder = resolve(link.parent()?);
        let target = link.read_link_utf8().ok()?;
        let place = folder.join(link.file_name()?);
        rest = folder.join(&target).join(rest.strip_prefix(link).ok()?).components().collect();
        visit(&place, target);
    }
    None
}
