//! What one process keeps open: the notebook, and the sessions that it holds in it.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use camino::Utf8PathBuf;
use parking_lot::Mutex;

use crate::bell::Bell;
use crate::config::Config;
use crate::error::IoContext;
use crate::ops::tasks::questions::ShownQuestions;
use crate::options::TASK_VARIABLE;
use crate::repo::Workspace;
use crate::store::{AuditRow, Presence, Reader, SessionRow, Store};
use crate::{Caller, Options, Result, agents, files, now, presence};

/// The name of a worker whose task is not in the notebook.
const UNKNOWN_WORKER: &str = "worker";

pub(crate) struct Notebook {
    pub(in crate::ops) store: Store,
    /// As it was at opening. Policy reads the file again for each verdict.
    pub(in crate::ops) config: Config,
    pub(in crate::ops) bell: Bell,
    /// Audit rows that met a locked or full notebook, kept for the next write.
    pub(super) unwritten: Mutex<Vec<AuditRow>>,
    pub(in crate::ops) shown_questions: Mutex<ShownQuestions>,
    /// An abandoned undo or apply could not be finished, and is not tried again on every call.
    pub(in crate::ops) has_failed_to_resume: AtomicBool,
    participants: tokio::sync::Mutex<Vec<Arc<Participant>>>,
}

/// A caller as the notebook knows it: who and where it is and, once it is present, its session.
pub(crate) struct Participant {
    pub agent: String,
    pub project: Utf8PathBuf,
    pub workspace: Workspace,
    /// The task whose run this process is part of.
    pub worker_of: Option<String>,
    conversation: Mutex<Option<String>>,
    session: Option<(SessionRow, File)>,
}

impl Participant {
    pub fn session(&self) -> Option<&str> {
        self.session.as_ref().map(|(row, _)| row.id.as_str())
    }

    /// This caller, acting as `agent`.
    pub fn reader(&self, agent: String) -> Reader {
        let (session, workspace) = (self.session().unwrap_or_default().into(), self.workspace.id.clone());
        Reader { agent, session, workspace, is_worker: self.worker_of.is_some() }
    }
}

/// A session's id is its agent's, `@` and six hex digits, so that mail to it finds that agent after it has closed.
pub(in crate::ops) fn agent_of_session(id: &str) -> Option<&str> {
    let is_tag = |tag: &str| tag.len() == 6 && tag.bytes().all(|byte| byte.is_ascii_hexdigit());
    id.rsplit_once('@').filter(|(agent, tag)| !agent.is_empty() && is_tag(tag)).map(|(agent, _)| agent)
}

impl Notebook {
    pub fn open(options: &Options) -> Result<Self> {
        let config = Config::load(options)?;
        let state = &options.state_dir;
        // A folder that others use too, such as /tmp, keeps its mode; what Cempala puts in it is private anyway.
        if options.home.starts_with(state) || files::is_shared(state) || files::make_private(state).is_err() {
            files::create_private_dir(state).at("create", state)?;
        }
        let store = Store::open(&config.db_path, &presence::System)?;
        Ok(Self {
            store,
            config,
            bell: Bell::common(options),
            unwritten: Mutex::default(),
            shown_questions: Mutex::default(),
            has_failed_to_resume: AtomicBool::new(false),
            participants: Default::default(),
        })
    }

    /// It has a session if the caller is present or a worker, or has ever needed one.
    pub async fn participant(
        &self,
        options: &Options,
        caller: &Caller,
        needs_session: bool,
    ) -> Result<Arc<Participant>> {
        let project = caller.project.as_ref().unwrap_or(&options.project);
        let worker_of = options.var(TASK_VARIABLE);
        // What a worker may see is known by its session.
        let needs_session = needs_session || caller.present || worker_of.is_some();
        let mut participants = self.participants.lock().await;
        // A session that opened before its client had named the conversation is that conversation's.
        let is_callers = |participant: &&Arc<Participant>| {
            let conversation = participant.conversation.lock();
            let is_same =
                conversation.is_none() || caller.conversation.is_none() || *conversation == caller.conversation;
            is_same
                && (worker_of.is_some() || participant.agent == caller.agent)
                && participant.project == *project
                && (participant.session.is_some() || !needs_session)
        };
        if let Some(participant) = participants.iter().rev().find(is_callers) {
            if let Some((row, _)) = participant.session.as_ref().filter(|(row, _)| !row.terminals.is_empty())
                && !self.store.read(|db| db.is_open(&row.id))?
            {
                let project = files::resolve(project);
                self.store.write(|db| presence::resume(db, &row.agent, &project, |quit| quit.id == row.id)).await?;
            }
            let is_unnamed = participant.conversation.lock().is_none();
            if let (true, Some(session), Some(named)) = (is_unnamed, participant.session(), &caller.conversation) {
                self.store.write(|db| db.name_conversation(session, named)).await?;
                *participant.conversation.lock() = Some(named.clone());
            }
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
        participant.session = Some((row.clone(), lock));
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

    /// Writes the audit rows that are waiting, unless the notebook is still locked.
    pub(super) fn flush_audit(&self) {
        let mut unwritten = self.unwritten.lock();
        if !unwritten.is_empty()
            && matches!(
                self.store.try_write(|db| unwritten.iter().try_for_each(|row| db.audit(row).map(drop))),
                Some(Ok(()))
            )
        {
            unwritten.clear();
        }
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

impl Drop for Notebook {
    fn drop(&mut self) {
        for _ in 0..100 {
            self.flush_audit();
            if self.unwritten.get_mut().is_empty() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        for (session, _) in self.participants.get_mut().iter().filter_map(|participant| participant.session.as_ref()) {
            let _closed_by_the_next_to_look = self.store.try_write(|db| db.close_session(session));
            presence::System.remove_files(session);
            self.bell.ring();
        }
    }
}
