//! Carries a worker's commits, branches, tags, stashes and staged files from its stand-in to the real repository.
//!
//! Each change is what differs between the stand-in and the copy from before the run, and is made only where the user
//! has changed nothing meanwhile. One that is already there is skipped, so a second try completes the first.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::log::{GuardLog, some_of};
use super::objects::{self, Import};
use super::refs::{Refs, Stash, Writer, describe, short};
use super::repository::Repository;
use super::work::{Sides, Work};
use super::{Run, staged, state, tree};
use crate::error::IoContext;
use crate::files::resolve;
use crate::repo::{read, settings};
use crate::{Error, Options, Result};

pub(super) fn finish(repository: &Repository, run: &Run, options: &Options, log: &mut GuardLog) {
    let stand_in = repository.stand_in();
    if !tree::exists(&stand_in) {
        return;
    }
    if !tree::exists(stand_in.join("HEAD")) && !tree::exists(stand_in.join("refs")) {
        let shown = log.show(&repository.common_dir);
        log.note(format!("The worker tried to delete {shown}. It is still there, with its history."));
        return;
    }
    if has_changed_config_or_hooks(repository) {
        log.note_on(repository.name(), "The worker changed git's config or hooks. That was not kept.");
    }
    if !has_changed_state(repository) {
        return;
    }
    if let Err(cause) = bring_back(repository, run, options, log) {
        let place = log.place_for(&repository.common_dir);
        let mut note = format!("Not all of the worker's work in git could be brought back: {cause}.");
        if keep_as_repository(repository, &place).is_ok() {
            note += &format!(" Its commits can be fetched from {place}.");
        }
        log.note_on(repository.name(), &note);
    }
}

/// Moves the stand-in to `place`, as a repository that runs nothing.
fn keep_as_repository(repository: &Repository, place: &Utf8Path) -> std::io::Result<()> {
    let stand_in = repository.stand_in();
    tree::remove(stand_in.join("hooks"))?;
    state::make_readable(repository, &stand_in)?;
    tree::rename(&stand_in, place)
}

/// What Git LFS installs whenever it runs does not count.
fn has_changed_config_or_hooks(repository: &Repository) -> bool {
    let (before, stand_in) = (repository.before(), repository.stand_in());
    // An earlier try has replaced the config, and has told already.
    if read::bytes(before.join("config")).is_some_and(|config| config == repository.format.as_bytes()) {
        return false;
    }
    let settings_in = |folder: &Utf8Path| {
        let mut settings = settings::in_file(&folder.join("config"));
        settings.retain(|setting| setting.section != "lfs");
        settings
    };
    let is_changed_hook = |hook: &std::path::Path| {
        let original = before.as_std_path().join("hooks").join(hook.file_name().unwrap_or_default());
        let is_of_lfs = !hook.is_symlink() && read::text(hook).is_some_and(|text| text.contains("git lfs "));
        if tree::exists(&original) { !tree::is_same(hook, &original) } else { !is_of_lfs }
    };
    settings_in(&before) != settings_in(&stand_in)
        || tree::children(stand_in.join("hooks")).iter().any(|(hook, _)| is_changed_hook(hook))
}

fn has_changed_state(repository: &Repository) -> bool {
    let (before, stand_in) = (repository.before(), repository.stand_in());
    !state::has_same_refs(repository, &before, &stand_in)
        || repository.checkouts.iter().any(|checkout| {
            let [before, after] = [&before, &stand_in].map(|copy| repository.git_dir_in(copy, checkout));
            !staged::is_unchanged(&before, &after, repository.is_sha256())
                || !state::has_same_operation(&before, &after)
        })
}

