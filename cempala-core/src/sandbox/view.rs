//! The file system as a confined process sees it: empty, but for what is listed here.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::files;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct View {
    mounts: Vec<Mount>,
    pub(super) alias: Option<Alias>,
}

/// A second path of a folder, with all that the mounts put in that. It covers whatever they show there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Alias {
    pub path: Utf8PathBuf,
    pub of: Utf8PathBuf,
}

impl Alias {
    /// The first path of what is found at `path`, if that lies in the alias.
    pub fn follow(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        Some(self.of.join(path.strip_prefix(&self.path).ok()?))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mount {
    /// Holds no symlink, except as its last part where the content is a link.
    pub path: Utf8PathBuf,
    pub content: Content,
}

/// What is found at a mount's path. Each source is a path of the host's with no symlink in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Content {
    ReadOnly(Utf8PathBuf),
    Writable(Utf8PathBuf),
    /// The host's folder of that path. Changes to it last only as long as the run.
    CopyOnWrite,
    /// An empty file or folder, in place of something that another mount would show.
    Hidden,
    Link(Utf8PathBuf),
}

impl View {
    /// Shows a file or folder read-only, if it exists, by each name that leads to it.
    pub fn show(&mut self, path: &Utf8Path) {
        if let Some(real) = self.follow_links(path)
            && !self.shows(&real)
        {
            self.add(&real, Content::ReadOnly(real.clone()));
        }
    }

    /// Like [`Self::show`], and lets it be changed.
    pub fn show_writable(&mut self, path: &Utf8Path) {
        if let Some(real) = self.follow_links(path) {
            self.add(&real, Content::Writable(real.clone()));
        }
    }

    /// Like [`Self::show`], for a folder that programs expect to write to.
    pub(super) fn show_copy_on_write(&mut self, path: &Utf8Path) {
        if let Some(real) = self.follow_links(path) {
            self.add(&real, Content::CopyOnWrite);
        }
    }

    /// Shows `source`, read-only, in place of `path`.
    pub fn replace(&mut self, path: &Utf8Path, source: &Utf8Path) {
        let place = self.follow_links(path).unwrap_or_else(|| files::resolve(path));
        self.add(&place, Content::ReadOnly(source.to_owned()));
    }

    /// Like [`Self::replace`], and lets it be changed.
    pub fn replace_writable(&mut self, path: &Utf8Path, source: &Utf8Path) {
        let place = self.follow_links(path).unwrap_or_else(|| files::resolve(path));
        self.add(&place, Content::Writable(source.to_owned()));
    }

    /// Makes something in a writable folder read-only, if it exists.
    pub fn protect(&mut self, path: &Utf8Path) {
        if !path.exists() {
            return;
        }
        let real = files::resolve(path);
        if self.writable_mount_of(&real).is_some() {
            self.pin_folders_above(&real);
            self.add(&real, Content::ReadOnly(real.clone()));
        }
    }

    /// A mount cannot be renamed, but the folder that holds it could be, and another file then put in its place.
    /// So each folder between it and the writable one becomes a mount too.
    fn pin_folders_above(&mut self, real: &Utf8Path) {
        let Some(top) = self.writable_mount_of(real).map(Utf8Path::to_owned) else { return };
        for parent in real.ancestors().skip(1).take_while(|parent| parent.starts_with(&top) && *parent != top) {
            self.add(parent, Content::Writable(parent.to_owned()));
        }
    }

    fn writable_mount_of(&self, real: &Utf8Path) -> Option<&Utf8Path> {
        let mount = self.mount_of(real)?;
        matches!(&mount.content, Content::Writable(source) if *source == mount.path).then_some(&mount.path)
    }

    /// Covers a path, if any mount shows it.
    pub fn hide(&mut self, real: &Utf8Path) {
        if self.shows(real) {
            self.pin_folders_above(real);
            self.add(real, Content::Hidden);
        }
    }

    /// Like [`Self::hide`], and also covers what other mounts show below it.
    pub fn hide_wholly(&mut self, real: &Utf8Path) {
        self.mounts.retain(|mount| mount.path == real || !mount.path.starts_with(real));
        self.hide(real);
    }

    /// Whether what the host has at this resolved path can be seen.
    pub fn shows(&self, real: &Utf8Path) -> bool {
        self.mount_of(real).is_some_and(|mount| match &mount.content {
            Content::ReadOnly(source) | Content::Writable(source) => *source == mount.path,
            Content::CopyOnWrite => true,
            Content::Hidden | Content::Link(_) => false,
        })
    }

    /// Parents before their children.
    pub(super) fn mounts(&self) -> &[Mount] {
        &self.mounts
    }

    /// The innermost mount that holds a path.
    pub(super) fn mount_of(&self, real: &Utf8Path) -> Option<&Mount> {
        self.mounts.iter().rev().find(|mount| real.starts_with(&mount.path))
    }

    /// A later mount at the same path takes the place of an earlier one.
    pub(super) fn add(&mut self, path: &Utf8Path, content: Content) {
        let mount = Mount { path: path.to_owned(), content };
        match self.mounts.binary_search_by(|other| other.path.as_path().cmp(path)) {
            Ok(index) => self.mounts[index] = mount,
            Err(index) => self.mounts.insert(index, mount),
        }
    }

    /// Adds each symlink on the way to `path`, and gives where they lead. `None` if nothing is there.
    pub(super) fn follow_links(&mut self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        files::follow_links(path, |place, target| {
            if !self.shows(place) {
                self.add(place, Content::Link(target));
            }
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn folder() -> (tempfile::TempDir, Utf8PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = files::resolve(Utf8Path::from_path(folder.path()).unwrap());
        (folder, path)
    }

    #[test]
    fn a_program_behind_two_links_is_shown_with_both_and_nothing_else() {
        let (_kept, top) = folder();
        fs::create_dir_all(top.join("releases/1")).unwrap();
        fs::create_dir(top.join("bin")).unwrap();
        fs::write(top.join("releases/1/tool"), "").unwrap();
        symlink("releases/1", top.join("current")).unwrap();
        symlink("../current/tool", top.join("bin/tool")).unwrap();

        let mut view = View::default();
        view.show(&top.join("bin/tool"));

        let listed: Vec<_> = view.mounts().iter().map(|mount| mount.path.strip_prefix(&top).unwrap()).collect();
        assert_eq!(listed, ["bin/tool", "current", "releases/1/tool"]);
        assert!(view.shows(&top.join("releases/1/tool")) && !view.shows(&top.join("releases/1")));
    }

    #[test]
    fn a_protected_file_has_its_folders_pinned() {
        let (_kept, top) = folder();
        fs::create_dir(top.join("a")).unwrap();
        fs::write(top.join("a/file"), "").unwrap();

        let mut view = View::default();
        view.show_writable(&top);
        view.protect(&top.join("a/file"));
        view.protect(&top.join("absent"));

        let contents: Vec<_> = view.mounts().iter().map(|mount| mount.content.clone()).collect();
        let expected =
            [Content::Writable(top.clone()), Content::Writable(top.join("a")), Content::ReadOnly(top.join("a/file"))];
        assert_eq!(contents, expected);
    }
}
