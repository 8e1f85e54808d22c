//! `cempala status` and `release`.

use cempala_core::{Cempala, Error, ForceReleaseRequest, OverviewRequest, Result};

use super::workspace_view::View;
use crate::terminal::{Exit, Format};

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    format: Format,
}

impl Status {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let overview = cempala.overview(OverviewRequest::new()).await?;
        self.format.show(&overview, |page, overview| View::new(overview, cempala).report(page))?;
        Ok(Exit::Done)
    }
}

#[derive(clap::Args)]
pub struct Release {
    /// Files, folders or labels; `.` is every file here and below
    #[arg(required = true, value_name = "RESOURCE", value_hint = clap::ValueHint::AnyPath)]
    resources: Vec<String>,
    #[command(flatten)]
    format: Format,
}

impl Release {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let named = self.resources.join(" or ");
        let released = cempala.force_release(ForceReleaseRequest::new(self.resources)).await?;
        if released.is_empty() {
            return Err(Error::not_found(format!("no session here has reserved {named}; see `cempala status`")));
        }
        self.format.show(&released, |page, released| {
            for held in released {
                page.say(&format!("Released {:?}, which {} held.", held.resource, held.session_id));
            }
        })?;
        Ok(Exit::Done)
    }
}
