//! Keeps on disk what it took a process to find out about a CLI.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use camino::Utf8Path;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Options, files, text};

/// A key cannot hold everything that could change, so no answer is kept for ever.
const KEEP_SUCCESS: Duration = Duration::from_secs(7 * 24 * 3600);
/// A probe can fail only because the machine was busy.
const KEEP_FAILURE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cache {
    Use,
    /// Find out afresh, and keep the answer for later runs.
    Refresh,
}

impl Cache {
    /// `key` holds all that an upgrade or a cure would change. `find_out` gets an empty folder to work in.
    pub fn remember<T, E>(
        self,
        options: &Options,
        key: impl Hash,
        find_out: impl FnOnce(&Utf8Path) -> Result<T, E>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: Serialize + DeserializeOwned + From<String>,
    {
        let folder = options.state_dir.join("probes");
        let file = folder.join(digest((key, env!("CARGO_PKG_VERSION"))));
        if let Some(answer) = self.recall(&file) {
            return answer;
        }
        let unwritable = |cause| format!("cannot write to {folder}: {cause}");
        files::create_private_dir(&folder).map_err(unwritable)?;
        // Runs that start together wait for the first one's answer.
        let _turn = files::hold_lock(&file.with_extension("lock")).map_err(unwritable)?;
        if let Some(answer) = self.recall(&file) {
            return answer;
        }
        let workplace = files::resolve(&file.with_extension("work"));
        files::remove_tree(&workplace).and_then(|()| files::create_private_dir(&workplace)).map_err(unwritable)?;
        let answer = find_out(&workplace);
        let kept = files::write_atomically(&file, text::json(&answer).as_bytes());
        if let Err(cause) = kept.and(files::remove_tree(&workplace)) {
            tracing::debug!("cannot keep a probe's result in {file}: {cause}");
        }
        answer
    }

    fn recall<T: DeserializeOwned, E: DeserializeOwned>(self, file: &Utf8Path) -> Option<Result<T, E>> {
        if self == Self::Refresh {
            return None;
        }
        let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        let answer: Result<T, E> = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        let kept_for = if answer.is_ok() { KEEP_SUCCESS } else { KEEP_FAILURE };
        (age < kept_for).then_some(answer)
    }
}

/// A file name that stands for `value`.
pub(super) fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Changes when the file is replaced. npm gives every file one modification time, hence the creation time too.
pub(super) fn identity(file: &Utf8Path) -> impl Hash + use<> {
    (file.to_owned(), file.metadata().ok().map(|found| (found.len(), found.modified().ok(), found.created().ok())))
}
