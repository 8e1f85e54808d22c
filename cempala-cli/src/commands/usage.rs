//! `cempala usage`.

use cempala_core::{AgentUsage, Cempala, Result, UsageRequest};

use super::task_view::{amount, dollars};
use crate::terminal::{Column, Exit, Format, Page, Span, time};

#[derive(clap::Args)]
pub struct Usage {
    /// Count from the start of this UTC day, such as 7d or 2027-01-31
    #[arg(long, value_name = "WHEN", value_parser = time::parse_utc_moment)]
    since: Option<i64>,
    #[command(flatten)]
    format: Format,
}

impl Usage {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let mut request = UsageRequest::new();
        request.since = self.since;
        self.format.show(&cempala.usage(request).await?, |page, agents| usage_table(page, agents))?;
        Ok(Exit::Done)
    }
}

fn usage_table(page: &mut Page, agents: &[AgentUsage]) {
    if agents.is_empty() {
        return page.say("No runs to count.");
    }
    let mut rows = Vec::new();
    for agent in agents {
        rows.push(row(Span::plain(&agent.agent), std::slice::from_ref(agent)));
    }
    if agents.len() > 1 {
        rows.push(row(Span::bold("total"), agents));
    }
    let columns = [
        Column::text("AGENT", 11),
        Column::number("RUNS"),
        Column::number("TIME"),
        Column::number("TOKENS IN"),
        Column::number("CACHED"),
        Column::number("TOKENS OUT"),
        Column::number("COST"),
    ];
    page.table(columns, rows);
    if agents.iter().any(|agent| agent.usage.cost_usd.is_none()) {
        page.gap();
        page.line([Span::dim("A cost is counted only where the agent's CLI reports one.")]);
    }
}

/// The sums over `agents`.
fn row(name: Span, agents: &[AgentUsage]) -> [Span; 7] {
    let sum = |of: fn(&AgentUsage) -> u64| agents.iter().map(of).fold(0, u64::saturating_add);
    let cost = agents.iter().filter_map(|agent| agent.usage.cost_usd).reduce(|sum, cost| sum + cost);
    [
        name,
        Span::plain(sum(|agent| agent.runs).to_string()),
        Span::plain(time::duration(sum(|agent| agent.duration_ms))),
        Span::plain(amount(sum(|agent| agent.usage.input_tokens))),
        Span::plain(amount(sum(|agent| agent.usage.cached_input_tokens))),
        Span::plain(amount(sum(|agent| agent.usage.output_tokens))),
        Span::plain(cost.map_or("-".into(), dollars)),
    ]
}
