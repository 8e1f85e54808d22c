//! A workspace, worded for people.

use std::cmp::Reverse;

use cempala_core::{Cempala, Options, Overview, Protection, Reservation, Session, TaskSummary};

use super::mail_view;
use super::task_view::{self, short_task_id, tilde};
use crate::terminal::{Column, Page, Span, count, time};

/// How much of the past `status` shows.
const LATEST: usize = 5;
/// A section takes a gap and its titles.
const SECTION_ROWS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Sessions,
    Reservations,
    Tasks,
    Mail,
    Decisions,
    Handoffs,
}

impl Section {
    const ALL: [Self; 6] =
        [Self::Sessions, Self::Reservations, Self::Tasks, Self::Mail, Self::Decisions, Self::Handoffs];
}

/// A number of items for each of [`Section::ALL`].
type Counts = [usize; Section::ALL.len()];

pub struct View<'a> {
    overview: &'a Overview,
    options: &'a Options,
}

impl<'a> View<'a> {
    pub fn new(overview: &'a Overview, cempala: &'a Cempala) -> Self {
        Self { overview, options: cempala.options() }
    }

    /// All of the present, and a little of the past.
    pub fn report(&self, page: &mut Page) {
        self.title(page, None);
        let shown = Section::ALL.map(|section| match section {
            Section::Tasks | Section::Mail => self.length(section).min(self.current(section) + LATEST),
            _ => self.length(section),
        });
        self.sections(page, shown);
        if !self.overview.elsewhere.is_empty() {
            let folders: Vec<_> = self.overview.elsewhere.iter().map(|folder| tilde(folder, self.options)).collect();
            page.gap();
            page.fact(Span::default(), 0, &format!("Sessions are open elsewhere: {}", folders.join(", ")));
        }
    }

    /// As much as fits in `rows`: first what is going on and the latest mail, then the rest.
    pub fn fill(&self, page: &mut Page, rows: usize, hint: &str) {
        self.title(page, Some(hint));
        let most_important = Section::ALL.map(|section| match section {
            Section::Mail => self.length(section).min(LATEST),
            _ => self.current(section),
        });
        let everything = Section::ALL.map(|section| self.length(section));

        let mut shown = Counts::default();
        let rows_below_title = rows.saturating_sub(1);
        let rows_left = self.share_rows(rows_below_title, &mut shown, most_important);
        self.share_rows(rows_left, &mut shown, everything);
        self.sections(page, shown);
    }

    /// Gives each section one more item in turn, up to `wanted`, until none fits. Returns the rows that are left.
    fn share_rows(&self, mut rows: usize, shown: &mut Counts, wanted: Counts) -> usize {
        loop {
            let rows_before = rows;
            for (at, section) in Section::ALL.into_iter().enumerate() {
                let height = self.height(section, shown[at]);
                if shown[at] < wanted[at] && height <= rows {
                    shown[at] += 1;
                    rows -= height;
                }
            }
            if rows == rows_before {
                return rows;
            }
        }
    }

    /// How many rows a section grows by with this item.
    fn height(&self, section: Section, item: usize) -> usize {
        let mut rows = 1;
        if item == 0 {
            rows += SECTION_ROWS;
        }
        if section == Section::Tasks
            && let Some(task) = self.overview.tasks.get(item)
            && task_view::activity(task, &self.overview.activities).is_some()
        {
            rows += 1;
        }
        rows
    }

    fn length(&self, section: Section) -> usize {
        match section {
            Section::Sessions => self.overview.sessions.len(),
            Section::Reservations => self.overview.reservations.len(),
            Section::Tasks => self.overview.tasks.len(),
            Section::Mail => self.overview.mail.len(),
            Section::Decisions => self.overview.decisions.len(),
            Section::Handoffs => self.overview.handoffs.len(),
        }
    }

    /// How many of a section's first items are about now, and not about the past.
    fn current(&self, section: Section) -> usize {
        match section {
            Section::Sessions | Section::Reservations => self.length(section),
            Section::Tasks => self.overview.tasks.iter().filter(|task| task.status.is_in_flight()).count(),
            Section::Mail | Section::Decisions | Section::Handoffs => 0,
        }
    }

