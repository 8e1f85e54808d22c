//! The form that a reviewer answers in.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Agent, ReviewFinding, Severity, text};

/// More than anyone reads. With the limits below, a review's row stays small.
const MOST_FINDINGS: usize = 100;
const LONGEST_TITLE: usize = 300;
const LONGEST_PATH: usize = 1000;
const LONGEST_TEXT: usize = 4000;
const LONGEST_REPRO: usize = 8000;

pub(crate) fn schema() -> Value {
    let finding = json!({
        "type": "object",
        "properties": {
            "severity": {"type": "string", "enum": Severity::ALL},
            "title": {"type": "string"},
            "file": {"type": "string"},
            "line": {"type": "integer"},
            "detail": {"type": "string"},
            "repro": {"type": ["string", "null"]},
        },
        "required": ["severity", "title", "file", "line", "detail"],
    });
    json!({
        "type": "object",
        "properties": {"summary": {"type": "string"}, "findings": {"type": "array", "items": finding}},
        "required": ["summary", "findings"],
    })
}

/// One reviewer's answer. Its findings are not yet located, checked or joined.
pub(crate) struct Answer {
    pub summary: String,
    /// The most severe first.
    pub findings: Vec<ReviewFinding>,
    /// What was left out of it.
    pub notes: Vec<String>,
}

#[derive(Deserialize)]
struct Written {
    summary: String,
    findings: Vec<WrittenFinding>,
}

#[derive(Deserialize)]
struct WrittenFinding {
    severity: Severity,
    title: String,
    file: String,
    /// To JSON Schema, `12.0` and `-1` are integers too.
    line: f64,
    detail: String,
    repro: Option<String>,
}

impl Answer {
    pub fn read(reviewer: Agent, json: &str) -> serde_json::Result<Self> {
        let Written { summary, mut findings } = serde_json::from_str(json)?;
        let mut notes = Vec::new();
        findings.sort_by_key(|finding| finding.severity);
        if findings.len() > MOST_FINDINGS {
            let count = findings.len();
            notes.push(format!("Of its {count} findings, the {MOST_FINDINGS} most severe were kept."));
            findings.truncate(MOST_FINDINGS);
        }
        let findings = findings.into_iter().map(|written| written.into_finding(reviewer, &mut notes)).collect();
        Ok(Self { summary: text::clip(summary.trim(), LONGEST_TEXT), findings, notes })
    }
}

impl WrittenFinding {
    fn into_finding(self, reviewer: Agent, notes: &mut Vec<String>) -> ReviewFinding {
        let file = one_line(&self.file, LONGEST_PATH);
        let line = self.line as u32;
        let mut repro = self.repro.filter(|command| !command.trim().is_empty());
        if repro.take_if(|command| command.len() > LONGEST_REPRO || command.contains('\0')).is_some() {
            notes.push(format!(
                "The repro for {file}:{line} was left out: it has a NUL, or over {LONGEST_REPRO} bytes."
            ));
        }
        ReviewFinding {
            severity: self.severity,
            title: one_line(self.title.trim(), LONGEST_TITLE),
            file,
            line,
            detail: text::clip(self.detail.trim(), LONGEST_TEXT),
            repro,
            found_by: vec![reviewer],
            located: false,
            evidence: None,
            repro_output: None,
        }
    }
}

/// A line end would let one finding pass for two in a list.
fn one_line(words: &str, bytes: usize) -> String {
    text::clip(words, bytes).replace(char::is_control, " ")
}
