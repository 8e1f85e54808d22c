//! Keeps hooks and config as they were: a mount covers each with a copy where it can, and the rest is put back.

use std::fs;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::hooks::{Rule, Sensitive};
use super::log::{GuardLog, some_of};
use super::tree::{self, Identity};
use super::{Run, Substitution, keys, overlap};
use crate::Options;
use crate::repo::config::{self, Setting};
use crate::repo::settings;

/// A file, symlink or folder, or the place for one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Watched {
    pub path: Utf8PathBuf,
    rule: Rule,
    owner: Utf8PathBuf,
    /// A copy from before the run. It is missing if the path was.
    before: Utf8PathBuf,
    cover: Option<Cover>,
}

/// A copy that the worker sees in place of the real thing. It is writable, as `npm install` rewrites husky's hooks.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Cover {
    source: Utf8PathBuf,
    /// The mount falls away if the user replaces what it covers, as editors do.
    covered: Option<Identity>,
}

pub(super) fn prepare(found: Vec<(Utf8PathBuf, Sensitive)>, run: &Run) -> io::Result<Vec<Watched>> {
    let mut all = Vec::new();
    for (number, (path, Sensitive { rule, owner, can_be_covered })) in found.into_iter().enumerate() {
        let before = run.private.join(format!("watched/{number}"));
        tree::copy(&path, &before)?;
        let is_file_or_folder = tree::kind(&before).is_some_and(|kind| !kind.is_symlink());
        let mut cover = None;
        if run.has_mounts && can_be_covered && is_file_or_folder && rule != Rule::Tracked {
            let source = before.with_extension("cover");
            tree::copy(&before, &source)?;
            cover = Some(Cover { source, covered: Identity::of(&path) });
        }
        all.push(Watched { path, rule, owner, before, cover });
    }
    Ok(all)
}

pub(super) fn repair(all: &[Watched], run: &Run, options: &Options, log: &mut GuardLog) {
    let mut edited = Vec::new();
    let mut undone = Vec::new();
    for watched in all {
        let shown = log.show(&watched.path);
        match watched.finish(run, options, log) {
            Ok(WatchedState::Untouched) => {}
            Ok(WatchedState::Edited) => {
                log.list(&watched.path);
                edited.push(shown);
            }
            Ok(WatchedState::Undone) => undone.push(shown),
            Err(cause) => log.note(format!(
                "{shown} decides what git runs, was changed, and could not be put back: {cause}. Check it before you \
                 run git."
            )),
        }
    }
    if !edited.is_empty() {
        log.note(format!(
            "A hook or script that git runs outside the sandbox was edited: {}. Read it before your next git command.",
            some_of(&edited)
        ));
    }
    if !undone.is_empty() {
        log.note(format!(
            "A run may not change git's hooks or config, so changes to {} were undone. They are kept in {}.",
            some_of(&undone),
            log.kept
        ));
    }
}

enum WatchedState {
    Untouched,
    Edited,
    Undone,
}

impl Watched {
    pub(super) fn substitution(&self) -> Option<Substitution> {
        let cover = self.cover.as_ref()?;
        Some(Substitution { path: self.path.clone(), source: cover.source.clone(), is_writable: true })
    }

    fn finish(&self, run: &Run, options: &Options, log: &GuardLog) -> io::Result<WatchedState> {
        if let Some(Cover { source, covered }) = &self.cover
            && Identity::of(&self.path) == *covered
        {
            if tree::is_same(source, &self.before) {
                return Ok(WatchedState::Untouched);
            }
            tree::copy(source, log.place_for(&self.path))?;
            return Ok(WatchedState::Undone);
        }
        let before = overlap::true_original(&self.path, &self.before, run, options).unwrap_or(self.before.clone());
        // A checkout that another run's worker made is disarmed again, and not put back as it was.
        if tree::is_same(&self.path, &before) || overlap::was_disarmed(self.owner.as_ref(), run, options) {
            return Ok(WatchedState::Untouched);
        }
        if self.rule == Rule::Tracked {
            return Ok(WatchedState::Edited);
        }
        if !tree::exists(&self.path) && self.went_with_its_folder() {
            return Ok(WatchedState::Untouched);
        }
        let mut repaired_config = None;
        if self.rule == Rule::Config
            && tree::kind(&self.path).is_some_and(|kind| kind.is_file())
            && let Some(now) = settings::in_valid_file(&self.path)
        {
            let earlier = settings::in_file(&before);
            let repaired = without_harm(&earlier, &now);
            if repaired == now {
                return Ok(WatchedState::Untouched);
            }
            // Where no harmless change is to be kept, the file comes back byte for byte.
            if repaired != earlier {
                repaired_config = Some(config::to_text(&repaired));
            }
        }
        self.put_back(&before, repaired_config, run, options, log)?;
        Ok(WatchedState::Undone)
    }

    /// Removing a whole checkout or git folder is not tampering with it.
    fn went_with_its_folder(&self) -> bool {
        let git_folder = self.path.ancestors().skip(1).find(|folder| folder.ends_with(".git"));
        tree::children(&self.owner).is_empty() || git_folder.is_some_and(|folder| !tree::is_folder(folder))
    }

    fn put_back(
        &self,
        before: &Utf8Path,
        repaired_config: Option<String>,
        run: &Run,
        options: &Options,
        log: &GuardLog,
    ) -> io::Result<()> {
        // Nothing is written through a folder that has become a symlink or a file.
        let mut above: Vec<_> = self.path.ancestors().skip(1).collect();
        above.reverse();
        if let Some(obstacle) = above.iter().find(|folder| tree::kind(folder).is_some_and(|kind| !kind.is_dir())) {
            log.take_out(obstacle)?;
        }
        overlap::record_repair(&self.path, before, options)?;
        log.take_out(&self.path)?;
        let draft = run.private.join("draft");
        tree::remove(&draft)?;
        tree::copy(before, &draft)?;
        if let Some(text) = repaired_config {
            fs::write(&draft, text)?;
        }
        if tree::exists(&draft) { tree::rename(&draft, &self.path) } else { Ok(()) }
    }
}

/// The settings of `now`, but with those that are not harmless as they were `earlier`.
fn without_harm(earlier: &[Setting], now: &[Setting]) -> Vec<Setting> {
    // Another address for a remote that the user has would send their next push elsewhere.
    let is_address_of_known_remote = |setting: &Setting| {
        let is_address = |it: &Setting| it.section == "remote" && it.name == "url";
        is_address(setting) && earlier.iter().any(|it| is_address(it) && it.subsection == setting.subsection)
    };
    // The stored objects cannot be read in another format.
    let is_format = |it: &Setting| it.is("extensions", "objectformat") || it.is("extensions", "refstorage");
    let may_change = |it: &Setting| keys::is_harmless(it) && !is_address_of_known_remote(it) && !is_format(it);
    if earlier.iter().filter(|it| !may_change(it)).eq(now.iter().filter(|it| !may_change(it))) {
        return now.to_vec();
    }
    let mut repaired: Vec<_> = earlier.iter().filter(|it| !may_change(it) || now.contains(it)).cloned().collect();
    repaired.extend(now.iter().filter(|it| may_change(it) && !earlier.contains(it)).cloned());
    repaired
}
