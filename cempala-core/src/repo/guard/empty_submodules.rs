//! Covers each submodule that is not checked out.
//!
//! `git status` starts git in any repository that it finds in a submodule's folder, and editors run `git status`
//! unasked. So what a worker puts there reaches the user's checkout only when the run is over.

use std::io;

use camino::Utf8Path;

use super::log::GuardLog;
use super::repository::Survey;
use super::{Run, Substitution, tree};
use crate::files::resolve;
use crate::repo::index::Index;

pub(super) fn cover(survey: &Survey, run: &Run) -> io::Result<Vec<Substitution>> {
    let mut covers = Vec::new();
    if !run.has_mounts || run.writable.is_empty() {
        return Ok(covers);
    }
    for repository in &survey.repositories {
        for checkout in &repository.checkouts {
            let index = Index::read(&checkout.git_dir, repository.is_sha256());
            let folders = index.submodules().filter_map(|path| str::from_utf8(path).ok());
            for path in folders.map(|path| checkout.root.join(path)).filter(|path| is_empty_folder(path)) {
                if run.can_write(&path) {
                    let source = run.private.join(format!("submodules/{}", covers.len()));
                    std::fs::create_dir_all(&source)?;
                    covers.push(Substitution { path, source, is_writable: true });
                }
            }
        }
    }
    Ok(covers)
}

/// Moves what the worker wrote into the real folders.
pub(super) fn uncover(covers: &[Substitution], log: &mut GuardLog) {
    for Substitution { path, source, .. } in covers {
        tree::unlock(source.as_ref());
        let mut written: Vec<_> = tree::children(source).into_iter().map(|(child, _)| child).collect();
        if written.is_empty() {
            continue;
        }
        // Its `.git` comes last, to be disarmed right afterwards.
        written.sort_by_key(|child| child.ends_with(".git"));
        let move_in = |child: &std::path::PathBuf| {
            tree::rename(child, path.as_std_path().join(child.file_name().unwrap_or_default()))
        };
        if is_empty_folder(path) && written.iter().try_for_each(move_in).is_ok() {
            continue;
        }
        let place = log.place_for(path);
        let outcome = match log.take_out(source.join(".git")).and_then(|()| tree::rename(source, &place)) {
            Ok(()) => format!("The worker's files are in {place}"),
            Err(cause) => format!("The worker's files could not be kept: {cause}"),
        };
        log.note(format!("The submodule {} was changed by the worker and by you. {outcome}.", log.show(path)));
    }
}

fn is_empty_folder(path: &Utf8Path) -> bool {
    resolve(path) == *path && path.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}
