//! `cempala approve`.

use cempala_core::{Approval, ApprovePathRequest, Cempala, ListApprovalsRequest, Result, RevokeApprovalRequest};

use crate::terminal::{Column, Exit, Format, Page, Span, time};

#[derive(clap::Args)]
pub struct Approve {
    /// The folder; everything below it is approved too
    #[arg(required_unless_present = "list", value_hint = clap::ValueHint::DirPath)]
    folder: Option<String>,
    /// List the approved folders
    #[arg(short, long, conflicts_with_all = ["folder", "revoke"])]
    list: bool,
    /// Take the folder's approval back
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    format: Format,
}

impl Approve {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        match self.folder {
            None => {
                let approvals = cempala.list_approvals(ListApprovalsRequest::new()).await?;
                self.format.show(&approvals, |page, approvals| list(page, approvals))?;
            }
            Some(folder) if self.revoke => {
                let revoked = cempala.revoke_approval(RevokeApprovalRequest::new(folder)).await?;
                self.format
                    .show(&revoked, |page, _| page.say(&format!("Revoked the approval of {}.", revoked.path)))?;
            }
            Some(folder) => {
                let approved = cempala.approve_path(ApprovePathRequest::new(folder)).await?;
                self.format.show(&approved, |page, approved| {
                    if approved.already_approved {
                        page.say(&format!("{} was already approved.", approved.path));
                    } else {
                        page.say(&format!("Agents may now work in {} and below.", approved.path));
                    }
                })?;
            }
        }
        Ok(Exit::Done)
    }
}

fn list(page: &mut Page, approvals: &[Approval]) {
    if approvals.is_empty() {
        page.say("No folders are approved.");
    }
    let row = |approval: &Approval| {
        [Span::plain(&approval.path), Span::plain(&approval.approved_by), Span::dim(time::date(approval.approved_at))]
    };
    page.table([Column::text("FOLDER", 20), Column::text("BY", 11), Column::whole("SINCE")], approvals.iter().map(row));
}
