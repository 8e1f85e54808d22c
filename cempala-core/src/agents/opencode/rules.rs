//! The permissions of Cempala's agent: those of the agent that the user works with, narrowed by the project and the run.
//!
//! The last matching rule wins, and OpenCode puts an agent's rules after the user's general ones.

use camino::Utf8PathBuf;
use serde_json::{Map, Value, json};

use super::patterns;
use crate::Access;
use crate::agents::{Draft, settings};

/// The only tools for which a config's `allow` is passed on.
const ORDINARY_TOOLS: [&str; 10] =
    ["read", "edit", "glob", "grep", "list", "bash", "todowrite", "webfetch", "websearch", "codesearch"];
const WEB_TOOLS: [&str; 3] = ["webfetch", "websearch", "codesearch"];
/// OpenCode refuses a config that gives these a table of patterns.
const WITHOUT_PATTERNS: [&str; 5] = ["todowrite", "question", "webfetch", "websearch", "doom_loop"];
/// OpenCode asks before it reads these.
const SECRET_FILES: [&str; 2] = ["*.env", "*.env.*"];

#[derive(Clone)]
struct Rule {
    /// It can have wildcards.
    tool: String,
    pattern: String,
    /// Nobody is there to ask, so `ask` is a denial too.
    allows: bool,
}

pub(super) struct Rules {
    /// The user's for every agent, which OpenCode applies by itself.
    general: Vec<Rule>,
    usual_agent: Vec<Rule>,
    project: Vec<Rule>,
}

impl Rules {
    /// Each argument is a config or an agent in one.
    pub fn new(user: &Value, usual_agent: &Value, project: &[&Value]) -> Self {
        let project = project.iter().flat_map(|section| read(section)).collect();
        Self { general: read(user), usual_agent: read(usual_agent), project }
    }

    /// Whether the configs leave the agent nothing of a tool.
    pub fn deny_wholly(&self, tool: &str) -> bool {
        let all = [in_force(&self.general, tool), self.for_ordinary(tool)].concat();
        all.last().is_some_and(|rule| rule.pattern == "*" && !rule.allows)
    }

    pub fn permissions(&self, draft: &Draft, writable: &[Utf8PathBuf]) -> Value {
        let spec = draft.spec;
        let mut table = Map::new();
        let configured = || self.usual_agent.iter().chain(&self.project).map(|rule| rule.tool.as_str());
        for tool in configured() {
            set_rules(&mut table, tool, self.denials(tool));
        }
        // This is every MCP tool, and `external_directory`.
        set_last(&mut table, "*_*", json!("deny"));
        set_last(&mut table, "cempala_*", json!("allow"));
        for tool in configured().filter(|tool| tool.starts_with("cempala")) {
            set_rules(&mut table, tool, self.denials(tool));
        }
        let extra_folders = writable.iter().chain(&draft.policy.readable).filter(|folder| *folder != spec.cwd);
        let mut outside: Vec<_> = extra_folders.map(|folder| format!("{folder}/*")).collect();
        if draft.is_sandboxed() {
            // Its own check refuses any whole command that names another folder. The sandbox is exact, and says why.
            outside = vec!["*".into()];
        }
        let allowed = outside.iter().map(|pattern| Rule::new("external_directory", pattern, true));
        let denied = self.denials("external_directory").into_iter().filter(|rule| rule.tool == "external_directory");
        set_rules(&mut table, "external_directory", allowed.chain(denied).collect());
        for tool in ORDINARY_TOOLS {
            set_rules(&mut table, tool, self.for_ordinary(tool));
        }

        let mut forbidden = vec!["task", "question", "skill", "lsp"];
        if !spec.allow_network {
            forbidden.extend(WEB_TOOLS);
        }
        if spec.access == Access::ReadOnly {
            forbidden.push("edit");
        }
        if !draft.is_sandboxed() {
            forbidden.push("bash");
        }
        forbidden.into_iter().for_each(|tool| set_last(&mut table, tool, json!("deny")));
        table.into()
    }

    /// A project can make exceptions to its own denials, but not to the user's.
    fn for_ordinary(&self, tool: &str) -> Vec<Rule> {
        let mut rules = in_force(&self.usual_agent, tool);
        if !self.project.iter().any(|rule| !rule.allows && patterns::matches(&rule.tool, tool)) {
            return rules;
        }
        let projects = in_force(&self.project, tool);
        let has_exception = projects.iter().any(|rule| rule.allows);
        rules.extend(projects);
        if has_exception {
            let defaults = SECRET_FILES.map(|pattern| Rule::new("read", pattern, false));
            let users = [&defaults[..], &self.general, &self.usual_agent].concat();
            rules.extend(in_force(&users, tool).into_iter().filter(|rule| !rule.allows));
        }
        rules
    }

    fn denials(&self, tool: &str) -> Vec<Rule> {
        let both = [&self.usual_agent, &self.project].into_iter().flat_map(|rules| in_force(rules, tool));
        both.filter(|rule| !rule.allows).collect()
    }
}

impl Rule {
    fn new(tool: &str, pattern: &str, allows: bool) -> Self {
        Self { tool: tool.into(), pattern: pattern.into(), allows }
    }
}

fn read(section: &Value) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (tool, is_on) in settings::members(&section["tools"]) {
        let tool = if matches!(tool.as_str(), "write" | "patch") { "edit" } else { tool };
        rules.push(Rule::new(tool, "*", *is_on == true));
    }
    let permission = &section["permission"];
    if permission.is_string() {
        rules.push(Rule::new("*", "*", permission == "allow"));
    }
    for (tool, rule) in settings::members(permission) {
        if rule.is_string() {
            rules.push(Rule::new(tool, "*", rule == "allow"));
        }
        rules.extend(settings::members(rule).map(|(pattern, action)| Rule::new(tool, pattern, action == "allow")));
    }
    rules
}

/// The rules for a tool, from the last that covers all its uses.
fn in_force(rules: &[Rule], tool: &str) -> Vec<Rule> {
    let mut matching: Vec<_> = rules.iter().filter(|rule| patterns::matches(&rule.tool, tool)).cloned().collect();
    let start = matching.iter().rposition(|rule| rule.pattern == "*").unwrap_or(0);
    matching.split_off(start)
}

fn set_rules(table: &mut Map<String, Value>, tool: &str, rules: Vec<Rule>) {
    let mut actions = Map::new();
    for rule in rules {
        set_last(&mut actions, &rule.pattern, json!(if rule.allows { "allow" } else { "deny" }));
    }
    if WITHOUT_PATTERNS.contains(&tool) {
        if let Some(action) = actions.remove("*") {
            set_last(table, tool, action);
        }
    } else if !actions.is_empty() {
        set_last(table, tool, actions.into());
    }
}

/// A key that is set again would keep its place, and so lose to those after it.
fn set_last(table: &mut Map<String, Value>, key: &str, value: Value) {
    table.shift_remove(key);
    table.insert(key.into(), value);
}
