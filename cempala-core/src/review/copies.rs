//! The throwaway copies that reviewers and their commands work in.

use std::fs::{self, File};
use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};

use super::{Change, Side};
use crate::error::IoContext;
use crate::repo::{ScratchCopy, Start};
use crate::{Options, Result, agents, files, text};

/// In the run's folder, so that whoever finds the run lost can remove the copies.
const LIST: &str = "copies.json";
/// The whole patch, in the top folder of a reviewer's copy.
pub(super) const PATCH_NAME: &str = ".cempala-review.patch";

/// Those of one task. Dropping it removes them.
pub(crate) struct Copies<'a> {
    list: Utf8PathBuf,
    made: Vec<Utf8PathBuf>,
    options: &'a Options,
}

impl<'a> Copies<'a> {
    /// With those that the run has made so far: none, unless it was lost.
    pub fn of(run_folder: &Utf8Path, options: &'a Options) -> Self {
        let list = run_folder.join(LIST);
        Self { made: files::read_json(&list).ok().flatten().unwrap_or_default(), list, options }
    }

    /// Where the copy is that `user` has in this task.
    pub fn path(task_id: &str, user: &str, options: &Options) -> Utf8PathBuf {
        options.worktrees_folder().join(format!("review-{}-{user}", text::head(task_id, 8)))
    }

    /// Takes the place of an earlier copy at that path. Gives what the user should know of it.
    pub fn make(&mut self, root: &Utf8Path, change: &Change, side: Side) -> Result<Vec<String>> {
        let options = self.options;
        let _span = tracing::info_span!("copy").entered();
        if !self.made.iter().any(|made| made == root) {
            self.made.push(root.to_owned());
            files::write_atomically(&self.list, text::json(&self.made).as_bytes()).at("write", &self.list)?;
        }
        ScratchCopy::remove_at(root, options)?;
        let start = Start { commit: change.commit(side), more_objects: Some(&change.states.objects()) };
        Ok(ScratchCopy::create(&change.states.checkout.root, root, start, &agents::project_folders(), options)?.notes)
    }

    /// Moves the copies into a folder that is to be removed, which takes no time. Any that cannot be moved is removed now.
    pub fn discard_into(self, folder: &Utf8Path) {
        for (number, root) in self.made.iter().enumerate() {
            let _removed_where_it_is = fs::rename(root, folder.join(format!("copy-{number}")));
        }
    }

    pub fn add_patch(root: &Utf8Path, change: &Change) -> Result<()> {
        let file = root.join(PATCH_NAME);
        // The change could have put a link to anywhere there.
        let _seldom_there = fs::remove_file(&file);
        let add = || {
            io::copy(&mut File::open(&change.patch)?, &mut File::create_new(&file)?)?;
            let mut ignored = File::options().create(true).append(true).open(root.join(".git/info/exclude"))?;
            writeln!(ignored, "\n/{PATCH_NAME}")
        };
        add().at("write", &file)
    }
}

impl Drop for Copies<'_> {
    fn drop(&mut self) {
        for root in &self.made {
            if let Err(cause) = ScratchCopy::remove_at(root, self.options) {
                tracing::warn!("a review's copy is left: {cause}");
            }
        }
        let _never_written = fs::remove_file(&self.list);
    }
}
