//! Finding a workflow's runs by their status, newest first.

use serde::Serialize;

use super::read::{RunInfo, RunStatus, read_runs};
use crate::{
    Access, Context, Error, Executor, Name, Operation, Result,
    error::quoted,
    limits::{Budget, STEP_ROWS},
    number::{MAX, positive},
    queue::RunState,
    sort,
    sql::{params, statement},
};

statement! {
    /// On Postgres the expressions are those of the index.
    NEWEST(queue, state, below, limit)
    both: "
        SELECT job_id, state, (SELECT due_at FROM quaystore_jobs j WHERE j.id = job_id AND j.state = 'waiting') > :now,
            octet_length(input) + coalesce(octet_length(result), octet_length(error), 0)
        FROM quaystore_runs {sqlite INDEXED BY quaystore_runs_state}
        WHERE queue {postgres || ''} = :queue AND state = :state AND job_id {postgres + 0} < :below
        ORDER BY job_id {postgres + 0} DESC LIMIT :limit"
}

/// Some of the runs that match.
#[derive(Clone, Debug, Serialize)]
pub struct RunPage {
    /// The runs.
    pub runs: Vec<RunInfo>,
    /// Where to go on, unless every run has been looked at.
    pub cursor: Option<String>,
}

/// Looks at a step of a workflow's runs.
pub struct SearchRuns {
    queue: Name,
    statuses: Option<Vec<RunStatus>>,
    below: i64,
    limit: i64,
}

impl SearchRuns {
    /// Checks the cursor and the limit.
    pub fn new(
        queue: Name,
        statuses: Option<Vec<RunStatus>>,
        cursor: Option<&str>,
        limit: Option<i64>,
    ) -> Result<Self> {
        let below = cursor.map(|text| {
            let below = text.strip_prefix('r').and_then(|number| number.parse().ok());
            below.ok_or_else(|| Error::invalid(format!("{} is no cursor; pass one that a call gave", quoted(text))))
        });
        let limit = positive("the limit", limit.unwrap_or(100))?.min(STEP_ROWS);
        Ok(Self { queue, statuses, below: below.transpose()?.unwrap_or(MAX), limit })
    }

    fn takes(&self, is_wanted: impl Fn(RunStatus) -> bool) -> bool {
        self.statuses.as_ref().is_none_or(|statuses| statuses.iter().copied().any(is_wanted))
    }
}

impl Operation for SearchRuns {
    type Output = RunPage;
    const NAME: &'static str = "searchRuns";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<RunPage> {
        cx.need_additions("a workflow")?;
        cx.now().await?;
        // No index tells the running from the waiting.
        let splits_the_live =
            self.takes(|status| status == RunStatus::Running) != self.takes(|status| status == RunStatus::Waiting);
        let most = if splits_the_live { STEP_ROWS } else { self.limit };
        let mut seen = Vec::new();
        for state in RunState::ALL.into_iter().filter(|state| self.takes(|status| status.state() == *state)) {
            let rows = cx.query(&NEWEST, params![&self.queue, state.as_str(), self.below, most + 1]).await?;
            seen.extend(rows.map(|row| Ok((row.int()?, RunStatus::read(row)?, row.int()?)))?);
        }
        sort::by_key(&mut seen, |(run, ..)| -run);

        let mut budget = Budget { rows: self.limit, ..Budget::STEP };
        let mut found = Vec::new();
        let mut looked_at = 0;
        for (run, status, bytes) in seen.iter().take(most as usize) {
            if self.takes(|wanted| wanted == *status) {
                if !budget.take(*bytes) {
                    break;
                }
                found.push(Some(*run));
            }
            looked_at += 1;
        }
        let mut runs = read_runs(cx, &found).await?;
        runs.retain(|run| self.takes(|wanted| wanted == run.status));
        sort::by_key(&mut runs, |run| -run.job_id);
        let cursor = (looked_at < seen.len()).then(|| format!("r{}", seen[looked_at - 1].0));
        Ok(RunPage { runs, cursor })
    }
}
