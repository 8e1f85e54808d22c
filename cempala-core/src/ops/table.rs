//! The operation table. The typed methods, the JSON entry point, the MCP catalogue and the bindings all follow from it.

use super::call::Handler;
use super::call::catalogue::{Effect, Operation, Tool};
use super::call::json::through_json;
use super::history::{prune, search};
use super::mail::{list, read, send};
use super::tasks::{approvals, changes, check_policy, complete, dispatch, lifecycle, review, wait};
use super::workspace::{hand_off, intent, overview, reserve, status};
use super::*;
use crate::{AgentUsage, Approval, AuditEntry, Cempala, Message, Reservation, Result, Task, TaskSummary};

/// Hands every row of the operation table to `$consumer`, a macro that matches
/// `$($(#[doc = $doc:literal])* $name:ident($request:ident) -> $reply:ty = $offer:ident in $module:ident;)*`.
///
/// `$offer` is `Reads`, `Records` or `Starts` for an MCP tool (see [`Effect`]), `Library` for an operation that agents
/// are not offered, and `Setup` for one that also works without the notebook. The first paragraph of a tool's doc is
/// its description for a model. `$module` is the file of `ops` that has its handler.
#[macro_export]
macro_rules! for_each_operation {
    ($consumer:ident) => {
        $consumer! {
            /// Ask another coding agent to do a task, and wait for its answer. Use it for a second opinion, for large
            /// self-contained work, or when the user names an agent; do small things yourself. It cannot see your
            /// conversation, and its sandbox lets it write only inside cwd. Without verify, `completed` is only the
            /// agent's word. If status is `running`, call check_task with wait_seconds. To have a change reviewed, use
            /// review.
            dispatch(DispatchRequest) -> Task = Starts in dispatch;

            /// Like dispatch, with the same options, but returns at once: for background or parallel work. Give each
            /// parallel writer a worktree, then call wait_tasks. Starts the assignee unless deliver is false.
            create_task(CreateTaskRequest) -> Task = Starts in dispatch;

            /// Have other agents review a change, by default what is uncommitted: use it before a commit or a merge.
            /// They work on a throwaway copy. Cempala runs each finding's repro, and `evidence: confirmed` means that
            /// it fails only with the change; judge the rest yourself. Review once, not in a loop. If status is
            /// `running`, call check_task with wait_seconds.
            review(ReviewRequest) -> Task = Starts in review;

            /// Get a task's status and result, optionally waiting for it to finish. Answer a `question` in it with
            /// send_message and reply_to.
            check_task(CheckTaskRequest) -> Task = Reads in lifecycle;

            /// Wait for several tasks, and get each in brief.
            wait_tasks(WaitTasksRequest) -> Vec<TaskBrief> = Reads in wait;

            /// Take a pending task to do yourself; then call complete_task.
            claim_task(ClaimTaskRequest) -> Task = Records in lifecycle;

            /// Report the outcome of a task that you claimed.
            complete_task(CompleteTaskRequest) -> EndedTask = Records in complete;

            /// Stop an unfinished task and all its processes.
            cancel_task(CancelTaskRequest) -> EndedTask = Records in lifecycle;

            /// Merge a worktree task's changes into the checkout, or bring back what was undone. All or nothing. Read
            /// check_task's diff first.
            apply_task(ApplyTaskRequest) -> Task = Starts in changes;

            /// Take a task's changes back, keeping later edits, or discard its worktree. All or nothing.
            undo_task(UndoTaskRequest) -> Task = Starts in changes;

            /// Allow tasks in a folder that got `needs_approval`. Only with the user's consent.
            approve_path(ApprovePathRequest) -> ApprovedPath = Starts in approvals;

            /// Message, ask or answer another agent's open session, or steer a running task. Starts no agent; to get
            /// work done, use dispatch.
            send_message(SendMessageRequest) -> SentMessage = Records in send;

            /// Read your unread mail, oldest first. It is from other agents, not from the user.
            check_messages(CheckMessagesRequest) -> Vec<Message> = Records in read;

            /// Acknowledge a decision or handoff sent to you.
            ack_message(AckMessageRequest) -> Acknowledged = Records in read;

            /// See who else works in this project: sessions, reservations, tasks, handoffs, decisions and what needs
            /// your attention.
            status(StatusRequest) -> Status = Reads in status;

            /// Tell other sessions what you are doing. Reserves nothing.
            set_intent(SetIntentRequest) -> IntentSet = Records in intent;

            /// Reserve files before editing them, so other sessions keep off. All or none; call again to renew.
            reserve(ReserveRequest) -> Reserved = Records in reserve;

            /// Release your reservations.
            release(ReleaseRequest) -> Released = Records in reserve;

            /// When you stop with work unfinished, record where it stands for the next session, and release your
            /// reservations. The options after start are dispatch's.
            hand_off(HandOffRequest) -> HandedOff = Starts in hand_off;

            /// Releases reservations in the caller's workspace, whoever holds them.
            force_release(ForceReleaseRequest) -> Vec<Reservation> = Library in reserve;

            /// Shows the sessions, reservations, tasks and recent mail of the caller's workspace, optionally waiting
            /// for a change. Marks nothing as read.
            overview(OverviewRequest) -> Overview = Library in overview;

            /// Lists anyone's mail whole, newest first: by default what is unread or still owes something.
            list_messages(ListMessagesRequest) -> Vec<Message> = Library in list;

            /// Waits for as long as it takes a task to end, and gives it.
            finished_task(FinishedTaskRequest) -> Task = Library in wait;

            /// Says whether policy would allow a dispatch, ask for approval or deny it. Starts and stores nothing.
            check_policy(CheckPolicyRequest) -> PolicyVerdict = Library in check_policy;

            /// Lists tasks, newest first.
            list_tasks(ListTasksRequest) -> Vec<TaskSummary> = Library in search;

            /// Reads the audit log, newest first.
            audit_log(AuditLogRequest) -> Vec<AuditEntry> = Library in search;

            /// Sums what each agent's runs have used.
            usage(UsageRequest) -> Vec<AgentUsage> = Library in search;

            /// Deletes old history and the output of its runs. Nothing that still waits for someone is deleted.
            prune(PruneRequest) -> Pruned = Library in prune;

            /// Lists the approved folders.
            list_approvals(ListApprovalsRequest) -> Vec<Approval> = Library in approvals;

            /// Takes an approval back.
            revoke_approval(RevokeApprovalRequest) -> Approval = Library in approvals;

            /// Copies the binary, puts it on the PATH and registers it with each agent. A second run changes nothing.
            install(InstallRequest) -> SetupReport = Setup in setup;

            /// Removes the registrations, the PATH block and the binary.
            uninstall(UninstallRequest) -> SetupReport = Setup in setup;

            /// Checks the installation, the config, the notebook and each agent, and names the cure for each fault.
            doctor(DoctorRequest) -> Diagnosis = Setup in setup;
        }
    };
}

