//! What a host in another language may set.

use std::collections::HashMap;

use camino::Utf8PathBuf;
use cempala_core::{Caller, Cempala, Error, Options, Result};

/// Who the host is, and where Cempala works. Everything has a default.
#[derive(Default, serde::Deserialize, uniffi::Record)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The name that the host goes by, as an open session. By default it is the person, `user`.
    #[uniffi(default = None)]
    agent: Option<String>,
    /// The default `cwd`, and where relative paths start. By default the working folder.
    #[uniffi(default = None)]
    project: Option<String>,
    /// The trust boundary and the agents' home, in place of the user's.
    #[uniffi(default = None)]
    home: Option<String>,
    /// Holds the config and the notebook. By default `CEMPALA_HOME`, or `.cempala` in home.
    #[uniffi(default = None)]
    state_dir: Option<String>,
    /// Variables for the agents, on top of the host's own.
    #[uniffi(default = None)]
    env: Option<HashMap<String, String>>,
    /// The `cempala` binary that supervises runs and serves workers. By default an installed one.
    #[uniffi(default = None)]
    binary: Option<String>,
    /// A command that supervises runs in the binary's place. An empty one keeps them in the host.
    #[uniffi(default = None)]
    supervisor: Option<Vec<String>>,
    /// A command that supervises runs only if there is no binary.
    #[uniffi(default = None)]
    fallback_supervisor: Option<Vec<String>>,
    /// The most bytes of one reply; text past that is paged. By default there is no limit.
    #[uniffi(default = None)]
    reply_budget: Option<u32>,
    /// Refuse to start runs that can write.
    #[uniffi(default = None)]
    read_only: Option<bool>,
    /// Open the notebook at the first call that needs it, so that `doctor` works where it is broken.
    #[uniffi(default = None)]
    lazy: Option<bool>,
}

impl Settings {
    pub fn parse(json: &str) -> Result<Self> {
        let refuse = |cause| Error::invalid_input(format!("the options are wrong: {:.400}", format!("{cause}")));
        if json.trim().is_empty() {
            return Ok(Self::default());
        }
        // Read as an object or null first, as serde would also fill the fields from a list, by position.
        let object: Option<serde_json::Map<_, _>> = serde_json::from_str(json).map_err(refuse)?;
        let Some(object) = object else { return Ok(Self::default()) };
        serde_json::from_str(&serde_json::Value::Object(object).to_string()).map_err(refuse)
    }

    pub fn is_lazy(&self) -> bool {
        self.lazy == Some(true)
    }

    /// A handle that has not opened the notebook yet.
    pub fn into_handle(self) -> Result<Cempala> {
        let mut caller = self.agent.as_deref().map(Caller::agent).unwrap_or_default();
        caller.reply_budget = self.reply_budget.map(|bytes| bytes as usize);
        caller.read_only = self.read_only == Some(true);
        Ok(Cempala::new(self.into_options()?).with_caller(caller))
    }

    fn into_options(self) -> Result<Options> {
        let mut options = Options::from_env()?;
        for (name, value) in self.env.unwrap_or_default() {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                return Err(Error::invalid_input(format!("env cannot hold the variable {name:.80?}")));
            }
            options.env.insert(name.into(), value.into());
        }
        if let Some(home) = self.home {
            let home = resolve(&options, "home", &home, Expected::Folder)?;
            options = options.with_home(home);
        }
        if let Some(state_dir) = self.state_dir {
            options.state_dir = resolve(&options, "state_dir", &state_dir, Expected::AnyPath)?;
        }
        let binary = match self.binary {
            Some(binary) => Some(resolve(&options, "binary", &binary, Expected::File)?),
            None => None,
        };
        // Last, as the paths above start from the working folder and not from this one.
        if let Some(project) = self.project {
            options.project = resolve(&options, "project", &project, Expected::Folder)?;
        }
        options = match binary {
            Some(binary) => options.with_binary(binary),
            None => options.with_installed_binary(),
        };
        let supervisor = self.supervisor.or(options.supervisor).or(self.fallback_supervisor);
        options.supervisor = supervisor.filter(|command| !command.is_empty());
        Ok(options)
    }
}

enum Expected {
    AnyPath,
    File,
    Folder,
}

/// The absolute path that the option `name` gives.
fn resolve(options: &Options, name: &str, given: &str, expected: Expected) -> Result<Utf8PathBuf> {
    let refuse = |what| Error::invalid_input(format!("the option {name} must be {what}, and {given:.200?} is not"));
    if given.trim().is_empty() {
        return Err(refuse("a path"));
    }
    let path = options.expand(given, &options.project);
    match expected {
        Expected::File if !path.is_file() => Err(refuse("a file")),
        Expected::Folder if !path.is_dir() => Err(refuse("a folder")),
        _ => Ok(path),
    }
}
