//! Any agent that speaks the Agent Client Protocol, and that `config.toml` adds by its command and its own folders.

pub(super) mod profile;
