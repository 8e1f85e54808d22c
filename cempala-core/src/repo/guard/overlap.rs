//! What one run tells the others that overlap it.
//!
//! A run that begins after another's worker has planted a hook takes that hook for the user's, and would put it back
//! once the first run has taken it out. So each repair leaves a record in Cempala's state.

use std::io;
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Run, tree};
use crate::Options;
use crate::files::create_private_dir;
use crate::repo::read;
use crate::repo::stamp::Stamp;

/// Records that what `path` now holds is a worker's doing, and that `original` is what belongs there.
pub(super) fn record_repair(path: &Utf8Path, original: &Utf8Path, options: &Options) -> io::Result<()> {
    let record = repair_record(path, path, options);
    start_record(&record, options)?;
    tree::copy(original, record.join("original"))
}

/// What belongs at `path`, if another run has since found `copy`, this run's copy of it, to be a worker's doing.
pub(super) fn true_original(path: &Utf8Path, copy: &Utf8Path, run: &Run, options: &Options) -> Option<Utf8PathBuf> {
    if !records(options).is_dir() {
        return None;
    }
    let record = repair_record(path, copy, options);
    is_from_during(run, &record).then(|| record.join("original"))
}

/// Records that a worker made this checkout or git folder, and that something was taken out of it.
pub(super) fn record_disarming(folder: &Path, options: &Options) -> io::Result<()> {
    start_record(&disarming_record(folder, options), options)
}

pub(super) fn was_disarmed(folder: &Path, run: &Run, options: &Options) -> bool {
    is_from_during(run, &disarming_record(folder, options))
}

fn start_record(record: &Utf8Path, options: &Options) -> io::Result<()> {
    tree::remove_old_children(records(options));
    tree::remove(record)?;
    create_private_dir(record)
}

fn is_from_during(run: &Run, record: &Utf8Path) -> bool {
    record.metadata().is_ok_and(|metadata| Stamp::of(&metadata).settles_at() >= run.began)
}

/// Named after the path, and what `content` holds.
fn repair_record(path: &Utf8Path, content: &Utf8Path, options: &Options) -> Utf8PathBuf {
    let mut hash = sha1_smol::Sha1::from(path.as_str());
    let below = tree::descendants(content).into_iter().map(|(path, _)| path);
    for path in std::iter::once(content.into()).chain(below) {
        hash.update(path.strip_prefix(content).unwrap_or(&path).as_os_str().as_encoded_bytes());
        match path.read_link() {
            Ok(target) => hash.update(target.as_os_str().as_encoded_bytes()),
            Err(_) => hash.update(&read::bytes(&path).unwrap_or_default()),
        }
    }
    records(options).join(hash.digest().to_string())
}

fn disarming_record(folder: &Path, options: &Options) -> Utf8PathBuf {
    records(options).join(format!("new-{}", sha1_smol::Sha1::from(folder.as_os_str().as_encoded_bytes()).digest()))
}

fn records(options: &Options) -> Utf8PathBuf {
    options.state_dir.join("git-repairs")
}
