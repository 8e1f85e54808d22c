//! Locates findings, joins those at one place, and words them for a person.

use std::collections::BTreeMap;
use std::fmt::Write;

use camino::Utf8Path;

use super::{Change, Side, Target};
use crate::{Agent, Evidence, Options, ReviewFinding, TEXT_LIMIT, text};

/// Spells each finding's file as git does, and looks whether its place exists. `copy` is where the reviewer worked.
pub(crate) fn locate(findings: &mut [ReviewFinding], change: &Change, copy: &Utf8Path, options: &Options) {
    let mut known = BTreeMap::new();
    let mut lines_in = |path: &str| {
        let count = || change.states.lines_in(change.commit(Side::With), path, options);
        *known.entry(path.to_owned()).or_insert_with(count)
    };
    for finding in findings {
        for path in spellings(&finding.file, &[copy, &change.states.checkout.root]) {
            if let Some(lines) = lines_in(&path) {
                finding.file = path;
                // An empty file can be at fault too.
                finding.located = (1..=lines.max(1)).contains(&(finding.line as usize));
                break;
            }
        }
    }
}

/// What a reviewer may have meant by a path, the most literal first.
fn spellings(written: &str, roots: &[&Utf8Path]) -> Vec<String> {
    let path = Utf8Path::new(written.trim());
    let inside = roots.iter().find_map(|root| path.strip_prefix(root).ok()).unwrap_or(path);
    let plain = inside.as_str().replace('\\', "/").trim_start_matches("./").to_owned();
    let without_patch_prefix = plain.strip_prefix("b/").or(plain.strip_prefix("a/")).map(str::to_owned);
    let literal = (!written.starts_with("./")).then(|| written.to_owned());
    [literal, Some(plain), without_patch_prefix].into_iter().flatten().collect()
}

/// One finding for each place: the confirmed ones first, and then by severity.
pub(crate) fn join(mut reports: Vec<ReviewFinding>) -> Vec<ReviewFinding> {
    let rank = |finding: &ReviewFinding| (finding.evidence != Some(Evidence::Confirmed), finding.severity);
    reports.sort_by_key(rank);
    let mut joined: Vec<ReviewFinding> = Vec::new();
    for report in reports {
        match joined.iter_mut().find(|first| first.file == report.file && first.line == report.line) {
            Some(first) => add_report(first, report),
            None => joined.push(report),
        }
    }
    joined.sort_by_key(rank);
    joined
}

fn add_report(first: &mut ReviewFinding, other: ReviewFinding) {
    let ReviewFinding { severity, title, detail, repro, evidence, .. } = &other;
    let says_nothing_new = *title == first.title && first.detail.starts_with(detail);
    if !says_nothing_new {
        let reviewers: Vec<_> = other.found_by.iter().map(|agent| agent.as_str()).collect();
        let _infallible = write!(first.detail, "\n\nFrom {} ({severity}): {title}\n{detail}", reviewers.join(", "));
    }
    first.severity = first.severity.min(*severity);
    if first.repro.is_none() {
        first.repro = other.repro;
        first.evidence = other.evidence;
        first.repro_output = other.repro_output;
    } else if let Some(repro) = repro
        && first.repro.as_ref() != Some(repro)
    {
        let _infallible = write!(first.detail, "\nRepro ({}): {repro}", evidence.map_or("unchecked", Evidence::as_str));
    }
    for reviewer in other.found_by {
        if !first.found_by.contains(&reviewer) {
            first.found_by.push(reviewer);
        }
    }
}

/// A review's `result`.
pub(crate) struct Summary<'a> {
    pub target: &'a Target,
    /// Each reviewer that answered, with its own summary.
    pub answered: &'a [(Agent, String)],
    /// A sentence on each that did not.
    pub failures: &'a [String],
    pub findings: &'a [ReviewFinding],
}

impl Summary<'_> {
    pub fn text(&self) -> String {
        let Self { target, answered, failures, findings } = *self;
        let confirmed = findings.iter().filter(|finding| finding.evidence == Some(Evidence::Confirmed)).count();
        let mut lines = vec![match findings.len() {
            0 => format!("No findings in {target}."),
            1 => format!("1 finding in {target}; {confirmed} confirmed."),
            count => format!("{count} findings in {target}; {confirmed} confirmed."),
        }];
        lines.extend_from_slice(failures);
        lines.extend(answered.iter().map(|(agent, summary)| format!("{agent}: {}", indent(summary).trim_start())));
        for finding in findings {
            lines.push(format!("\n{finding}\n{}", indent(&finding.detail)));
            lines.extend(finding.repro.as_ref().map(|repro| indent(&format!("Repro: {repro}"))));
        }
        text::clip(lines.join("\n").trim_end(), TEXT_LIMIT - '…'.len_utf8())
    }
}

/// Only Cempala's own lines start in the first column, so no reviewer's text can pass for a checked finding.
fn indent(words: &str) -> String {
    words.lines().map(|line| format!("    {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
