//! The options of a task that only its agent's CLI acts on.

use serde::{Deserialize, Serialize};

use crate::schema::Schema;

/// They travel whole from the task's terms to each agent's `plan`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Choices {
    pub allowed_tools: Option<Vec<String>>,
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The prompt asks for it too, so a CLI that has no flag for it needs nothing more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Schema>,
}

impl Choices {
    /// For an agent that stands in for the one that was asked, and has its own names for models and efforts.
    pub fn for_another_agent(&self) -> Self {
        Self { model: None, effort: None, ..self.clone() }
    }
}
