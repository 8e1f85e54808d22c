//! The config that a hook runs under.
//!
//! An open session keeps its notebook and its reservations when `config.toml` gains a mistake, so its hooks must too.

use camino::Utf8PathBuf;

use crate::config::Config;
use crate::{Options, files};

/// Names the notebook that the last valid config chose. It is absent until one has chosen another than the usual.
fn record(options: &Options) -> Utf8PathBuf {
    options.state_dir.join("sessions").join("notebook")
}

pub(super) fn load(options: &Options) -> Config {
    let defaults = Config::defaults(options);
    let last_notebook = files::read_text(&record(options)).map_or_else(|_| defaults.db_path.clone(), Into::into);
    match Config::load(options) {
        Ok(config) => {
            if config.db_path != last_notebook
                && let Err(cause) = files::write_atomically(&record(options), config.db_path.as_str().as_bytes())
            {
                tracing::debug!("cannot note which notebook is in use: {cause}");
            }
            config
        }
        Err(error) => {
            tracing::warn!(%error, "the hook goes on with the notebook that was last in use");
            // A wake spends the user's account, and the file may forbid it.
            let mut config = defaults;
            config.db_path = last_notebook;
            config.wake = false;
            config
        }
    }
}
