//! Asking policy about a dispatch without making it.

use super::order::Order;
use crate::ops::call::{Call, arguments};
use crate::policy::{self, Boundary, Refusal};
use crate::{Agent, ApprovalReason, Error, Result};

run_request! {
    /// The arguments of [`Cempala::check_policy`](crate::Cempala::check_policy), which are those of a dispatch.
    pub struct CheckPolicyRequest {
        required {
            /// The prompt that would be given.
            prompt: String,
        }
        optional {
            /// Required, unless resume_task.
            #[schemars(extend("enum" = Agent::ALL))]
            target_agent: String,
        }
        run_options {}
    }
}

words! {
    /// What policy would do with a dispatch.
    pub enum PolicyDecision {
        /// It would let the run start.
        Allowed = "allowed",
        /// The task would have the status `needs_approval`.
        NeedsApproval = "needs_approval",
        /// The call would be refused.
        Denied = "denied",
    }
}

record! {
    /// Policy's answer, with the config and the approvals as they are now.
    pub struct PolicyVerdict {
        /// What it would do.
        pub decision: PolicyDecision,
        /// Unless it is allowed: the cause and the next step.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub message: Option<String>,
        /// With `denied`: the code of the error that `dispatch` would give.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub code: Option<String>,
        /// With `needs_approval`: the folder in question.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub path: Option<String>,
        /// With `needs_approval`: why.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reason: Option<ApprovalReason>,
        /// With `allowed`: the refusal that it would get after all if no sandbox holds the agent here. Only starting
        /// the agent's CLI can show whether one does, as `doctor` does.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub denied_without_sandbox: Option<String>,
    }
}

impl PolicyVerdict {
    fn of(decision: PolicyDecision) -> Self {
        Self { decision, message: None, code: None, path: None, reason: None, denied_without_sandbox: None }
    }
}

pub(in crate::ops) async fn check_policy(call: &Call<'_>, request: CheckPolicyRequest) -> Result<PolicyVerdict> {
    call.leave_unaudited();
    match judge(call, request).await {
        Ok(denied_without_sandbox) => {
            Ok(PolicyVerdict { denied_without_sandbox, ..PolicyVerdict::of(PolicyDecision::Allowed) })
        }
        Err(Refusal::NeedsApproval(unapproved)) => Ok(PolicyVerdict {
            message: Some(unapproved.explain()),
            path: Some(unapproved.path.into()),
            reason: Some(unapproved.reason),
            ..PolicyVerdict::of(PolicyDecision::NeedsApproval)
        }),
        Err(Refusal::Denied(
            error @ (Error::Denylist { .. } | Error::DenylistPrompt { .. } | Error::Forbidden { .. }),
        )) => Ok(PolicyVerdict {
            message: Some(error.to_string()),
            code: Some(error.code().into()),
            ..PolicyVerdict::of(PolicyDecision::Denied)
        }),
        // A wrong argument or a broken config is no verdict.
        Err(Refusal::Denied(error)) => Err(error),
    }
}

/// For an allowed run, gives the refusal that it would get without a sandbox.
async fn judge(call: &Call<'_>, mut request: CheckPolicyRequest) -> Result<Option<String>, Refusal> {
    arguments::check_text("prompt", &request.prompt)?;
    let target = arguments::optional_identity("target_agent", request.target_agent.as_deref())?;
    let run_options = request.take_run_options();
    let order = Order::new(call, target, request.prompt, run_options).await?;
    let agent = order.target_agent()?;
    let approvals = call.read(|db| db.approvals())?;
    let judged = call.cempala.blocking(move |options| {
        let boundary = Boundary::new(options, &order.config, approvals);
        Ok(judge_order(&order, agent, &boundary))
    });
    judged.await?
}

fn judge_order(order: &Order, agent: Agent, boundary: &Boundary) -> Result<Option<String>, Refusal> {
    let proposal = order.proposal();
    policy::judge(&proposal, boundary)?;
    let profile = agent.profile();
    match policy::judge_confinement(&proposal, agent, Some(profile.without_sandbox.label), boundary) {
        Ok(()) => Ok(None),
        Err(refusal) if agent.can_be_confined() => Ok(Some(refusal.to_string())),
        Err(refusal) => Err(Refusal::Denied(refusal)),
    }
}
