mod editor;
mod extras;
mod fuzz;
mod hooks;
mod jsonc;
mod path_block;
mod setup;
mod toml_text;

use proptest::test_runner::{Config, RngSeed};

use crate::Options;

pub(super) fn home() -> (tempfile::TempDir, Options) {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new(folder.path().to_str().unwrap());
    (folder, options)
}

fn seeded() -> Config {
    Config { cases: 1000, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}
