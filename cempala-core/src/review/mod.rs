//! Review: the change, what its reviewers are told, and the findings that their answers add up to.
//!
//! Nothing here starts an agent or a reviewer's command. `engine/review` does that.

mod answer;
mod change;
mod copies;
mod findings;
mod instructions;
mod reviewers;
mod task_changes;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(crate) use answer::{Answer, schema};
pub(crate) use change::{Change, Side, Target};
pub(crate) use copies::Copies;
pub(crate) use findings::{Summary, join, locate};
pub(crate) use instructions::{BRIEFING, for_follow_up, for_reviewer, request};
pub(crate) use reviewers::by_default as default_reviewers;

use crate::{Agent, ReviewFinding, Usage};

/// What a review is of. Its follow-ups inherit it, and so does each run that is a part of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub target: Target,
    pub reviewers: Vec<Agent>,
    /// The task that began it, which names the reviewers' copies: a CLI finds a conversation by its folder.
    pub first_task: String,
}

/// What a review adds to its task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conclusion {
    /// `None` if no reviewer answered.
    pub findings: Option<Vec<ReviewFinding>>,
    pub conversations: Vec<ReviewerConversation>,
}

/// Where a follow-up can go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReviewerConversation {
    pub agent: Agent,
    pub id: String,
    pub usage_so_far: Option<Usage>,
}
