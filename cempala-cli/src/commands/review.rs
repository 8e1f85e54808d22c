//! `cempala review`.

use std::io::{self, IsTerminal};

use camino::{Utf8Path, Utf8PathBuf};
use cempala_core::{Cempala, Evidence, Result, ReviewFinding, ReviewRequest, Severity, Task, TaskStatus};

use super::follow::{Follow, LONGEST_WAIT_SECONDS, OnInterrupt};
use super::offer::Offer;
use super::task_view::{self, short_task_id};
use crate::terminal::{Exit, Format, Page, Span, count, one_line};

#[derive(clap::Args)]
pub struct Review {
    /// Who reviews; several work at once [default: the config's, or one that is installed]
    #[arg(value_name = "AGENT", value_delimiter = ',', value_parser = Offer::agents())]
    reviewers: Vec<String>,
    /// Review all since the merge base with this ref, uncommitted work too
    #[arg(long, value_name = "REF", group = "target", allow_hyphen_values = true)]
    base: Option<String>,
    /// Review one commit, or those of A..B
    #[arg(long, value_name = "REV", group = "target", allow_hyphen_values = true)]
    commit: Option<String>,
    /// Review what this task changed
    #[arg(long, value_name = "ID", group = "target", alias = "task-id")]
    task: Option<String>,
    /// What to look at above all
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    focus: Option<String>,
    /// Exit with 1 if a finding is at least this severe
    #[arg(long, value_name = "SEVERITY")]
    #[arg(value_parser = Offer::of(Severity::ALL.iter().map(|severity| severity.as_str())).parsed::<Severity>())]
    fail_on: Option<Severity>,
    /// A folder of the repository [default: this one]
    #[arg(short = 'C', long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    cwd: Option<String>,
    /// The model of a single reviewer, as its CLI names it
    #[arg(short, long)]
    model: Option<String>,
    /// Reasoning effort, as the reviewers' CLIs name it
    #[arg(long)]
    effort: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Review {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let mut request = ReviewRequest::new().wait_seconds(LONGEST_WAIT_SECONDS);
        if !self.reviewers.is_empty() {
            request.reviewers = Some(self.reviewers);
        }
        request.base = self.base;
        request.commit = self.commit;
        request.task_id = self.task;
        request.focus = self.focus;
        request.cwd = self.cwd;
        request.model = self.model;
        request.effort = self.effort;

        let follow = Follow { cempala, who: "review", on_interrupt: OnInterrupt::Cancel };
        let followed = follow.new_task(async |cempala| cempala.review(request).await).await?;
        let exit = followed.exit();
        let Some(task) = followed.task() else { return Ok(exit) };
        let here = current_folder().unwrap_or_else(|| cempala.options().project.clone());
        self.format.show(task, |page, task| list_findings(page, task, &here))?;

        let failing = self.fail_on.map_or(0, |severity| count_at_least(task, severity));
        if !self.format.json {
            report(cempala, task, failing);
        }
        Ok(if exit == Exit::Done && failing > 0 { Exit::Failed } else { exit })
    }
}

fn current_folder() -> Option<Utf8PathBuf> {
    std::env::current_dir().ok()?.try_into().ok()
}

fn count_at_least(task: &Task, severity: Severity) -> usize {
    // The most severe sorts first.
    findings(task).iter().filter(|finding| finding.severity <= severity).count()
}

fn findings(task: &Task) -> &[ReviewFinding] {
    task.findings.as_deref().unwrap_or_default()
}

/// A program gets one line for each and nothing else, so that no reviewer's text can pass for a finding.
fn list_findings(page: &mut Page, task: &Task, here: &Utf8Path) {
    for finding in findings(task) {
        let mut shown = finding.clone();
        shown.file = path_from(here, task.cwd.as_ref(), &finding.file);
        let line = one_line(&shown.to_string());
        if !io::stdout().is_terminal() {
            page.verbatim(&line);
            continue;
        }
        let place = one_line(&format!("{}:{}: ", shown.file, shown.line));
        let label = if finding.evidence == Some(Evidence::Confirmed) { Span::bad(&place) } else { Span::bold(&place) };
        page.field(label, place.chars().count(), line.strip_prefix(&place).unwrap_or(&line));
        page.quote(&finding.detail);
        if let Some(repro) = &finding.repro {
            page.quote(&format!("Repro: {repro}"));
        }
        page.gap();
    }
}

/// `file`, which is relative to `root`, as an editor in the folder `here` can open it. From outside `root`, that is its
/// absolute path.
fn path_from(here: &Utf8Path, root: &Utf8Path, file: &str) -> String {
    let Ok(below) = here.strip_prefix(root) else { return root.join(file).into() };
    let shared = below.iter().zip(file.split('/')).take_while(|(folder, name)| folder == name).count();
    let up = below.iter().skip(shared).map(|_| "..");
    up.chain(file.split('/').skip(shared)).collect::<Vec<_>>().join("/")
}

/// For the person, on standard error.
fn report(cempala: &Cempala, task: &Task, failing: usize) {
    let mut page = Page::stderr();
    // The headline comes first, so that the summary is not taken for more of the last finding.
    task_view::headline(&mut page, task);
    page.quote(before_findings(&task_view::result(task).unwrap_or_default(), task));
    task_view::outcome(&mut page, task, cempala.options(), task_view::FILES_IN_BRIEF);
    if task.status == TaskStatus::Completed && !findings(task).is_empty() && !io::stdout().is_terminal() {
        task_view::field(&mut page, "details", &format!("cempala show {}", short_task_id(&task.task_id)));
    }
    if failing > 0 {
        task_view::field(&mut page, "fails", &format!("on {}, by --fail-on", count(failing, "finding")));
    }
    page.print();
}

/// The result ends in the findings, which have been printed already.
fn before_findings<'a>(result: &'a str, task: &Task) -> &'a str {
    if let Some(first) = findings(task).first()
        && let Some((opening, _)) = result.split_once(&format!("\n\n{first}"))
    {
        return opening;
    }
    result
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_given_from_the_current_folder() {
        let from = |here: &str, file| path_from(here.as_ref(), "/p".as_ref(), file);
        assert_eq!(from("/p", "src/a.rs"), "src/a.rs");
        assert_eq!(from("/p/src", "src/a.rs"), "a.rs");
        assert_eq!(from("/p/docs/en", "src/a.rs"), "../../src/a.rs");
        assert_eq!(from("/other", "src/a.rs"), "/p/src/a.rs");
    }
}
