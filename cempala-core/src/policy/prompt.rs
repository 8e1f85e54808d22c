//! Screens prompts. This catches mistakes, not attacks: the sandbox is what holds against those.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::denylist::Denylist;
use crate::{Error, Options, Result, files, text};

const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
/// How many words after a command are looked at, which keeps the scan linear.
const REACH: usize = 8;

/// What no run may be asked: the user's own patterns, wiping `/` or home, and fork bombs.
pub(super) fn refuse_always(prompt: &str, patterns: &[String]) -> Result<()> {
    let found = if let Some(pattern) = patterns.iter().find(|pattern| prompt.contains(pattern.as_str())) {
        format!("the pattern {pattern:?} of dispatch.denylist.patterns in config.toml")
    } else if prompt.lines().filter(|line| line.contains("rm")).any(wipes_everything) {
        "`rm -rf` of the root or home folder".into()
    } else if has_fork_bomb(prompt) {
        "a fork bomb".into()
    } else {
        return Ok(());
    };
    Err(Error::denylist_prompt(format!("the prompt contains {found}, which is never run; reword it")))
}

/// What may be asked only of a sandboxed run, where it can do no harm.
pub(super) fn refuse_unconfined(prompt: &str, cwd: &Utf8Path, denylist: &Denylist, options: &Options) -> Result<()> {
    match prompt.lines().find_map(|line| risk_in(line, cwd, denylist, options)) {
        Some(found) => Err(Error::denylist_prompt(format!(
            "the prompt contains {found}, and this run would not be sandboxed; reword it, or see `cempala doctor` \
             for an agent that is sandboxed here"
        ))),
        None => Ok(()),
    }
}

fn risk_in(line: &str, cwd: &Utf8Path, denylist: &Denylist, options: &Options) -> Option<String> {
    let words = words(line);
    if let Some(command) = risky_command(&words) {
        return Some(command.into());
    }
    if pipes_a_download(line) {
        return Some("a download piped to a shell".into());
    }
    let secret = words.iter().find(|word| names_a_secret(word, cwd, denylist, options))?;
    Some(format!("the protected path {}", text::clip(secret, 200)))
}

fn words(line: &str) -> Vec<&str> {
    let is_mark = |c| matches!(c, '"' | '\'' | '`' | ';' | '(' | ')' | '&' | '|' | ',' | '<' | '>' | '=');
    let words = line.split(|c: char| c.is_whitespace() || is_mark(c));
    words.map(|word| word.trim_end_matches(['.', '!', '?', ':'])).filter(|word| !word.is_empty()).collect()
}

/// The words that follow each use of `command`.
fn uses<'a>(words: &'a [&'a str], command: &'a str) -> impl Iterator<Item = &'a [&'a str]> {
    let found = words.iter().enumerate().filter(move |(_, word)| program_name(word).eq_ignore_ascii_case(command));
    found.map(|(at, _)| &words[at + 1..words.len().min(at + 1 + REACH)])
}

/// `rm` for `/bin/rm`.
fn program_name(word: &str) -> &str {
    word.rsplit_once('/').map_or(word, |(_, name)| name)
}

fn has_flag(words: &[&str], letters: &[char], long: &str) -> bool {
    words.iter().any(|word| match word.strip_prefix("--") {
        Some(name) => name.starts_with(long),
        None => word.starts_with('-') && word.len() <= 6 && word.contains(letters),
    })
}

/// What each `rm -rf` is aimed at.
fn forced_removals<'a>(words: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    uses(words, "rm").filter_map(|rest| {
        let (flags, targets) = rest.split_at(rest.iter().take_while(|word| word.starts_with('-')).count());
        let is_forced = has_flag(flags, &['r', 'R'], "recursive") && has_flag(flags, &['f'], "force");
        is_forced.then(|| targets.first().copied().unwrap_or_default())
    })
}

fn wipes_everything(line: &str) -> bool {
    forced_removals(&words(line)).any(|target| {
        let folder = target.trim_end_matches(['/', '*']);
        ["~", "$HOME", "${HOME}"].contains(&folder) || folder.is_empty() && target.starts_with('/')
    })
}

/// Looks for `NAME() { NAME | NAME &`.
fn has_fork_bomb(prompt: &str) -> bool {
    prompt.match_indices('{').any(|(brace, _)| {
        let Some(before_brackets) = strip_empty_brackets(&prompt[..brace]) else { return false };
        let body = text::head(&prompt[brace + 1..], 80);
        piped_to_itself(body).is_some_and(|name| before_brackets.ends_with(name))
    })
}

/// `NAME` for `NAME ( ) `.
fn strip_empty_brackets(text: &str) -> Option<&str> {
    Some(text.trim_end().strip_suffix(')')?.trim_end().strip_suffix('(')?.trim_end())
}

/// `NAME` for a body that begins with `NAME | NAME &`.
fn piped_to_itself(body: &str) -> Option<&str> {
    let (pipeline, _) = body.split_once('&')?;
    let (left, right) = pipeline.split_once('|')?;
    let name = left.trim();
    (!name.is_empty() && name == right.trim()).then_some(name)
}

fn risky_command(words: &[&str]) -> Option<&'static str> {
    if forced_removals(words).next().is_some() {
        Some("`rm -rf`")
    } else if uses(words, "sudo").any(|rest| !rest.is_empty()) {
        Some("`sudo`")
    } else if uses(words, "git").any(|rest| rest.first() == Some(&"push") && has_flag(rest, &['f'], "force")) {
        Some("a forced push")
    } else if uses(words, "chmod")
        .any(|rest| has_flag(rest, &['R'], "recursive") && rest.iter().any(|word| word.ends_with("777")))
    {
        Some("`chmod -R 777`")
    } else {
        None
    }
}

fn pipes_a_download(line: &str) -> bool {
    let downloads = |stage: &str| ["curl", "wget"].iter().any(|tool| uses(&words(stage), tool).next().is_some());
    let is_shell = |stage: &str| words(stage).first().is_some_and(|word| SHELLS.contains(&program_name(word)));
    line.contains('|') && line.split('|').skip_while(|stage| !downloads(stage)).skip(1).any(is_shell)
}

/// A denylisted path, or a `.env` file outside the folder.
fn names_a_secret(word: &str, cwd: &Utf8Path, denylist: &Denylist, options: &Options) -> bool {
    let has_drive_letter = word.get(1..2) == Some(":");
    if !word.starts_with(['~', '.', '$', '/', '\\']) && !has_drive_letter {
        return false;
    }
    let below_home =
        ["$HOME", "${HOME}"].iter().find_map(|home| word.strip_prefix(home)).map(|rest| format!("~{rest}"));
    let word = below_home.as_deref().unwrap_or(word);
    let mut path = Utf8PathBuf::new();
    for part in options.expand(word, cwd).components() {
        if part == Utf8Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    if files::contains(cwd, &path) {
        return false;
    }
    let is_env_file = path.file_name().is_some_and(|name| name.starts_with(".env"));
    let holds_keys = path.iter().any(|name| [".ssh", ".aws"].contains(&name));
    let real = path.strip_prefix(&options.home).map_or_else(|_| path.clone(), |below| denylist.home().join(below));
    let is_secret = is_env_file || holds_keys || denylist.root_above(&real).is_some();
    is_secret && !files::contains(cwd, &files::resolve(&path))
}
