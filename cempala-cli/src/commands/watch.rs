//! `cempala watch`.

use std::pin::pin;
use std::time::Duration;

use cempala_core::{Cempala, Error, Overview, OverviewRequest, Result};

use super::follow::{LONGEST_WAIT_SECONDS, pace};
use super::workspace_view::View;
use crate::host;
use crate::terminal::{Delivery, Exit, Format, Page, Screen, reader_has_left};

/// A burst of changes is drawn as one.
const SHORTEST_FRAME: Duration = Duration::from_millis(50);
/// Even when nothing changes, the ages move on.
const LONGEST_FRAME: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Watch {
    #[command(flatten)]
    format: Format,
}

impl Watch {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let watching = async {
            let first = cempala.overview(OverviewRequest::new()).await?;
            let screen = if self.format.json { None } else { Screen::take() };
            match screen {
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
    while format.deliver(&overview, report)? == Delivery::Written {
        overview = next_change(cempala, &overview).await?;
    }
    Ok(())
}

async fn redraw_changes(cempala: &Cempala, mut overview: Overview, mut screen: Screen) -> Result<()> {
    while let Some(next) = draw_until_change(cempala, &overview, &mut screen).await? {
        overview = next;
    }
    Ok(())
}

/// `None` if the person leaves first, or the terminal is gone.
async fn draw_until_change(cempala: &Cempala, overview: &Overview, screen: &mut Screen) -> Result<Option<Overview>> {
    let mut next = pin!(next_change(cempala, overview));
    loop {
        let mut page = Page::stdout();
        View::new(overview, cempala).fill(&mut page, screen.rows(), screen.how_to_leave());
        if screen.draw(&page).is_err() {
            return Ok(None);
        }
        tokio::select! {
            next = &mut next => return next.map(Some),
            is_leaving = screen.wants_to_leave() => {
                if is_leaving {
                    return Ok(None);
                }
            }
            () = tokio::time::sleep(LONGEST_FRAME) => {}
        }
    }
}
