//! The further mounts that git needs in one of Cempala's worktrees.

use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use super::repository::is_git_folder;
use super::stand_in::BORROWED_OBJECTS;
use super::{GitGuard, Substitution, keys, search, state, tree};
use crate::Options;
use crate::repo::{Sharing, config, settings};

/// Stands for the checkout's top folder in the paths of git folders, once that path shows the worktree.
const MOVED_CHECKOUT: &str = "/.checkout";

impl GitGuard {
    /// Shows each git folder that lies in `checkout` at a second place too, and leads all that names it there.
    pub(crate) fn mounts_away_from(&self, checkout: &Utf8Path) -> io::Result<Vec<Substitution>> {
        let moved = |path: &Utf8Path| Some(Utf8Path::new(MOVED_CHECKOUT).join(path.strip_prefix(checkout).ok()?));
        let shown = |path: &Utf8Path| moved(path).unwrap_or_else(|| path.to_owned());
        let mut mounts = Vec::new();
        for mount in &self.mounts {
            mounts.extend(moved(&mount.path).map(|path| Substitution { path, ..mount.clone() }));
        }
        for repository in &self.survey.repositories {
            for linked in repository.checkouts.iter().filter(|it| it.root.join(".git").is_file()) {
                if !linked.root.starts_with(checkout)
                    && let Some(git_dir) = moved(&linked.git_dir)
                {
                    mounts.push(self.cover(linked.root.join(".git"), &format!("gitdir: {git_dir}\n"))?);
                }
            }
            let common_dir = &repository.common_dir;
            for (place, objects) in
                [("objects", repository.stand_in().join("objects")), (BORROWED_OBJECTS, common_dir.join("objects"))]
            {
                let lenders = state::alternates_of(&objects);
                if lenders.iter().any(|lender| lender.starts_with(checkout)) {
                    let lines: String = lenders.iter().map(|lender| state::alternates_line(&shown(lender))).collect();
                    mounts.push(self.cover(shown(common_dir).join(place).join("info/alternates"), &lines)?);
                }
            }
        }
        Ok(mounts)
    }

    /// A repository in a shared folder gets no stand-in, as nothing comes back from there. But its config can hold a
    /// token.
    pub(crate) fn mounts_over_secrets(&self, sharing: &Sharing, options: &Options) -> io::Result<Vec<Substitution>> {
        let mut mounts = Vec::new();
        for shared in sharing.shared.iter().filter(|shared| shared.is_folder) {
            let found = search::candidates(&shared.source, None, options).into_iter().filter(|it| is_git_folder(it));
            for git_dir in found.filter_map(|folder| Utf8PathBuf::try_from(folder).ok()) {
                let real = settings::in_file(&git_dir.join("config"));
                let shown = keys::for_worker(real.clone());
                if shown != real
                    && let Ok(below) = git_dir.strip_prefix(&shared.source)
                {
                    let place = sharing.place_of(shared).join(below).join("config");
                    mounts.push(self.cover(place, &config::to_text(&shown))?);
                }
            }
        }
        Ok(mounts)
    }

    /// A read-only file with this text at `path`.
    fn cover(&self, path: Utf8PathBuf, text: &str) -> io::Result<Substitution> {
        let source = self.run.private.join("rewritten").join(crate::text::unique_name());
        tree::write(&source, text)?;
        Ok(Substitution { path, source, is_writable: false })
    }
}
