//! Who is calling: finding a caller among those that this process knows, and opening its session.

use std::fs::File;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;

use super::notebook::Notebook;
use crate::error::IoContext;
use crate::options::TASK_VARIABLE;
use crate::repo::Workspace;
use crate::store::{Reader, SessionRow};
use crate::{Caller, Options, Result, agents, files, now, presence};

/// The name of a worker whose task is not in the notebook.
const UNKNOWN_WORKER: &str = "worker";

/// A caller as the notebook knows it: who and where it is and, once it is present, its session.
pub(crate) struct Participant {
    pub agent: String,
    pub project: Utf8PathBuf,
    pub workspace: Workspace,
    /// The task whose run this process is part of.
    pub worker_of: Option<String>,
    conversation: Mutex<Option<String>>,
    session: Option<OpenSession>,
}

struct OpenSession {
    row: SessionRow,
    /// Others tell by this lock that the session's process lives.
    _presence: File,
}

/// When a caller that has no session is given one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionNeed {
    /// If it is present, or a worker.
    IfPresent,
    Always,
}

impl Participant {
    pub fn session(&self) -> Option<&str> {
        self.session_row().map(|row| row.id.as_str())
    }

    pub(super) fn session_row(&self) -> Option<&SessionRow> {
        self.session.as_ref().map(|open| &open.row)
    }

    /// A session that opened before its client had named the conversation is that conversation's.
    fn may_have_conversation_of(&self, caller: &Caller) -> bool {
        let conversation = self.conversation.lock();
        conversation.is_none() || caller.conversation.is_none() || *conversation == caller.conversation
    }

    /// This caller, acting as `agent`.
    pub fn reader(&self, agent: String) -> Reader {
        let session = self.session().unwrap_or_default().to_owned();
        let workspace = self.workspace.id.clone();
        Reader { agent, session, workspace, is_worker: self.worker_of.is_some() }
    }
}

/// A session's id is its agent's, `@` and six hex digits, so that mail to it finds that agent after it has closed.
pub(in crate::ops) fn agent_of_session(id: &str) -> Option<&str> {
    let (agent, tag) = id.rsplit_once('@')?;
    let is_tag = tag.len() == 6 && tag.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_tag && !agent.is_empty()).then_some(agent)
}

impl Notebook {
    /// It has a session if the caller is present or a worker, or has ever needed one.
    pub(super) async fn participant(
        &self,
        options: &Options,
        caller: &Caller,
        need: SessionNeed,
    ) -> Result<Arc<Participant>> {
        let project = caller.project.as_ref().unwrap_or(&options.project);
        let worker_of = options.var(TASK_VARIABLE);
        // What a worker may see is known by its session.
        let needs_session = need == SessionNeed::Always || caller.present || worker_of.is_some();
        let mut participants = self.participants.lock().await;
        let is_callers = |participant: &&Arc<Participant>| {
            participant.may_have_conversation_of(caller)
                && (worker_of.is_some() || participant.agent == caller.agent)
                && participant.project == *project
                && (participant.session.is_some() || !needs_session)
        };
        if let Some(participant) = participants.iter().rev().find(is_callers) {
            self.resume_if_quit(participant, project).await?;
            self.learn_conversation(participant, caller).await?;
            return Ok(participant.clone());
        }
        // A worker is the agent that was started, whatever its client calls itself.
        let agent = match worker_of {
            Some(task_id) => self.store.read(|db| db.worker_agent(task_id))?.unwrap_or_else(|| UNKNOWN_WORKER.into()),
            None => caller.agent.clone(),
        };
        let mut participant = Participant {
            agent,
            project: project.clone(),
            workspace: Workspace::of(&files::resolve(project)),
            worker_of: worker_of.map(str::to_owned),
            conversation: Mutex::new(caller.conversation.clone()),
            session: None,
        };
        if needs_session {
            self.open_session(&mut participant, options, caller).await?;
        }
        let participant = Arc::new(participant);
        participants.push(participant.clone());
        Ok(participant)
    }

    /// A session that was closed when its terminal quit is open again once it calls.
    async fn resume_if_quit(&self, participant: &Participant, project: &Utf8Path) -> Result<()> {
        let Some(row) = participant.session_row() else { return Ok(()) };
        if row.terminals.is_empty() || self.store.read(|db| db.is_open(&row.id))? {
            return Ok(());
        }
        let project = files::resolve(project);
        self.store.write(|db| presence::resume(db, &row.agent, &project, |quit| quit.id == row.id)).await
    }

    async fn learn_conversation(&self, participant: &Participant, caller: &Caller) -> Result<()> {
        let is_unnamed = participant.conversation.lock().is_none();
        if is_unnamed
            && let Some(session) = participant.session()
            && let Some(named) = &caller.conversation
        {
            self.store.write(|db| db.name_conversation(session, named)).await?;
            *participant.conversation.lock() = Some(named.clone());
        }
        Ok(())
    }

    async fn open_session(&self, participant: &mut Participant, options: &Options, caller: &Caller) -> Result<()> {
        let attended_host = if participant.worker_of.is_none() { caller.host_pid } else { None };
        let terminals = find_terminals(participant, attended_host).await?;
        let token = uuid::Uuid::new_v4().simple().to_string();
        let folder = options.state_dir.join("sessions");
        let presence = folder.join(&token);
        let lock =
            files::create_private_dir(&folder).and_then(|()| files::hold_lock(&presence)).at("create", &presence)?;
        let row = SessionRow {
            id: format!("{}@{}", participant.agent, &token[..6]),
            agent: participant.agent.clone(),
            workspace: participant.workspace.id.clone(),
            checkout: participant.workspace.root.to_string(),
            presence: presence.to_string(),
            conversation: caller.conversation.clone(),
            host_pid: caller.host_pid,
            task_id: participant.worker_of.clone(),
            opened_at: now(),
            terminals,
            ..SessionRow::default()
        };
        participant.session = Some(OpenSession { row: row.clone(), _presence: lock });
        let reader = participant.reader(row.agent.clone());
        let opened = self.store.write(|db| {
            // So that dead sessions never pile up.
            db.sweep_all_sessions()?;
            db.forget_ended_sessions()?;
            db.note_identity(&row.agent)?;
            db.open_session(&row)?;
            if reader.is_worker { db.adopt_task_mail(&row) } else { db.adopt_workspace_mail(&reader) }
        });
        opened.await.inspect_err(|_| drop(std::fs::remove_file(&presence)))?;
        self.bell.ring();
        Ok(())
    }
}

/// This can read the whole process table.
async fn find_terminals(participant: &Participant, host: Option<u32>) -> Result<Vec<u32>> {
    if host.is_none() {
        return Ok(Vec::new());
    }
    let agent = participant.agent.clone();
    let project = participant.project.clone();
    super::handle::off_executor(move || agents::terminals(&agent, host, &project)).await
}
