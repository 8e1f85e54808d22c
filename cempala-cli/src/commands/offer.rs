//! The values that the help and the shell's completion offer for an argument.

use std::ffi::OsStr;

use cempala_core::{Agent, Cempala, Error};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};

use crate::host;

/// Words for the help and the shell to offer. Any word is taken, because the core knows the aliases and judges.
#[derive(Clone)]
pub enum Offer {
    Words(Vec<&'static str>),
    /// The config is read only if they are shown.
    Agents,
}

impl Offer {
    pub fn of(words: impl IntoIterator<Item = &'static str>) -> Self {
        Self::Words(words.into_iter().collect())
    }

    pub fn agents() -> Self {
        Self::Agents
    }

    /// Reads the word as one of the core's, which are written with underscores.
    pub fn parsed<T: std::str::FromStr<Err = Error> + Clone + Send + Sync + 'static>(self) -> impl TypedValueParser {
        self.try_map(|word| word.replace('-', "_").parse::<T>())
    }
}

impl TypedValueParser for Offer {
    type Value = String;

    fn parse_ref(&self, command: &clap::Command, arg: Option<&clap::Arg>, word: &OsStr) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, word)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(match self {
            Self::Words(words) => Box::new(words.iter().copied().map(PossibleValue::new)),
            Self::Agents => {
                let agents = match host::options() {
                    Ok(options) => Cempala::new(options).agents(),
                    Err(_) => Agent::ALL.into(),
                };
                // clap takes only names that last as long as the program.
                Box::new(agents.into_iter().map(|agent| PossibleValue::new(&*agent.to_string().leak())))
            }
        })
    }
}
