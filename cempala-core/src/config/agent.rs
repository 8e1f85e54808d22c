//! `[agents.NAME]`. Words that would reach a CLI are allowed by list, so that no spelling can loosen a sandbox.

use camino::Utf8PathBuf;

use super::{Setting, added_agent};
use crate::{Agent, Result};

const KEYS: [&str; 5] = ["exec_command", "sandbox_args", "permission_args", "model", "effort"];

/// The keys of this agent's table. The first gives its command.
pub(super) fn keys(agent: Agent) -> &'static [&'static str] {
    if agent.is_configured() { &added_agent::KEYS } else { &KEYS }
}

pub(crate) fn command_key(agent: Agent) -> &'static str {
    keys(agent)[0]
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AgentConfig {
    /// A command name or an absolute path.
    pub program: String,
    /// For an interpreter: the script that is the CLI.
    pub script: Option<String>,
    /// For an agent that the config adds: the rest of its command. The sandbox around it depends on none of it.
    pub arguments: Vec<String>,
    /// For an agent that the config adds: where it keeps its sign-in, settings and history.
    pub own_folders: Vec<Utf8PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The user has limited this agent to read-only runs.
    pub read_only: bool,
}

impl AgentConfig {
    pub(super) fn new(agent: Agent) -> Self {
        Self {
            program: agent.command().into(),
            script: None,
            arguments: Vec::new(),
            own_folders: Vec::new(),
            model: None,
            effort: None,
            read_only: false,
        }
    }

    pub(super) fn apply(&mut self, agent: Agent, key: &str, setting: &Setting) -> Result<()> {
        if key == "model" {
            self.model = Some(setting.string()?.trim().to_owned()).filter(|model| !model.is_empty());
        } else if key == "effort" {
            self.effort = Some(setting.string()?.trim().to_owned()).filter(|effort| !effort.is_empty());
            self.effort.as_deref().map_or(Ok(()), check_effort).map_err(|problem| setting.mistake(problem))?;
        } else if key == added_agent::COMMAND_KEY {
            self.arguments = self.take_program(&setting.strings()?, setting)?.to_vec();
        } else if key == added_agent::FOLDERS_KEY {
            self.own_folders = added_agent::own_folders(setting)?;
        } else {
            let words = setting.strings()?;
            let flags = if key == "exec_command" { self.take_program(&words, setting)? } else { &words };
            self.take_flags(agent, flags, setting)?;
        }
        self.model.as_deref().map_or(Ok(()), check_model).map_err(|problem| setting.mistake(problem))
    }

    fn take_program<'a>(&mut self, words: &'a [String], setting: &Setting) -> Result<&'a [String]> {
        let is_path = |word: &str| word.contains(std::path::is_separator);
        let (program, rest) = words.split_first().ok_or_else(|| setting.mistake("name the program to run"))?;
        self.program = if is_path(program) { setting.absolute(program).into() } else { program.clone() };
        match rest.split_first() {
            Some((script, rest)) if is_path(script) && setting.absolute(script).is_file() => {
                self.script = Some(setting.absolute(script).into());
                Ok(rest)
            }
            _ => Ok(rest),
        }
    }

    fn take_flags(&mut self, agent: Agent, flags: &[String], setting: &Setting) -> Result<()> {
        let profile = agent.profile();
        let words: Vec<&str> = flags.iter().flat_map(|flag| flag.splitn(2, '=')).collect();
        let mut rest = words.as_slice();
        while !rest.is_empty() {
            if let ["--model" | "-m", model, after @ ..] = rest {
                self.model = Some((*model).to_owned());
                rest = after;
            } else if let Some(known) = profile.read_only_words.iter().find(|known| rest.starts_with(known)) {
                self.read_only = true;
                rest = &rest[known.len()..];
            } else if let Some(known) = profile.harmless_words.iter().find(|known| rest.starts_with(known)) {
                rest = &rest[known.len()..];
            } else {
                let words = rest.join(" ");
                return Err(setting
                    .mistake(format!("`{words}` is not allowed, as Cempala sets each CLI's flags itself; remove it")));
            }
        }
        Ok(())
    }
}

/// Passes a name that no command line could take for a flag.
pub(crate) fn check_model(model: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_alphanumeric() || " -_.:/@[]()+~".contains(c);
    if model.starts_with(char::is_alphanumeric) && model.len() <= 200 && model.chars().all(is_plain) {
        Ok(())
    } else {
        Err(format!("{model:.80?} is not a model's name; give one such as \"sonnet\" or \"provider/model\""))
    }
}

/// Passes one word that no command line could take for a flag. Which words there are is the CLI's affair.
pub(crate) fn check_effort(effort: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if effort.starts_with(char::is_alphanumeric) && effort.len() <= 40 && effort.chars().all(is_plain) {
        Ok(())
    } else {
        Err(format!("{effort:.80?} is not a level of effort; give one such as \"low\" or \"high\""))
    }
}
