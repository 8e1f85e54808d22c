//! The prompts that clients show as slash commands.

use rmcp::ErrorData;
use rmcp::model::{GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::Value;

struct Command {
    name: &'static str,
    description: &'static str,
    /// Each one's name and description. None is required, so that the bare command works.
    arguments: [(&'static str, &'static str); 2],
    text: &'static str,
}

const COMMANDS: [Command; 3] = [
    Command {
        name: "review",
        description: "Have another agent review your changes",
        arguments: [("agent", "Who reviews, such as codex"), ("focus", "What to review, or what to look for")],
        text: "Get a review with Cempala's review tool. Unless I say otherwise, review what is uncommitted, or if \
               nothing is, this branch or else the last commit; and leave the reviewers to their default. While it is \
               running, wait with check_task. Then show me the findings as file:line, the confirmed ones first, and \
               say which you agree with. Change nothing, and start no second review, until I ask.",
    },
    Command {
        name: "ask",
        description: "Ask another agent a question, or give it a task",
        arguments: [("agent", "Whom to ask, such as codex"), ("request", "The question or the task")],
        text: "Pass my request to another agent with Cempala's dispatch tool. If I give none, ask for a second opinion \
               on what we are working on; if I name no agent, choose one other than yourself. It cannot see this \
               conversation, so write it a prompt that stands alone. Use access \"read_only\" unless I ask for \
               changes, and for changes give the project's tests as verify. While it is running, wait with \
               check_task. Then give me its answer, and say where you disagree.",
    },
    Command {
        name: "hand_off",
        description: "Hand this work to another agent or the next session",
        arguments: [("agent", "Who carries on now, such as codex"), ("note", "What else it should know")],
        text: "Hand our work over with Cempala's hand_off tool. Give the goal, what is done, what was decided and why, \
               what is left and what is in the way, with file names, for a reader who has not seen this conversation. \
               If I name an agent, pass it as to_agent with start; if not, leave the handoff for the next session. \
               Then tell me what was handed to whom, and stop working on it.",
    },
];

pub fn all() -> Vec<Prompt> {
    let argument = |(name, description)| PromptArgument::new(name).with_description(description).with_required(false);
    let prompt = |it: &Command| Prompt::new(it.name, Some(it.description), Some(it.arguments.map(argument).into()));
    COMMANDS.iter().map(prompt).collect()
}

pub fn get(request: &GetPromptRequestParams) -> Result<GetPromptResult, ErrorData> {
    let Some(command) = COMMANDS.iter().find(|command| command.name == request.name) else {
        let known = COMMANDS.map(|command| command.name).join(", ");
        return Err(ErrorData::invalid_params(format!("there is no such prompt; there are: {known}"), None));
    };
    // Clients deal out what was typed word by word, so the first need not be an agent's name.
    let mut words = Vec::new();
    for (name, _) in command.arguments {
        if let Some(arguments) = &request.arguments
            && let Some(word) = arguments.get(name).and_then(Value::as_str)
            && !word.trim().is_empty()
        {
            words.push(word);
        }
    }
    let mut text = command.text.to_owned();
    if !words.is_empty() {
        text += &format!(
            "\n\nWhat I typed after the command (if you are also shown more of it, use all): {}",
            words.join(" ")
        );
    }
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]))
}
