//! `cempala prune`.

use cempala_core::{Cempala, PruneRequest, Result};

use crate::terminal::{Exit, Format, count, time};

const SECONDS_A_DAY: f64 = 86_400.0;

#[derive(clap::Args)]
pub struct Prune {
    /// Delete what is older than this, such as 12h or 90d
    #[arg(long, value_name = "AGE", default_value = "30d", value_parser = time::parse_duration)]
    older_than: f64,
    /// Count, and delete nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

impl Prune {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let request = PruneRequest::new().older_than_days(self.older_than / SECONDS_A_DAY).dry_run(self.dry_run);
        self.format.show(&cempala.prune(request).await?, |page, pruned| {
            let cutoff = time::moment(time::seconds_ago(self.older_than));
            let counts = [
                (pruned.tasks, "task"),
                (pruned.messages, "message"),
                (pruned.audit_entries, "logged call"),
                (pruned.events, "event"),
            ];
            let counts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(*n, noun)).collect();
            if counts.is_empty() {
                return page.say(&format!("Nothing to delete from before {cutoff}."));
            }
            let verb = if self.dry_run { "Would delete" } else { "Deleted" };
            page.say(&format!("{verb} {} from before {cutoff}.", counts.join(", ")));
        })?;
        Ok(Exit::Done)
    }
}
