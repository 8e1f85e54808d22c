//! Widening and narrowing the trust boundary.

use camino::Utf8Path;

use crate::config::Config;
use crate::ops::call::Call;
use crate::policy::Boundary;
use crate::{Approval, Cempala, Error, Options, Result, files};

request! {
    /// The arguments of [`Cempala::approve_path`].
    pub struct ApprovePathRequest {
        required {
            /// The folder; everything below it is approved too.
            #[schemars(description = "")]
            path: String,
        }
        optional {
            /// Who asks; by default the caller.
            #[schemars(description = "")]
            agent_id: String,
        }
    }
}

record! {
    /// A folder that tasks may now use.
    pub struct ApprovedPath {
        /// Always true.
        pub ok: bool,
        /// The folder, with symlinks resolved.
        pub path: String,
        /// It had been approved before.
        pub already_approved: bool,
    }
}

request! {
    /// The arguments of [`Cempala::list_approvals`].
    pub struct ListApprovalsRequest {
        required {}
        optional {}
    }
}

request! {
    /// The arguments of [`Cempala::revoke_approval`].
    pub struct RevokeApprovalRequest {
        required {
            /// A folder that was approved.
            path: String,
        }
        optional {}
    }
}

fn judge(options: &Options, path: &Utf8Path) -> Result<()> {
    Boundary::new(options, &Config::load(options)?, Vec::new()).judge_approval(path)
}

impl Cempala {
    /// What to ask the person before an agent's `approve_path`, for a host that can ask. Give a refusal as
    /// [`Caller::approval_declined`](crate::Caller::approval_declined). `None` if the call would change nothing.
    pub async fn approval_question(&self, path: &str) -> Option<String> {
        let options = self.options();
        let project = self.caller().project.as_ref().unwrap_or(&options.project);
        let path = files::resolve(&options.expand(path, project));
        // In any doubt the person is asked: only a certain refusal or an existing approval skips the question.
        let approvals = self.notebook().await.and_then(|notebook| notebook.store.read(|db| db.approvals()));
        let is_moot = self.is_worker()
            || matches!(judge(options, &path), Err(Error::Denylist { .. }))
            || approvals.is_ok_and(|approvals| approvals.iter().any(|approval| approval.path == path));
        if is_moot {
            return None;
        }
        Some(format!("Let agents started by Cempala read and change files in {path:?} and below, from now on?"))
    }
}

pub(in crate::ops) async fn approve_path(call: &Call<'_>, request: ApprovePathRequest) -> Result<ApprovedPath> {
    let approver = call.act_as("agent_id", request.agent_id.as_deref())?;
    let path = call.resolve("path", &request.path)?;
    judge(call.options(), &path)?;
    if call.cempala.caller().approval_declined {
        return Err(Error::forbidden(format!(
            "the user did not approve {path}; they can do so in a terminal with `cempala approve`"
        )));
    }
    let is_new = call.finish(|db| db.approve(path.as_str(), &approver.agent)).await?;
    Ok(ApprovedPath { ok: true, path: path.into(), already_approved: !is_new })
}

pub(in crate::ops) async fn list_approvals(call: &Call<'_>, _: ListApprovalsRequest) -> Result<Vec<Approval>> {
    call.read(|db| db.approvals())
}

pub(in crate::ops) async fn revoke_approval(call: &Call<'_>, request: RevokeApprovalRequest) -> Result<Approval> {
    let path = call.resolve("path", &request.path)?;
    call.finish(|db| {
        // As it was written, too: the folder may have become a link since.
        let is_meant = |approval: &Approval| approval.path == path || approval.path == request.path;
        let Some(approval) = db.approvals()?.into_iter().find(is_meant) else {
            return Err(Error::not_found(format!("{path} is not approved; see `cempala approve --list`")));
        };
        db.revoke(&approval.path)?;
        Ok(approval)
    })
    .await
}
