mod jsonc;
mod toml_text;

use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded() -> Config {
    Config { cases: 1000, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}
