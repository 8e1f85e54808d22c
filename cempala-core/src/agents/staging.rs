//! Files that a run needs while it lasts.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::RunSpec;
use super::litter::Litter;
use crate::{Options, files};

/// Files that a run needs while it lasts, and litter to clear afterwards. The supervisor calls `set_up` before the
/// agent starts. `clear` is called once its processes are gone, however it ended, and may be called again.
///
/// It can hold the user's secrets, so a copy that is kept on disk should be [`Self::for_clearing`].
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Staging {
    /// In the run's folder, and so hidden from the agent's tools.
    private: Utf8PathBuf,
    entries: Vec<(Utf8PathBuf, RunFile)>,
    scratch: Option<Utf8PathBuf>,
    litter: Vec<Litter>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum RunFile {
    Text(String),
    /// Any bytes, in a form that travels well as JSON.
    Base64(String),
    CopyOf(Utf8PathBuf),
    Folder,
    /// Left alone if something is there already.
    Link(Utf8PathBuf),
    Fifo,
}

impl Staging {
    pub(super) fn new(spec: &RunSpec) -> Self {
        Self { private: spec.run_dir.join("staged"), ..Self::default() }
    }

    pub(super) fn private(&self) -> &Utf8Path {
        &self.private
    }

    /// Returns the path that the entry will have.
    pub(super) fn add(&mut self, name: &str, entry: RunFile) -> Utf8PathBuf {
        self.add_at(self.private.join(name), entry)
    }

    /// Like `add`, for a path anywhere. Other runs may be using it, and it is not cleared.
    pub(super) fn add_at(&mut self, path: Utf8PathBuf, entry: RunFile) -> Utf8PathBuf {
        self.entries.push((path.clone(), entry));
        path
    }

    /// Adds a folder of the run's own for temporary files.
    pub(super) fn add_scratch(&mut self, spec: &RunSpec, options: &Options) -> Utf8PathBuf {
        let scratch = files::short_temporary_name(options.var("TMPDIR"), spec.cwd);
        self.scratch.insert(scratch).clone()
    }

    /// Names what the sandbox may leave in a folder. Call `add_scratch` first.
    pub(super) fn expect_litter(&mut self, folder: &Utf8Path, names: &[&str], options: &Options) {
        if let Some(scratch) = &self.scratch {
            self.litter.push(Litter::new(folder, names, scratch, options));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.scratch.is_none() && self.litter.is_empty()
    }

    /// What `clear` needs, without the files' contents.
    pub(crate) fn for_clearing(&self) -> Self {
        Self {
            private: self.private.clone(),
            entries: Vec::new(),
            scratch: self.scratch.clone(),
            litter: self.litter.clone(),
        }
    }

    pub(crate) fn set_up(&self) -> io::Result<()> {
        if let Some(scratch) = &self.scratch {
            // Not `create_dir_all`: in a shared /tmp, a folder that is there already is somebody else's.
            std::fs::create_dir(scratch)?;
            files::make_private(scratch)?;
        }
        files::create_private_dir(&self.private)?;
        for (path, entry) in &self.entries {
            files::create_private_dir(path.parent().unwrap_or(path))?;
            entry.create(path)?;
        }
        self.litter.iter().try_for_each(Litter::enter)
    }

    pub(crate) fn clear(&self) {
        for cause in self.litter.iter().filter_map(|litter| litter.leave().err()) {
            tracing::warn!("cannot clear a sandbox's placeholders: {cause}");
        }
        for folder in self.scratch.iter().chain([&self.private]).filter(|folder| folder.is_absolute()) {
            if let Err(cause) = files::remove_tree(folder) {
                tracing::warn!("cannot remove {folder}: {cause}");
            }
        }
    }
}

impl RunFile {
    fn create(&self, path: &Utf8Path) -> io::Result<()> {
        match self {
            Self::Text(text) => files::write_atomically(path, text.as_bytes()),
            Self::Base64(text) => {
                files::write_atomically(path, &BASE64_STANDARD.decode(text).map_err(io::Error::other)?)
            }
            Self::CopyOf(file) => std::fs::copy(file, path).map(drop),
            Self::Folder => files::create_private_dir(path),
            #[cfg(target_os = "linux")]
            Self::Fifo => Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path.as_std_path(), 0o600.into())?),
            #[cfg(not(target_os = "linux"))]
            Self::Fifo => Err(io::ErrorKind::Unsupported.into()),
            Self::Link(target) => match files::link(target, path) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                made => made,
            },
        }
    }
}
