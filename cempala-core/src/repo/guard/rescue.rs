//! Without mounts, the worker writes the real git folder. This puts back the refs and stashes that it deleted.
//!
//! The user's own git cannot be told from the worker's here, so notes say what happened and not who did it.

use std::collections::BTreeSet;
use std::fs;
use std::io;

use super::log::{GuardLog, some_of};
use super::objects::Import;
use super::refs::{Head, Refs, Writer, describe, short};
use super::repository::{Repository, is_git_folder};
use super::watched::Watched;
use super::{Run, disarm, state, tree};
use crate::error::IoContext;
use crate::repo::git::Git;
use crate::repo::read;
use crate::repo::stamp::Stamp;
use crate::{Options, Result};

/// Copies the refs, and holds on to the objects with hard links, so that no `git gc --prune=now` can destroy them.
pub(super) fn prepare(repository: &Repository) -> io::Result<()> {
    let before = repository.before();
    state::capture(repository, &before)?;
    for (folder, _) in tree::children(repository.common_dir.join("objects")) {
        let Some(name) = folder.file_name().filter(|name| name.len() == 2 || *name == "pack") else { continue };
        let links = before.as_std_path().join("objects").join(name);
        fs::create_dir_all(&links)?;
        for (file, _) in tree::children(&folder).into_iter().filter(|(_, kind)| kind.is_file()) {
            let linked = fs::hard_link(&file, links.join(file.file_name().unwrap_or_default()));
            // Copying all of a history for each run would be too slow. The refs alone still help.
            if linked.is_err_and(|cause| cause.kind() == io::ErrorKind::CrossesDevices) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Takes out what would make git run a command, or write elsewhere, and is not a hook or a setting.
pub(super) fn take_out_traps(repository: &Repository, run: &Run, watched: &[Watched], log: &mut GuardLog) {
    if !repository.is_in_place() {
        return;
    }
    let is_new = |path: &std::path::Path| {
        path.symlink_metadata().is_ok_and(|metadata| Stamp::of(&metadata).settles_at() >= run.began)
    };
    let mut traps = Vec::new();
    for (path, kind) in tree::descendants(&repository.common_dir) {
        // A socket is that of git's own file system monitor.
        let is_special = !kind.is_dir() && !kind.is_file() && path.extension().is_none_or(|ending| ending != "ipc");
        if is_special && is_new(&path) && !watched.iter().any(|watched| path.starts_with(&watched.path)) {
            traps.push(path);
        }
    }
    for git_dir in state::git_dirs(&repository.common_dir) {
        let below = git_dir.strip_prefix(&repository.common_dir).unwrap_or(&git_dir);
        let before = repository.before().join(below);
        for name in ["rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/todo", "sequencer/opts"] {
            let file = git_dir.join(name);
            let earlier = read::text(before.join(name)).unwrap_or_default();
            let is_planted = |line: &str| runs_a_program(name, line) && !earlier.lines().any(|known| known == line);
            if is_new(file.as_ref()) && read::text(&file).is_none_or(|text| text.lines().any(is_planted)) {
                traps.push(file.into());
            }
        }
        if is_new(git_dir.join("index").as_ref()) && disarm::has_unsafe_index(git_dir.as_ref()) {
            traps.push(git_dir.join("index").into());
        }
    }
    if traps.is_empty() {
        return;
    }
    let shown: Vec<_> = traps.iter().map(|trap| log.show(trap)).collect();
    let outcome = match traps.iter().try_for_each(|trap| log.take_out(trap)) {
        Ok(()) => format!("That was moved to {}", log.kept),
        Err(cause) => format!("That could not be taken out: {cause}"),
    };
    log.note(format!("Git would have run a program or written elsewhere through {}. {outcome}.", some_of(&shown)));
}

/// Whether a line of one of the files of an unfinished rebase or cherry-pick names a command or a merge program.
fn runs_a_program(file: &str, line: &str) -> bool {
    let is_built_in =
        |strategy: &str| ["ort", "recursive", "resolve", "octopus", "ours", "subtree"].contains(&strategy);
    match file {
        "rebase-merge/strategy" => !is_built_in(line.trim()),
        "sequencer/opts" => line.to_ascii_lowercase().contains("strategy"),
        _ => matches!(line.split_whitespace().next(), Some("exec" | "x")),
    }
}

pub(super) fn finish(repository: &Repository, run: &Run, options: &Options, log: &mut GuardLog) {
    let outcome = if repository.is_in_place() && is_git_folder(&repository.common_dir) {
        put_back_refs(repository, run, options, log)
    } else {
        keep_history(repository, log)
    };
    if let Err(cause) = outcome {
        log.note_on(repository.name(), &format!("Git's branches and stashes could not be checked: {cause}."));
    }
}

/// The git folder was removed or broken, perhaps on purpose. What it held is kept as a bare repository.
fn keep_history(repository: &Repository, log: &mut GuardLog) -> Result<()> {
    let before = repository.before();
    let place = log.place_for(&repository.common_dir);
    if tree::exists(&before) {
        tree::write(before.join("config"), &repository.format).at("write in", &before)?;
        tree::ensure_folder(before.join("objects"))
            .and_then(|()| tree::rename(&before, &place))
            .at("create", &place)?;
        let shown = log.show(&repository.common_dir);
        log.note(format!("{shown} was moved, removed or broken. Its branches can be fetched from {place}."));
    }
    Ok(())
}

fn put_back_refs(repository: &Repository, run: &Run, options: &Options, log: &mut GuardLog) -> Result<()> {
    let (before, after) = (repository.before(), repository.private.join("after"));
    tree::remove(&after).and_then(|()| state::capture(repository, &after)).at("read", &repository.common_dir)?;
    if state::has_same_refs(repository, &before, &after) {
        return Ok(());
    }
    state::make_readable(repository, &before).at("write in", &before)?;
    let mut opened = Vec::new();
    for checkout in repository.checkouts.iter().filter(|checkout| tree::is_folder(&checkout.git_dir)) {
        let real = Git::on_real(checkout, options)?;
        let copy = real.on_copy(&repository.git_dir_in(&before, checkout));
        let (old, new) = (Head::read(&copy)?, Head::read(&real)?);
        if old != new {
            log.note_on(&checkout.root, &format!("HEAD moved from {} to {}.", old.describe(), new.describe()));
        }
        opened.push((real, copy));
    }
    let Some((real, copy)) = opened.first() else { return Ok(()) };
    let old = Refs::read(copy)?;
    let new = Refs::read(real)?;

    let changed: Vec<_> = old.work().filter(|(name, id)| new.get(name) != Some(id)).collect();
    let dropped: Vec<_> = old.stashes.iter().filter(|stash| !new.has_stash(stash)).collect();
    let mut wanted: BTreeSet<_> = changed.iter().map(|(_, id)| id.to_string()).collect();
    wanted.extend(dropped.iter().map(|stash| stash.id.clone()));
    let lost = Import { from: copy, to: real, present: new.tips(), scratch: &repository.private }.bring(&wanted);

    let writer = Writer { git: real, task_id: &run.task_id };
    let mut events = Vec::new();
    for (name, old_tip) in changed {
        if lost.contains(old_tip) {
            events.push(format!("{} lost its tip {}, which could not be put back", describe(name), short(old_tip)));
        } else {
            events.push(keep_old_tip(name, old_tip, new.get(name), &writer)?);
        }
    }
    for stash in dropped {
        let is_back = !lost.contains(&stash.id) && writer.push_stash(stash).is_ok();
        let outcome = if is_back { "has been" } else { "could not be" };
        events.push(format!("the stash \"{}\" was dropped and {outcome} put back", stash.message));
    }
    events.extend(undo_replacements(&old, &new, &writer)?);
    events.extend(additions(&old, &new));
    if !events.is_empty() {
        log.note_on(repository.name(), &format!("During the run, {}.", some_of(&events)));
    }
    Ok(())
}

/// Sees to it that some ref still leads to the old tip of one that was deleted or moved. Returns what happened.
fn keep_old_tip(name: &str, old_tip: &str, new_tip: Option<&str>, writer: &Writer) -> Result<String> {
    let described = describe(name);
    let Some(new_tip) = new_tip else {
        if writer.swap(name, None, old_tip).is_ok() {
            return Ok(format!("{described} was deleted and has been put back"));
        }
        return Ok(format!("{described} was deleted (its old tip is at {})", writer.keep("old", name, old_tip)?));
    };
    if writer.is_rewrite(name, old_tip, new_tip) {
        return Ok(format!("{described} was rewritten (its old tip is at {})", writer.keep("old", name, old_tip)?));
    }
    Ok(format!("{described} moved from {} to {}", short(old_tip), short(new_tip)))
}

/// A ref in `refs/replace` makes git show one object in place of another. Returns what happened.
fn undo_replacements(old: &Refs, new: &Refs, writer: &Writer) -> Result<Vec<String>> {
    let mut events = Vec::new();
    for (name, id) in &new.ids {
        if !name.starts_with("refs/replace/") || old.get(name) == Some(id) {
            continue;
        }
        match old.get(name) {
            Some(earlier) => writer.swap(name, Some(id), earlier)?,
            None => writer.delete(name, id)?,
        }
        events.push(format!("{name} was set to {} and has been undone", short(id)));
    }
    Ok(events)
}

/// Tells of the refs and stashes that are new.
fn additions(old: &Refs, new: &Refs) -> Vec<String> {
    let mut events = Vec::new();
    for (name, id) in new.work().filter(|(name, _)| old.get(name).is_none()) {
        events.push(format!("{} was made at {}", describe(name), short(id)));
    }
    for stash in new.stashes.iter().filter(|stash| !old.has_stash(stash)) {
        events.push(format!("the stash \"{}\" was made", stash.message));
    }
    events
}
