//! Words the reports of `install`, `uninstall` and `doctor` for people.

use cempala_core::{Agent, Diagnosis, Finding, Health, Options, ProbeResult, SetupReport, SetupStep, StepStatus};

use crate::terminal::{Page, Span};

/// The widths of the labels, beside which the details are wrapped.
const STEP_MARGIN: usize = 22;
const FINDING_MARGIN: usize = 25;

pub struct View {
    /// With its final separator.
    home: String,
}

impl View {
    pub fn new(options: &Options) -> Self {
        Self { home: options.home.join("").into() }
    }

    pub fn steps(&self, page: &mut Page, report: &SetupReport) {
        for step in &report.steps {
            let subject =
                Agent::named(&step.subject).map_or_else(|| step.subject.clone(), |agent| agent.title().into());
            let label = |mark| format!("{subject:<13}{mark:<9}");
            let label = match step.status {
                StepStatus::Changed if report.dry_run => Span::active(label("would")),
                StepStatus::Changed => Span::good(label("done")),
                StepStatus::Unchanged => Span::dim(label("ok")),
                StepStatus::Skipped => Span::warning(label("skipped")),
                _ => Span::bad(label("FAILED")),
            };
            self.row(page, label, STEP_MARGIN, &step.detail, step.by_hand.as_deref());
        }
    }

    pub fn installed(&self, page: &mut Page, report: &SetupReport) {
        let has_changed = report.steps.iter().any(|step| step.status == StepStatus::Changed);
        let verdict = if !report.complete {
            "Installed, except for what failed above. Restart your agents."
        } else if has_changed {
            "Installed. Restart your agents; in a new terminal, `cempala doctor` checks all."
        } else {
            "Already installed; nothing was changed."
        };
        self.conclude(page, report, verdict);
    }

    pub fn uninstalled(&self, page: &mut Page, report: &SetupReport) {
        let verdict = if report.complete {
            "Uninstalled. Agents that are still open keep Cempala until they restart."
        } else {
            "Only partly uninstalled. Put right what failed, then run this again."
        };
        self.conclude(page, report, verdict);
    }

    pub fn warn_of(&self, step: &SetupStep) {
        Page::remark(&self.shorten(&format!("--purge will now {}. This cannot be undone.\n", step.detail)));
    }

    pub fn diagnosis(&self, page: &mut Page, diagnosis: &Diagnosis) {
        self.findings(page, concat!("Cempala ", env!("CARGO_PKG_VERSION")), &diagnosis.findings, &[]);
        for found in &diagnosis.agents {
            self.findings(page, found.agent.title(), &found.findings, &found.probes);
        }
        page.say(if diagnosis.healthy { "No faults." } else { "There are faults; see above." });
    }

    fn findings(&self, page: &mut Page, title: &str, findings: &[Finding], probes: &[ProbeResult]) {
        page.line([Span::bold(title)]);
        for Finding { topic, health, detail, cure, .. } in findings {
            let label = |mark| format!("  {topic:<14}{mark:<9}");
            let label = match health {
                Health::Good => Span::good(label("ok")),
                Health::Warning => Span::warning(label("warning")),
                _ => Span::bad(label("FAULT")),
            };
            self.row(page, label, FINDING_MARGIN, detail, cure.as_deref());
            if topic == "sandbox" {
                for ProbeResult { probe, outcome, .. } in probes {
                    let label = Span::dim(format!("    {:<8}{outcome:<13}", "probe"));
                    self.row(page, label, FINDING_MARGIN, probe, None);
                }
            }
        }
        page.gap();
    }

    fn conclude(&self, page: &mut Page, report: &SetupReport, verdict: &str) {
        self.steps(page, report);
        page.gap();
        page.say(if report.dry_run { "This was a dry run; nothing was changed." } else { verdict });
    }

    fn row(&self, page: &mut Page, label: Span, margin: usize, detail: &str, advice: Option<&str>) {
        page.field(label, margin, &self.shorten(detail));
        if let Some(advice) = advice {
            let (sentence, snippet) = advice.split_once('\n').unwrap_or((advice, ""));
            page.field(Span::default(), margin, &self.shorten(sentence));
            page.verbatim(snippet);
        }
    }

    /// Writes the home folder as `~` where a word starts with it.
    fn shorten(&self, text: &str) -> String {
        if cfg!(windows) || self.home == "/" {
            return text.into();
        }
        // With a space before it, the first word is like any other.
        let shortened = format!(" {text}").replace(&format!(" {}", self.home), " ~/");
        shortened[1..].to_owned()
    }
}
