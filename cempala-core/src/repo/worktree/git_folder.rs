//! Gives the copy of a checkout its `.git`.

use std::fs::{self, File};
use std::io;

use camino::Utf8Path;

use super::{head, require_head};
use crate::error::IoContext;
use crate::files::{self, create_private_dir, hold_lock, resolve};
use crate::repo::git::Git;
use crate::repo::guard::{harmless_settings, tree};
use crate::repo::index::copy_index;
use crate::repo::settings::{self, with_slashes};
use crate::repo::{Checkout, config, read};
use crate::{Error, Options, Result};

/// How a copy gets at the history of the checkout that it is made from.
#[derive(Clone, Copy)]
pub(super) enum Attachment<'a> {
    /// As a linked worktree, on this new branch.
    Branch(&'a str),
    /// As a linked worktree with no branch.
    Detached,
    /// As a repository of its own, which reads the other's objects.
    Borrowing,
}

/// Makes `root` a checkout with the `HEAD` and the index of `source`, and no files.
pub(super) fn attach(
    git: &Git,
    source: &Checkout,
    root: &Utf8Path,
    attachment: Attachment,
    options: &Options,
) -> Result<Checkout> {
    let git = git.for_other(source)?;
    match attachment {
        Attachment::Branch(branch) => link(&git, source, root, &["-b", branch], options)?,
        Attachment::Detached => link(&git, source, root, &["--detach"], options)?,
        Attachment::Borrowing => {
            let refs = git.run(&["for-each-ref", "--format=%(objectname) %(refname)"])?;
            let head = head(&git)?.unwrap_or_else(|| "ref: refs/heads/main".into());
            borrow(source, &root.join(".git"), &head, &refs).at("create a repository in", root)?;
        }
    }
    let copy = Checkout::at(root).ok_or_else(|| Error::invalid_state(format!("git made no worktree at {root}")))?;
    copy_index(&source.git_dir, &copy.git_dir).at("copy the index to", &copy.git_dir)?;
    Ok(copy)
}

/// Deletes git's record of each linked worktree at or below `root`.
pub(super) fn unlink(common_dir: &Utf8Path, root: &Utf8Path, options: &Options) -> Result<()> {
    let _turn = take_turn(options)?;
    let records = common_dir.join("worktrees");
    for (record, _) in tree::children(&records) {
        let Some(record) = Utf8Path::from_path(&record) else { continue };
        let pointer = record.join("gitdir");
        if !read::text(&pointer).is_some_and(|dot_git| files::contains(root, &resolve(&record.join(dot_git)))) {
            continue;
        }
        // The pointer goes last, so that a record which is half gone is found again.
        for (part, _) in tree::children(record).into_iter().filter(|(part, _)| *part != pointer) {
            tree::remove(&part).at("remove", part.display())?;
        }
        tree::remove(record).at("remove", record)?;
    }
    let _holds_others = fs::remove_dir(records);
    Ok(())
}

fn link(git: &Git, source: &Checkout, root: &Utf8Path, flags: &[&str], options: &Options) -> Result<()> {
    let commit = require_head(git, &source.root)?;
    let _turn = take_turn(options)?;
    git.run(&[&["worktree", "add", "--quiet", "--no-checkout"], flags, &[root.as_str(), &commit]].concat()).map(drop)
}

fn borrow(source: &Checkout, git_dir: &Utf8Path, head: &str, refs: &str) -> io::Result<()> {
    let Checkout { git_dir: own, common_dir: common, .. } = source;
    for folder in ["refs", "objects/pack"] {
        fs::create_dir_all(git_dir.join(folder))?;
    }
    tree::write(git_dir.join("objects/info/alternates"), with_slashes(common.join("objects").as_str()) + "\n")?;
    fs::write(git_dir.join("HEAD"), format!("{head}\n"))?;
    fs::write(git_dir.join("packed-refs"), refs.lines().flat_map(|line| [line, "\n"]).collect::<String>())?;
    let files = [common.join("config"), own.join("config.worktree")];
    let mut settings = harmless_settings(files.iter().flat_map(|file| settings::in_file(file)).collect());
    // These describe the other git folder's layout.
    settings.retain(|it| !it.is("core", "bare") && (it.section != "extensions" || it.name == "objectformat"));
    fs::write(git_dir.join("config"), config::to_text(&settings))?;
    fs::create_dir(git_dir.join("info"))?;
    for (from, name) in
        [(common, "shallow"), (common, "info/exclude"), (common, "info/attributes"), (own, "info/sparse-checkout")]
    {
        tree::copy_content(from.join(name), git_dir.join(name))?;
    }
    Ok(())
}

/// Git fails when it comes upon a worktree that another git has half made or half removed.
fn take_turn(options: &Options) -> Result<File> {
    let path = options.state_dir.join("worktrees.lock");
    create_private_dir(&options.state_dir).and_then(|()| hold_lock(&path)).at("lock", &path)
}