fn bring_back(repository: &Repository, run: &Run, options: &Options, log: &mut GuardLog) -> Result<()> {
    if !repository.is_in_place() {
        return Err(Error::invalid_state(format!("{} was moved or removed", repository.common_dir)));
    }
    let (before, stand_in) = (repository.before(), repository.stand_in());
    state::make_readable(repository, &before).at("write in", &before)?;
    state::make_readable(repository, &stand_in).at("write in", &stand_in)?;
    objects::remove_all_but_objects(&stand_in).at("write in", &stand_in)?;
    objects::bring_large_files(repository).at("copy Git LFS files to", &repository.common_dir)?;

    let works = repository.checkouts.iter().map(|checkout| Work::read(repository, checkout, options));
    let works = works.collect::<Result<Vec<_>>>()?;
    let Some(Work { git, .. }) = works.first() else { return Ok(()) };
    let refs = git.read(Refs::read)?;

    let mut wanted = BTreeSet::new();
    wanted.extend(moved_refs(&refs).map(|(_, id)| id.to_owned()));
    wanted.extend(new_stashes(&refs).map(|stash| stash.id.clone()));
    wanted.extend(works.iter().flat_map(Work::objects));
    let import = Import { from: &git.worker, to: &git.user, present: refs.user.tips(), scratch: &repository.private };
    let damaged = import.bring(&wanted);

    let writer = Writer { git: &git.user, task_id: &run.task_id };
    let mut events = Vec::new();
    // One ref that cannot be moved must not keep the rest of the work from coming back.
    let mut failure = None;
    for (name, id) in moved_refs(&refs).filter(|(_, id)| !damaged.contains(*id)) {
        match move_ref(name, id, &refs, repository, &writer) {
            Ok(event) => events.push(event),
            Err(cause) => failure = Some(cause),
        }
    }
    for stash in new_stashes(&refs).filter(|stash| !damaged.contains(&stash.id)) {
        if !refs.user.has_stash(stash) {
            writer.push_stash(stash)?;
        }
        events.push(format!("made the stash \"{}\"", stash.message));
    }
    if !events.is_empty() {
        log.note_on(repository.name(), &format!("The worker {}.", events_in_a_sentence(&events)));
    }
    tell_what_stays(&refs, repository, log);

    for work in works {
        work.finish(repository, &refs, &damaged, run, log)?;
    }
    if !damaged.is_empty() {
        let ids: Vec<_> = damaged.iter().map(|id| short(id).to_owned()).collect();
        return Err(Error::invalid_state(format!("git finds damaged or missing objects in {}", some_of(&ids))));
    }
    failure.map_or(Ok(()), Err)
}

/// The name and the new id of each branch, tag and note that the worker made or moved.
fn moved_refs(refs: &Sides<Refs>) -> impl Iterator<Item = (&str, &str)> {
    refs.worker.work().filter(|(name, id)| refs.before.get(name) != Some(id))
}

fn new_stashes(refs: &Sides<Refs>) -> impl Iterator<Item = &Stash> {
    refs.worker.stashes.iter().filter(|stash| !refs.before.has_stash(stash))
}

/// Those that name a ref of Cempala's come first, so that a long list does not hide them.
fn events_in_a_sentence(events: &[String]) -> String {
    let mut events = events.to_vec();
    events.sort_by_key(|event| !event.contains("refs/cempala/"));
    some_of(&events)
}

/// Returns what happened, to follow "The worker".
fn move_ref(name: &str, id: &str, refs: &Sides<Refs>, repository: &Repository, writer: &Writer) -> Result<String> {
    let old = refs.before.get(name);
    let current = refs.user.get(name);
    let described = describe(name);
    let set_aside = |reason: &str| {
        let kept = writer.keep("worker", name, id)?;
        Ok(format!("set {described} to {} ({reason}, so the worker's version is at {kept})", short(id)))
    };
    if current != old && current != Some(id) {
        return set_aside("you changed it meanwhile");
    }
    // That working tree's files and index would no longer match its branch.
    let is_in_reach =
        |folder: &Utf8Path| repository.checkouts.iter().any(|it| it.root == folder || it.git_dir == folder);
    if refs.user.checked_out.get(name).is_some_and(|folder| !is_in_reach(&resolve(folder))) {
        return set_aside("it is checked out elsewhere");
    }
    let event = match old {
        None => format!("made {described} at {}", short(id)),
        Some(old) if writer.is_rewrite(name, old, id) => {
            format!("rewrote {described} to {} (its old tip is at {})", short(id), writer.keep("old", name, old)?)
        }
        Some(old) => format!("moved {described} from {} to {}", short(old), short(id)),
    };
    if current != Some(id) && writer.swap(name, old, id).is_err() {
        return set_aside("git would not do that here");
    }
    Ok(event)
}

fn tell_what_stays(refs: &Sides<Refs>, repository: &Repository, log: &mut GuardLog) {
    let Sides { before, worker, user } = refs;
    let deleted = before.work().filter(|(name, _)| worker.get(name).is_none() && user.get(name).is_some());
    let dropped = before.stashes.iter().filter(|stash| !worker.has_stash(stash) && user.has_stash(stash));
    let mut staying: Vec<_> = deleted.map(|(name, _)| describe(name)).collect();
    staying.extend(dropped.map(|stash| format!("the stash \"{}\"", stash.message)));
    if !staying.is_empty() {
        let note = format!("The worker deleted {} in its own copy of git. You still have yours.", some_of(&staying));
        log.note_on(repository.name(), &note);
    }
}
