//! A repository's state: its refs, and each working tree's `HEAD`, index and unfinished merge or rebase.

use std::collections::BTreeMap;
use std::fs;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use super::repository::Repository;
use super::tree;
use crate::files::resolve;
use crate::repo::settings::with_slashes;
use crate::repo::{index, read};

const MAX_PACKED_REFS_BYTES: u64 = 1 << 30;
const STASH_LOG: &str = "logs/refs/stash";
/// What git keeps while a merge, rebase, cherry-pick or revert waits for the user.
pub(super) const OPERATION_FILES: &[&str] = &[
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "MERGE_AUTOSTASH",
    "SQUASH_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

/// Copies the state into a new folder, laid out as a git folder. The user's git may be at work meanwhile.
pub(super) fn capture(repository: &Repository, copy: &Utf8Path) -> io::Result<()> {
    let common_dir = &repository.common_dir;
    fs::create_dir_all(copy.join("refs"))?;
    capture_refs(common_dir, copy)?;
    for name in [STASH_LOG, "shallow"] {
        tree::copy(resolve(&common_dir.join(name)), copy.join(name))?;
    }
    // Every worktree's HEAD, so that git knows which branches are checked out elsewhere.
    for git_dir in git_dirs(common_dir) {
        let to = copy.join(git_dir.strip_prefix(common_dir).map_err(io::Error::other)?);
        fs::create_dir_all(&to)?;
        tree::copy_content(git_dir.join("HEAD"), to.join("HEAD"))?;
        capture_reftable(&git_dir.join("reftable"), &to.join("reftable"))?;
        if git_dir != *common_dir {
            tree::copy_content(git_dir.join("gitdir"), to.join("gitdir"))?;
            fs::write(to.join("commondir"), "../..\n")?;
            // The worker sees no other worktree's folder, so its `git gc` would take them for deleted.
            fs::write(to.join("locked"), "")?;
        }
        if repository.checkouts.iter().any(|checkout| checkout.git_dir == git_dir) {
            capture_work(&git_dir, &to)?;
        }
    }
    Ok(())
}

/// The common folder, and that of each linked worktree.
pub(super) fn git_dirs(common_dir: &Utf8Path) -> Vec<Utf8PathBuf> {
    let linked = tree::children(common_dir.join("worktrees")).into_iter().filter(|(_, kind)| kind.is_dir());
    let linked = linked.filter_map(|(path, _)| Utf8PathBuf::try_from(path).ok());
    std::iter::once(common_dir.to_owned()).chain(linked).collect()
}

fn capture_work(git_dir: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
    for (path, _) in tree::children(git_dir) {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { continue };
        if index::is_index_file(name) {
            tree::copy_content(&path, to.join(name))?;
        } else if OPERATION_FILES.contains(&name) {
            tree::copy(&path, to.join(name))?;
        }
    }
    Ok(())
}

/// Writes the loose and the packed refs as one `packed-refs`, as a file for each of thousands would be slow.
fn capture_refs(common_dir: &Utf8Path, copy: &Utf8Path) -> io::Result<()> {
    // Loose refs first: git packs a ref before it deletes the loose file, so none is missed.
    let mut loose = Vec::new();
    let folder = resolve(&common_dir.join("refs"));
    for (file, _) in tree::descendants(&folder).into_iter().filter(|(_, kind)| kind.is_file()) {
        let Some(below) = file.strip_prefix(&folder).ok().and_then(|below| below.to_str()) else { continue };
        if below.ends_with(".lock") {
            continue;
        }
        let Some(value) = read::text(&file) else { continue };
        let name = format!("refs/{}", with_slashes(below));
        let is_per_worktree =
            ["refs/bisect/", "refs/rewritten/", "refs/worktree/"].iter().any(|it| name.starts_with(it));
        if is_object_id(&value) && !is_per_worktree && !name.contains(char::is_control) {
            loose.push((name, value));
        } else {
            tree::copy(&file, copy.join(name))?;
        }
    }
    let mut refs = packed_refs(common_dir, "");
    refs.extend(loose);
    if refs.is_empty() {
        return Ok(());
    }
    let mut text = String::from("# pack-refs with: sorted \n");
    for (name, id) in refs {
        text.extend([&id, " ", &name, "\n"]);
    }
    fs::write(copy.join("packed-refs"), text)
}

/// The object ids of the packed refs whose names start with `prefix`. A loose ref of the same name overrides each.
pub(in crate::repo) fn packed_refs(common_dir: &Utf8Path, prefix: &str) -> BTreeMap<String, String> {
    let packed = read::bounded(common_dir.join("packed-refs").as_ref(), MAX_PACKED_REFS_BYTES);
    let packed = String::from_utf8_lossy_owned(packed.map(|(bytes, _)| bytes).unwrap_or_default());
    let lines = packed.lines().filter_map(|line| line.split_once(' '));
    let wanted = lines.filter(|(id, name)| name.starts_with(prefix) && is_object_id(id));
    wanted.map(|(id, name)| (name.to_owned(), id.to_owned())).collect()
}

/// Git merges tables as it goes, so one that the list names may be gone a moment later.
fn capture_reftable(from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
    for _attempt in 0..20 {
        let Some(list) = read::bytes(from.join("tables.list")) else { return Ok(()) };
        tree::remove(to)?;
        tree::write(to.join("tables.list"), &list)?;
        let list = String::from_utf8_lossy(&list);
        let tables: Vec<_> = list.lines().filter(|name| Utf8Path::new(name).file_name() == Some(name)).collect();
        for name in &tables {
            tree::copy_content(from.join(name), to.join(name))?;
        }
        if tables.iter().all(|name| tree::exists(to.join(name))) {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("{from}/tables.list names a table that is missing")))
}

/// Whether two copies have the very same files for refs, stashes and each `HEAD`.
pub(super) fn has_same_refs(repository: &Repository, left: &Utf8Path, right: &Utf8Path) -> bool {
    let is_same_in = |left: &Utf8Path, right: &Utf8Path, names: &[&str]| {
        names.iter().all(|name| tree::is_same(left.join(name), right.join(name)))
    };
    is_same_in(left, right, &["refs", "packed-refs", "reftable", STASH_LOG])
        && repository.checkouts.iter().all(|checkout| {
            let [left, right] = [left, right].map(|copy| repository.git_dir_in(copy, checkout));
            is_same_in(&left, &right, &["HEAD", "reftable"])
        })
}

/// Makes a copy into a repository that git can be started on: it has no config but the format, and finds the real
/// objects.
pub(super) fn make_readable(repository: &Repository, copy: &Utf8Path) -> io::Result<()> {
    tree::write(copy.join("config"), &repository.format)?;
    tree::remove(copy.join("commondir"))?;
    tree::remove(copy.join("info"))?;
    for name in ["refs", "objects"] {
        tree::ensure_folder(copy.join(name))?;
    }
    tree::remove(copy.join("objects/info"))?;
    tree::write(copy.join("objects/info/alternates"), alternates_line(&repository.common_dir.join("objects")))?;
    for checkout in &repository.checkouts {
        let git_dir = repository.git_dir_in(copy, checkout);
        if git_dir != copy {
            tree::write(git_dir.join("commondir"), format!("{copy}\n"))?;
        }
        if !git_dir.join("HEAD").is_file() {
            tree::remove(git_dir.join("HEAD"))?;
            tree::copy(repository.git_dir_in(&repository.before(), checkout).join("HEAD"), git_dir.join("HEAD"))?;
        }
    }
    Ok(())
}

/// A line of `objects/info/alternates`.
pub(super) fn alternates_line(objects: &Utf8Path) -> String {
    let path = with_slashes(objects.as_str());
    if path.contains('\n') {
        format!("\"{}\"\n", path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    } else {
        format!("{path}\n")
    }
}

/// The other folders of objects that one borrows from.
pub(super) fn alternates_of(objects: &Utf8Path) -> Vec<Utf8PathBuf> {
    let text = read::text(objects.join("info/alternates")).unwrap_or_default();
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| resolve(&objects.join(line.trim_matches('"')))).collect()
}

pub(in crate::repo) fn is_object_id(text: &str) -> bool {
    [40, 64].contains(&text.len()) && is_hex(text)
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub(super) fn has_same_operation(left: &Utf8Path, right: &Utf8Path) -> bool {
    OPERATION_FILES.iter().all(|name| tree::is_same(left.join(name), right.join(name)))
}
