mod editor;
mod extras;
mod fuzz;
mod hooks;
mod path_block;
mod setup;

use crate::Options;
use crate::settings_file::tests::seeded;

pub(super) fn home() -> (tempfile::TempDir, Options) {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new(folder.path().to_str().unwrap());
    (folder, options)
}
