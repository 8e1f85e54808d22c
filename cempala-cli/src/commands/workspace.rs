//! `cempala status`, `watch` and `release`.

use std::pin::pin;
use std::time::Duration;

use cempala_core::{Cempala, Error, ForceReleaseRequest, Overview, OverviewRequest, Result};

use super::follow::{LONGEST_WAIT_SECONDS, pace};
use super::workspace_view::View;
use crate::host;
use crate::terminal::{Exit, Format, Page, Screen, reader_has_left};

/// A burst of changes is drawn as one.
const SHORTEST_FRAME: Duration = Duration::from_millis(50);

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
pub struct Watch {
    #[command(flatten)]
    format: Format,
}

impl Watch {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let watching = async {
            let first = cempala.overview(OverviewRequest::new()).await?;
            match (!self.format.json).then(Screen::take).flatten() {
                Some(screen) => redraw_changes(cempala, first, screen).await,
                None => print_changes(cempala, first, self.format).await,
            }
        };
        tokio::select! {
            biased;
            () = host::stop_signal() => Ok(Exit::Done),
            () = reader_has_left() => Ok(Exit::Done),
            ended = watching => ended.map(|()| Exit::Done),
        }
    }
}

async fn next_change(cempala: &Cempala, last: &Overview) -> Result<Overview> {
    tokio::time::sleep(SHORTEST_FRAME).await;
    loop {
        let pace = pace();
        match cempala.overview(OverviewRequest::new().version(&last.version).wait_seconds(LONGEST_WAIT_SECONDS)).await {
            Ok(next) if next.version != last.version => return Ok(next),
            Ok(_) | Err(Error::Busy { .. }) => pace.await,
            Err(error) => return Err(error),
        }
    }
}

async fn print_changes(cempala: &Cempala, mut overview: Overview, format: Format) -> Result<()> {
    let report = |page: &mut Page, overview: &Overview| {
        View::new(overview, cempala).report(page);
        page.gap();
    };
    while format.deliver(&overview, report)? {
        overview = next_change(cempala, &overview).await?;
    }
    Ok(())
}

async fn redraw_changes(cempala: &Cempala, mut overview: Overview, mut screen: Screen) -> Result<()> {
    loop {
        overview = {
            let mut next = pin!(next_change(cempala, &overview));
            loop {
                let mut page = Page::stdout();
                View::new(&overview, cempala).fill(&mut page, screen.rows(), screen.how_to_leave());
                if !screen.draw(&page) {
                    return Ok(());
                }
                tokio::select! {
                    next = &mut next => break next?,
                    is_leaving = screen.wants_to_leave() => if is_leaving { return Ok(()) },
                    // The ages move on.
                    () = tokio::time::sleep(Duration::from_secs(1)) => {}
                }
            }
        };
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
