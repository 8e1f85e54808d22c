//! Runs the findings' repros, each in a fresh copy and a sandbox, with the change and then without it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::part::Part;
use super::{POLL, Panel};
use crate::bell::Bell;
use crate::engine::Opening;
use crate::review::{Copies, Side};
use crate::{Evidence, Failure, ReviewFinding, VerificationStatus, text};

const MOST_REPROS: usize = 10;
/// No repro starts once they have taken this many times the limit of one run.
const TIME_LIMITS_IN_ALL: u32 = 5;
const OUTPUT_BYTES: usize = 1000;

/// What a repro's runs on both sides have shown.
#[derive(Clone)]
struct Shown {
    evidence: Evidence,
    output: Option<String>,
}

enum Ran {
    Passed,
    Failed { output: String },
}

/// Why a repro shows nothing.
enum Inconclusive {
    TimedOut,
    /// No other would fare better.
    CannotRun(String),
    CalledOff,
}

impl Panel<'_> {
    /// Gives each finding its evidence. The most severe go first, and a command that several give is run once.
    pub(super) fn check(&mut self, findings: &mut [ReviewFinding]) {
        findings.sort_by_key(|finding| finding.severity);
        let limit = self.review.repro_timeout;
        let in_all = limit.saturating_mul(TIME_LIMITS_IN_ALL);
        let began = Instant::now();
        // By command. One that ran out of time has shown nothing.
        let mut tried: BTreeMap<String, Option<Shown>> = BTreeMap::new();
        let mut left_out = 0;
        for finding in findings {
            let Some(command) = finding.repro.clone() else { continue };
            if !tried.contains_key(&command) {
                if tried.len() == MOST_REPROS || began.elapsed() > in_all {
                    left_out += 1;
                    continue;
                }
                let place = format!("{}:{}", finding.file, finding.line);
                self.show_activity(&format!("checking {place}"));
                let shown = match self.try_both_sides(&command, limit) {
                    Ok(shown) => Some(shown),
                    Err(Inconclusive::TimedOut) => {
                        let cure = "dispatch.repro_timeout_seconds in config.toml gives it longer";
                        self.note(format!("The repro for {place} was stopped after {limit:?}; {cure}."));
                        None
                    }
                    Err(Inconclusive::CannotRun(cause)) => return self.note(format!("Repros were not run: {cause}")),
                    Err(Inconclusive::CalledOff) => return,
                };
                tried.insert(command.clone(), shown);
            }
            if let Some(Shown { evidence, output }) = tried.get(&command).cloned().flatten() {
                finding.evidence = Some(evidence);
                finding.repro_output = output;
            }
        }
        if left_out > 0 {
            self.note(format!(
                "{left_out} of the least severe repros went unrun: a review runs {MOST_REPROS} at most, and starts \
                 none after {in_all:?} of them."
            ));
        }
    }

    fn try_both_sides(&mut self, command: &str, limit: Duration) -> Result<Shown, Inconclusive> {
        let Ran::Failed { output } = self.run_repro(command, Side::With, limit)? else {
            return Ok(Shown { evidence: Evidence::NotReproduced, output: None });
        };
        let evidence = match self.run_repro(command, Side::Without, limit)? {
            Ran::Passed => Evidence::Confirmed,
            Ran::Failed { .. } => Evidence::FailsWithoutChangeToo,
        };
        let output = text::tail(&output, OUTPUT_BYTES);
        Ok(Shown { evidence, output: (!output.is_empty()).then(|| output.to_owned()) })
    }

    /// To the engine it is a task that has only a check, and so it never runs without a sandbox.
    fn run_repro(&mut self, command: &str, side: Side, limit: Duration) -> Result<Ran, Inconclusive> {
        let review = self.spec;
        let options = self.options;
        if review.is_called_off() {
            return Err(Inconclusive::CalledOff);
        }
        // No agent's name has a dot.
        let copy = Copies::path(&review.task_id, "repro.copy", options);
        let made = self.copies.make(&copy, &self.review.change, side);
        made.map_err(|error| Inconclusive::CannotRun(error.to_string()))?;

        self.repro_runs += 1;
        let part = Part::named(&format!("repro.{}", self.repro_runs), &review.task_id, &review.folder);
        let mut spec = part.spec(review, &copy);
        spec.terms.verify = Some(command.to_owned());
        spec.terms.timeout_seconds = limit.as_secs_f64();
        let sleeper = Bell::common(options).sleeper();
        Part::start(spec, Opening::Reported(String::new()), options)
            .map_err(|refusal| Inconclusive::CannotRun(refusal.verdict.result))?;
        let outcome = loop {
            if let Some(outcome) = part.outcome(options) {
                break outcome;
            }
            if review.folder.is_cancelled() {
                part.cancel();
            }
            sleeper.sleep(POLL);
        };
        let heading = match side {
            Side::With => "repro, with the change",
            Side::Without => "repro, without the change",
        };
        self.add_to_transcript(heading, &part);

        match outcome.verification {
            _ if outcome.cancelled => Err(Inconclusive::CalledOff),
            _ if outcome.verdict.failure == Some(Failure::Timeout) => Err(Inconclusive::TimedOut),
            Some(check) if check.status == VerificationStatus::Passed => Ok(Ran::Passed),
            Some(check) if check.status == VerificationStatus::Failed => Ok(Ran::Failed { output: check.output }),
            Some(check) => Err(Inconclusive::CannotRun(check.output)),
            None => Err(Inconclusive::CannotRun(outcome.verdict.result)),
        }
    }
}
