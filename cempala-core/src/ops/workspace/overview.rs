//! A person's view: everybody's work and mail, seen without disturbing it.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::status;
use crate::ops::Protection;
use crate::ops::call::waiter::Waiter;
use crate::ops::call::{Call, paging};
use crate::ops::mail::read::PREVIEW_BYTES;
use crate::run::RunFolder;
use crate::store::{Db, Letter, Reader};
use crate::{Message, Progress, Reservation, Result, Session, TaskSummary, text};

const RECENT: u32 = 20;
const MOST_IN_FLIGHT: u32 = 500;
/// No bell rings for a killed session, a lapsed reservation or mail that is read.
const IDLE_POLL: Duration = Duration::from_secs(2);
/// Nor for a run's next activity.
const RUN_POLL: Duration = Duration::from_millis(500);
/// The bell rings for every workspace, so a busy one elsewhere must not keep this view looking.
const REST: Duration = Duration::from_millis(20);

request! {
    /// The arguments of [`Cempala::overview`](crate::Cempala::overview).
    pub struct OverviewRequest {
        required {}
        optional {
            /// The last reply's `version`. Such a call continues one look, and is not audited again.
            version: String,
            /// How long to wait for the view to differ from `version`; by default not at all.
            wait_seconds: f64,
        }
    }
}

record! {
    /// What goes on in the caller's workspace.
    pub struct Overview {
        /// The checkout, or the folder outside a repository.
        pub folder: String,
        /// The open sessions.
        pub sessions: Vec<Session>,
        /// The reservations in force.
        pub reservations: Vec<Reservation>,
        /// Whether they are enforced.
        pub protection: Protection,
        /// Up to 500 tasks in flight and then the latest others, each newest first.
        pub tasks: Vec<TaskSummary>,
        /// What the agent of each running task is doing.
        pub activities: Vec<Progress>,
        /// The start of each recipient's copy of the latest mail that was sent from here, newest first.
        pub mail: Vec<Message>,
        /// The latest handoffs, newest first.
        pub handoffs: Vec<Message>,
        /// The decisions that stand, newest first.
        pub decisions: Vec<Message>,
        /// The folders of the sessions that are open in other workspaces.
        pub elsewhere: Vec<String>,
        /// Differs whenever anything above does.
        pub version: String,
    }
}

pub(in crate::ops) async fn overview(call: &Call<'_>, request: OverviewRequest) -> Result<Overview> {
    if request.version.is_some() {
        call.leave_unaudited();
    }
    let me = call.me()?;
    let participant = call.participant()?;
    let mut waiter = Waiter::new(call, call.deadline(request.wait_seconds, 0.0));
    loop {
        // The write lock is taken only when there is a run to settle.
        if call.read(|db| db.runs())?.into_iter().any(|(_, folder)| RunFolder::new(folder).has_ended()) {
            call.settle_ended_runs().await?;
        }
        let overview = call.read(|db| look(db, &me, participant.workspace.root.as_str()))?;
        let poll = if overview.activities.is_empty() { IDLE_POLL } else { RUN_POLL };
        if request.version.as_ref() != Some(&overview.version) || waiter.is_over() {
            return Ok(overview);
        }
        tokio::time::sleep(REST).await;
        waiter.sleep(Some(poll)).await;
    }
}

fn look(db: &Db, me: &Reader, folder: &str) -> Result<Overview> {
    let status::Status { sessions, reservations, protection, handoffs, decisions, .. } =
        status::gather(db, me, db.sessions_in(&me.workspace)?, None)?;
    let mut tasks = db.tasks_in_flight(&me.workspace, MOST_IN_FLIGHT)?;
    let mut activities = Vec::new();
    for (task_id, run) in db.runs()? {
        if tasks.iter().any(|task| task.task_id == task_id) {
            let activity = RunFolder::new(run).activity().unwrap_or_else(|| "starting".into());
            activities.push(Progress { task_id: Some(task_id), activity });
        }
    }
    tasks.extend(db.recent_tasks(&me.workspace, RECENT)?.into_iter().filter(|task| !task.status.is_in_flight()));
    let preview = |letter: Letter| paging::preview(letter.message, PREVIEW_BYTES);
    let others = db.all_sessions()?.into_iter().filter(|open| open.workspace != me.workspace);
    let elsewhere: BTreeSet<_> = others.map(|open| open.checkout).collect();
    let overview = Overview {
        folder: folder.into(),
        sessions,
        reservations,
        protection,
        tasks,
        activities,
        mail: db.recent_mail(&me.workspace, RECENT, preview)?,
        handoffs,
        decisions,
        elsewhere: elsewhere.into_iter().collect(),
        version: String::new(),
    };
    let mut hasher = DefaultHasher::new();
    text::json(&overview).hash(&mut hasher);
    Ok(Overview { version: format!("{:016x}", hasher.finish()), ..overview })
}
