use camino::{Utf8Path, Utf8PathBuf};

use crate::Agent;

/// The Rust files below `folder`, without tests, the agents' folders and `register_antigravity`.
fn general_sources(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut sources = Vec::new();
    for entry in folder.read_dir_utf8().unwrap() {
        let path = entry.unwrap().into_path();
        if matches!(path.file_stem(), Some("agents" | "antigravity" | "tests")) {
            continue;
        }
        if path.is_dir() {
            sources.extend(general_sources(&path));
        } else if path.extension() == Some("rs") {
            sources.push(path);
        }
    }
    sources
}

fn names_an_agent(code: &str) -> bool {
    let has_variant = Agent::ALL.iter().any(|agent| code.contains(&format!("::{agent:?}")));
    has_variant || code.contains("Agent::{") || code.contains("Agent::*")
}

#[test]
fn no_agent_is_named_outside_its_folder() {
    let workspace = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let crates = ["cempala-core", "cempala-cli", "cempala-ffi"];
    let sources: Vec<_> = crates.iter().flat_map(|name| general_sources(&workspace.join(name).join("src"))).collect();
    assert!(sources.iter().any(|file| file.ends_with("caller.rs")));
    let mut found = Vec::new();
    for file in sources {
        let text = std::fs::read_to_string(&file).unwrap();
        let before_tests = text.lines().enumerate().take_while(|(_, line)| *line != "mod tests {");
        for (index, line) in before_tests {
            if !line.trim_start().starts_with("//") && names_an_agent(line) {
                found.push(format!("{file}:{}: {}", index + 1, line.trim()));
            }
        }
    }
    assert!(found.is_empty(), "put what differs into the profile:\n{}", found.join("\n"));
}

#[test]
fn each_name_leads_to_its_own_agent() {
    for agent in Agent::known() {
        for name in agent.profile().aliases.iter().chain([&agent.as_str(), &agent.command(), &agent.title()]) {
            assert_eq!(Agent::named(name), Some(agent), "{name}");
        }
    }
}
