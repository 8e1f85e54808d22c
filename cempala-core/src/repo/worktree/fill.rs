//! Makes an empty folder into what a checkout is: its history, index, files, submodules and ignored files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};

use super::copy::{Batch, Copier, CopyOutcome};
use super::git_folder::{self, Attachment};
use super::ignored::Ignored;
use super::{Sharing, relocate};
use crate::error::IoContext;
use crate::repo::git::Git;
use crate::repo::guard::tree;
use crate::repo::index::{Clean, Index};
use crate::repo::listing::{Content, Listing, Tree};
use crate::repo::scan::Reach;
use crate::repo::stamp::Kind;
use crate::repo::{Checkout, Scanner};
use crate::{Error, Options, Result, text};

pub(super) struct Filled {
    /// What the user should know.
    pub notes: Vec<String>,
    /// The top folders of the submodules and other repositories in it, parents first.
    pub nested: Vec<Utf8PathBuf>,
}

/// One checkout in the copy, and the files in it that are as its index has them.
struct Repository {
    /// Its path from the top folder and a slash, or nothing for the outermost.
    prefix: String,
    checkout: Checkout,
    clean: Vec<Clean>,
}

pub(super) fn fill(
    git: &Git,
    source: &Checkout,
    root: &Utf8Path,
    attachment: Attachment,
    agent_folders: &[String],
    options: &Options,
) -> Result<Filled> {
    let mut sharing = Sharing::new(&source.root, root, options);
    let mut tree = scan(source, options)?;
    let mut unreadable = Vec::new();
    let mut repositories = attach_all(git, source, &mut tree, attachment, &mut sharing, &mut unreadable, options)?;

    let sample = first_file(&tree);
    let copier = Copier::new(source.root.as_ref(), root.as_ref(), sample.as_deref());
    let mut ignored = Ignored::new(&source.root, &copier, agent_folders);
    let mut batches = Vec::new();
    for (prefix, listing) in &tree {
        if listing.is_unreadable {
            unreadable.push(PathBuf::from(prefix));
        }
        let names = listing.files.iter().map(|file| file.name.clone()).collect();
        batches.push(Batch { folder: prefix.into(), names });
        ignored.add(prefix.as_ref(), &listing.skipped);
    }
    batches.append(&mut ignored.to_copy);
    let outcomes = copier.copy_all(&batches).at("copy the checkout to", root)?;
    for (batch, outcomes) in batches.iter().zip(&outcomes) {
        for (name, outcome) in batch.names.iter().zip(outcomes) {
            if matches!(outcome, CopyOutcome::Unreadable) {
                unreadable.push(batch.folder.join(name));
            }
        }
    }

    // The first batches are those of the tree, in its order.
    for ((prefix, listing), outcomes) in tree.iter().zip(outcomes) {
        note_clean_files(prefix, listing, outcomes, &mut repositories);
    }
    for Repository { checkout, clean, .. } in &repositories {
        Index::restamp(checkout, clean, options).at("write the index of", &checkout.root)?;
    }
    for folder in &ignored.environments {
        let folder = root.as_std_path().join(folder);
        relocate::environment(&folder, &source.root, root).at("write", folder.display())?;
    }
    sharing.shared.append(&mut ignored.to_share);
    sharing.save()?;
    let nested = repositories.into_iter().skip(1).map(|repository| repository.checkout.root).collect();
    Ok(Filled { notes: Vec::from_iter(unreadable_note(&unreadable)), nested })
}

fn scan(source: &Checkout, options: &Options) -> Result<Tree> {
    let scanned = Scanner::of(&source.root, options).scan_with(Reach::WhatGitSees, &Tree::new());
    scanned.map_err(|cause| Error::invalid_state(format!("cannot copy {}: {cause}", source.root)))
}

fn first_file(tree: &Tree) -> Option<PathBuf> {
    tree.iter().find_map(|(prefix, listing)| {
        let file = listing.files.iter().find(|file| file.stamp.kind == Kind::File && file.stamp.size > 0)?;
        Some(Path::new(prefix).join(&file.name))
    })
}

/// Gives each checkout its `.git`, parents first. The repository's other worktrees are taken out of `tree`.
fn attach_all(
    git: &Git,
    source: &Checkout,
    tree: &mut Tree,
    attachment: Attachment,
    sharing: &mut Sharing,
    unreadable: &mut Vec<PathBuf>,
    options: &Options,
) -> Result<Vec<Repository>> {
    let mut found = vec![(String::new(), source.clone())];
    for prefix in tree.keys().filter_map(|prefix| prefix.to_str()).filter(|prefix| !prefix.is_empty()) {
        let root = source.root.join(prefix.trim_end_matches('/'));
        found.extend(Checkout::at(&root).map(|nested| (prefix.to_owned(), nested)));
    }
    let mut repositories = Vec::new();
    for (prefix, original) in found {
        let attachment = if prefix.is_empty() {
            attachment
        } else if !tree.contains_key(OsStr::new(&prefix)) {
            // It lies in a worktree that has been taken out.
            continue;
        } else if original.common_dir == source.common_dir {
            // Another worktree of the same repository.
            tree.retain(|folder, _| !folder.as_encoded_bytes().starts_with(prefix.as_bytes()));
            continue;
        } else if original.common_dir.starts_with(&source.common_dir) {
            // A submodule.
            match attachment {
                Attachment::Borrowing => Attachment::Borrowing,
                Attachment::Branch(_) | Attachment::Detached => Attachment::Detached,
            }
        } else if original.common_dir.starts_with(&source.root) {
            // A repository of its own inside the checkout.
            Attachment::Borrowing
        } else {
            // A worker could have written this `.git` file, to get at a repository elsewhere.
            continue;
        };
        match attachment {
            Attachment::Branch(_) => {}
            Attachment::Borrowing => sharing.borrowed.push(original.common_dir.join("objects")),
            Attachment::Detached => {
                sharing.linked.push(original.common_dir.clone());
                sharing.save()?;
            }
        }
        let root: Utf8PathBuf = sharing.root.join(&prefix).components().collect();
        match git_folder::attach(git, &original, &root, attachment, options) {
            Ok(checkout) => repositories.push(Repository { prefix, checkout, clean: Vec::new() }),
            Err(error) if prefix.is_empty() => return Err(error),
            // One that is damaged, or another user's, must not stop every worktree. Its files are still copied.
            Err(_) => {
                tree::remove(root.join(".git")).at("remove", &root)?;
                unreadable.push(Path::new(&prefix).join(".git"));
            }
        }
    }
    Ok(repositories)
}

fn note_clean_files(prefix: &OsStr, listing: &Listing, outcomes: Vec<CopyOutcome>, repositories: &mut [Repository]) {
    let prefix = prefix.as_encoded_bytes();
    let innermost = repositories.iter_mut().rfind(|repository| prefix.starts_with(repository.prefix.as_bytes()));
    let Some(repository) = innermost else { return };
    for (file, outcome) in listing.files.iter().zip(outcomes) {
        if let (Content::Staged(blob), CopyOutcome::Copied(stamp, metadata)) = (file.content, outcome)
            && stamp == file.stamp
        {
            let path = [&prefix[repository.prefix.len()..], file.name.as_encoded_bytes()].concat();
            repository.clean.push(Clean { path, blob, metadata });
        }
    }
}

fn unreadable_note(paths: &[PathBuf]) -> Option<String> {
    let names = text::listed(paths.iter().map(|path| format!("{path:?}")));
    (!paths.is_empty()).then(|| format!("The worktree lacks what could not be copied: {names}."))
}
