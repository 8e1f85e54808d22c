//! Holds the direction of imports: a module may use only those below it. Tests may use any.
//!
//! It reads paths, so it cannot see a call of a method that a higher module has added to a lower one's type.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use regex_lite::Regex;

/// Every top-level module, from the highest to the lowest.
const MODULES: &[&str] = &[
    // The ways in.
    "ops",
    "hooks",
    "register",
    // A task's life.
    "engine",
    "presence",
    "store",
    "run",
    "review",
    // What may run, and how it is started.
    "policy",
    "config",
    "caller",
    "agents",
    "sandbox",
    // The user's files.
    "changes",
    "repo",
    // Small things with one job each.
    "transcript",
    "written",
    "settings_file",
    "notebook_file",
    "schema",
    "image",
    "bell",
    "paged_file",
    "logging",
    "processes",
    "subprocess",
    // What everything uses.
    "options",
    "model",
    "files",
    "error",
    "text",
];
/// The root, and what only tests compile.
const NOT_LAYERS: [&str; 3] = ["lib", "fuzz", "layers"];

struct Source {
    /// Its path from `src`.
    path: Utf8PathBuf,
    /// Without comments and tests.
    code: String,
}

impl Source {
    fn new(path: impl Into<Utf8PathBuf>, text: &str) -> Self {
        let mut is_in_tests = false;
        let mut code = String::new();
        for line in text.lines() {
            is_in_tests |= line == "mod tests {";
            if !is_in_tests && !line.trim_start().starts_with("//") {
                code.extend([line, "\n"]);
            }
            is_in_tests &= line != "}";
        }
        Self { path: path.into(), code }
    }

    fn module(&self) -> &str {
        self.path.iter().next().unwrap().trim_end_matches(".rs")
    }

    /// The first name of each path that starts at the crate's root.
    fn names_from_root(&self) -> Vec<&str> {
        let depth = self.path.iter().count() - usize::from(self.path.ends_with("mod.rs"));
        let root = Regex::new(&format!(r"\bcrate::|\b(super::){{{depth},}}")).unwrap();
        // In an indented `use`, `super` is that of a module inside the file.
        let is_inner = |at: usize| self.code[..at].ends_with("  use ") && self.code[at..].starts_with("super");
        let starts = root.find_iter(&self.code).filter(|start| !is_inner(start.start()));
        starts.flat_map(|start| first_names(&self.code[start.end()..])).collect()
    }
}

/// The first name of a path, or of each path in braces. A glob gives an empty name.
fn first_names(path: &str) -> Vec<&str> {
    fn name(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    if !path.starts_with('{') {
        return vec![name(path)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, mark) in path.match_indices(['{', '}', ',']) {
        match mark {
            "{" => depth += 1,
            "}" => depth -= 1,
            _ => {}
        }
        let rest = path[at + 1..].trim_start();
        if depth == 0 {
            break;
        } else if depth == 1 && mark != "}" && !rest.starts_with('}') {
            names.push(name(rest));
        }
    }
    names
}

fn sources_in(src: &Utf8Path, folder: &Utf8Path) -> Vec<Source> {
    let mut sources = Vec::new();
    for entry in folder.read_dir_utf8().unwrap() {
        let path = entry.unwrap().into_path();
        if path.file_stem() == Some("tests") {
            continue;
        }
        if path.is_dir() {
            sources.extend(sources_in(src, &path));
        } else if path.extension() == Some("rs") {
            sources.push(Source::new(path.strip_prefix(src).unwrap(), &fs::read_to_string(&path).unwrap()));
        }
    }
    sources
}

fn sources() -> Vec<Source> {
    let src = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    sources_in(&src, &src)
}

/// The names that the root has from modules below `ops`, each with its module.
fn reexports(sources: &[Source]) -> Vec<(&str, &str)> {
    let listed = Regex::new(r"(?m)^pub use (\w+)::").unwrap();
    let declared = Regex::new(r"(?m)^(?:pub(?:\(crate\))? (?:fn|const|type)| *pub (?:struct|enum)) (\w+)").unwrap();
    let mut found = Vec::new();
    for source in sources {
        if source.module() == "lib" {
            for line in listed.captures_iter(&source.code) {
                let (module, rest) = (line.get(1).unwrap().as_str(), &source.code[line.get(0).unwrap().end()..]);
                found.extend(first_names(rest).into_iter().filter(|name| !name.is_empty()).map(|name| (name, module)));
            }
        } else if source.module() == "model" {
            found.extend(declared.captures_iter(&source.code).map(|item| (item.get(1).unwrap().as_str(), "model")));
        }
    }
    found
}

fn faults(sources: &[Source]) -> Vec<String> {
    let place = |module: &str| MODULES.iter().position(|listed| *listed == module);
    let reexports = reexports(sources);
    let mut faults = Vec::new();
    for source in sources.iter().filter(|source| !NOT_LAYERS.contains(&source.module())) {
        let Some(own_place) = place(source.module()) else {
            faults.push(format!("{} is missing from MODULES", source.module()));
            continue;
        };
        for name in source.names_from_root() {
            // Whatever else the root has comes from `ops::*`.
            let exporter = reexports.iter().find(|(exported, _)| *exported == name).map_or("ops", |found| found.1);
            let module = if place(name).is_some() { name } else { exporter };
            if place(module) < Some(own_place) {
                faults.push(format!("{} uses crate::{name}, but {module} is above it", source.path));
            }
        }
    }
    faults
}

#[test]
fn imports_point_down() {
    let sources = sources();
    let faults = faults(&sources);
    assert!(faults.is_empty(), "move what is shared down, or pass it in:\n{}", faults.join("\n"));
    for module in MODULES {
        assert!(sources.iter().any(|source| source.module() == *module), "{module} is listed, and does not exist");
    }
}

#[test]
fn each_way_of_pointing_up_is_found() {
    let mut sources = sources();
    let before = faults(&sources).len();
    let cases = [
        ("repo/new.rs", "use crate::sandbox::View;"),
        ("repo/new.rs", "use crate::{\n    files::{self, resolve},\n    store,\n};"),
        ("repo/new.rs", "fn f() { super::super::engine::sweep(); }"),
        ("repo/mod.rs", "use super::agents;"),
        ("model/new.rs", "use crate::{Error, Options};"),
        ("text.rs", "use crate::Agent;"),
        ("hooks/new.rs", "use crate::Cempala;"),
        ("hooks/new.rs", "use crate::*;"),
        ("unlisted.rs", ""),
    ];
    sources.extend(cases.map(|(path, text)| Source::new(path, text)));
    let faults = faults(&sources);
    assert_eq!(faults.len() - before, cases.len(), "{faults:#?}");
}
