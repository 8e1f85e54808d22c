//! Kimi Code, as a caller. To be handed work, it is added in `config.toml` like any other ACP agent.

pub(super) mod profile;
mod registration;