    /// Its counts are true even where a section is cut short.
    fn title(&self, page: &mut Page, hint: Option<&str>) {
        let mut facts = vec![count(self.length(Section::Sessions), "session")];
        let reserved = self.length(Section::Reservations);
        if reserved > 0 {
            let protection = if self.overview.protection == Protection::Guarded { "guarded" } else { "advisory" };
            facts.push(format!("{reserved} reserved ({protection})"));
        }
        let in_flight = self.current(Section::Tasks);
        if in_flight > 0 {
            facts.push(count(in_flight, "open task"));
        }
        if let Some(hint) = hint {
            facts.push(hint.into());
        }
        let facts = Span::dim(format!(" · {}", facts.join(" · ")));
        let folder = page.fit_beside(Span::bold(tilde(&self.overview.folder, self.options)), &facts);
        page.line([folder, facts]);
    }

    fn sections(&self, page: &mut Page, shown: Counts) {
        let Overview { sessions, reservations, tasks, activities, mail, decisions, handoffs, .. } = self.overview;
        if Section::ALL.iter().all(|section| self.length(*section) == 0) {
            page.gap();
            page.say("No agent is at work in this workspace, and there is no recent mail.");
        }
        for (section, rows) in Section::ALL.into_iter().zip(shown).filter(|(_, rows)| *rows > 0) {
            page.gap();
            match section {
                Section::Sessions => self.session_table(page, &sessions[..rows]),
                Section::Reservations => reservation_table(page, &reservations[..rows]),
                Section::Tasks => task_view::table(page, &by_age(&tasks[..rows]), activities),
                Section::Mail => mail_view::table(page, &mail[..rows]),
                Section::Decisions => mail_view::standing_table(page, "DECISION", &decisions[..rows]),
                Section::Handoffs => mail_view::standing_table(page, "HANDOFF", &handoffs[..rows]),
            }
        }
    }

    fn session_table(&self, page: &mut Page, sessions: &[Session]) {
        let row = |session: &Session| {
            let doing = match (&session.intent, &session.task_id) {
                (Some(intent), _) => match &intent.state {
                    Some(state) => Span::plain(format!("{state}: {}", intent.summary)),
                    None => Span::plain(&intent.summary),
                },
                (None, Some(task)) => Span::dim(format!("working on task {}", short_task_id(task))),
                (None, None) => Span::default(),
            };
            let checkout = camino::Utf8Path::new(&session.checkout);
            let other_worktree = if checkout == self.overview.folder { None } else { checkout.file_name() };
            [
                Span::plain(&session.session_id),
                Span::plain(other_worktree.unwrap_or_default()),
                Span::plain(session.branch.as_deref().unwrap_or_default()),
                Span::dim(time::distance(session.opened_at)),
                doing,
            ]
        };
        let columns = [
            Column::text("SESSION", 18),
            Column::text("WORKTREE", 12),
            Column::text("BRANCH", 12),
            Column::number("AGE"),
            Column::text("DOING", 20),
        ];
        page.table(columns, sessions.iter().map(row));
    }
}

/// The overview has the latest to end first, but a table's AGE counts from when a task was made.
fn by_age(tasks: &[TaskSummary]) -> Vec<TaskSummary> {
    let mut tasks = tasks.to_vec();
    tasks.sort_by_key(|task| (!task.status.is_in_flight(), Reverse(task.created_at)));
    tasks
}

fn reservation_table(page: &mut Page, reservations: &[Reservation]) {
    let row = |held: &Reservation| {
        [
            Span::plain(format!("{}{}", held.resource, if held.shared { " (shared)" } else { "" })),
            Span::plain(&held.session_id),
            Span::dim(time::distance(held.expires_at)),
            Span::plain(held.reason.as_deref().unwrap_or_default()),
        ]
    };
    let columns =
        [Column::text("RESERVED", 30), Column::text("BY", 18), Column::number("LEFT"), Column::text("REASON", 10)];
    page.table(columns, reservations.iter().map(row));
}
