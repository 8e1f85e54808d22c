//! `[agents.NAME]`. Words that would reach a CLI are allowed by list, so that no spelling can loosen a sandbox.

use super::{Setting, added_agent};
use crate::agents::{ACP_COMMAND_KEY, AgentConfig, EXEC_COMMAND_KEY, check_effort, check_model};
use crate::{Agent, Result};

const KEYS: [&str; 5] = [EXEC_COMMAND_KEY, "sandbox_args", "permission_args", "model", "effort"];

/// The keys of this agent's table.
pub(super) fn keys(agent: Agent) -> &'static [&'static str] {
    if agent.is_configured() { &added_agent::KEYS } else { &KEYS }
}

impl AgentConfig {
    pub(super) fn apply(&mut self, agent: Agent, key: &str, setting: &Setting) -> Result<()> {
        match key {
            "model" => self.model = setting.trimmed_string()?,
            "effort" => self.effort = setting.trimmed_string()?,
            ACP_COMMAND_KEY => self.arguments = self.take_program(&setting.strings()?, setting)?.to_vec(),
            added_agent::FOLDERS_KEY => self.own_folders = added_agent::own_folders(setting)?,
            EXEC_COMMAND_KEY => {
                let words = setting.strings()?;
                let flags = self.take_program(&words, setting)?;
                self.take_flags(agent, flags, setting)?;
            }
            _ => self.take_flags(agent, &setting.strings()?, setting)?,
        }
        if let Some(effort) = &self.effort {
            check_effort(effort).map_err(|problem| setting.mistake(problem))?;
        }
        // A flag can name the model too.
        if let Some(model) = &self.model {
            check_model(model).map_err(|problem| setting.mistake(problem))?;
        }
        Ok(())
    }

    /// Takes the program, and its script if it has one. Returns the words that are left.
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