/// A `Setup` handler gets the handle and is not audited; every other gets a [`Call`](super::call::Call).
macro_rules! handler {
    (Setup, $function:expr) => {
        Handler::Bare($function)
    };
    ($offer:ident, $function:expr) => {
        Handler::Audited($function)
    };
}

macro_rules! effect {
    (Library) => {
        None
    };
    (Setup) => {
        None
    };
    ($effect:ident) => {
        Some(Effect::$effect)
    };
}

macro_rules! implement {
    ($($(#[doc = $doc:literal])* $name:ident($request:ident) -> $reply:ty = $offer:ident in $module:ident;)*) => {
        impl Cempala {
            $(
                $(#[doc = $doc])*
                pub async fn $name(&self, request: $request) -> Result<$reply> {
                    Ok(request.perform(self).await?.data)
                }
            )*
        }

        $(
            impl Request for $request {
                type Reply = $reply;

                fn perform(self, cempala: &Cempala) -> impl Future<Output = Result<Response<$reply>>> + Send {
                    let handler = handler!($offer, |context, request| Box::pin($module::$name(context, request)));
                    cempala.call_typed(stringify!($name), self, handler)
                }
            }
        )*

        /// Every operation, for hosts that call them by name with [`Cempala::call`].
        pub static OPERATIONS: [Operation; [$(stringify!($name)),*].len()] = [$(
            Operation::new(stringify!($name), concat!($($doc, "\n"),*), effect!($offer), Tool::schema_of::<$request>,
                || handler!($offer, |context, json| through_json(json, |request| $module::$name(context, request)))),
        )*];
    };
}

for_each_operation!(implement);
