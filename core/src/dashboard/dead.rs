//! A queue's newest dead jobs, grouped by their error.

use serde::Serialize;

use super::texts::{RedactField, Shown, Texts};
use crate::{
    Context, Executor, Name, Result,
    limits::STEP_ROWS,
    sort,
    sql::{params, statement},
};

const MOST_GROUPS: usize = 20;

statement! {
    NEWEST_ERRORS(queue)
    both: "
        SELECT id, substr(last_error, 1, 200) FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
        WHERE queue = :queue AND died_at IS NOT NULL ORDER BY id DESC LIMIT :step_rows"
}

statement! {
    WHOLE_ERROR(id)
    both: "SELECT last_error FROM quaystore_jobs WHERE id = :id"
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DeadGroups {
    /// The largest first.
    groups: Vec<Group>,
    /// How many jobs were looked at, and whether there are more.
    looked_at: usize,
    is_capped: bool,
}

#[derive(Serialize)]
struct Group {
    count: usize,
    /// That of its newest job.
    error: Option<Shown>,
    /// Whether its errors differ in their numbers.
    varies: bool,
}

/// A dead job, as it is grouped.
struct DeadJob {
    id: i64,
    /// The first line of its error.
    line: String,
    shape: String,
}

/// Replaces each word that has a digit, so that errors which differ only in ids, ports and times are alike.
///
/// The page finds a group's jobs among texts that have been redacted, so it cannot use this function. It has the same
/// rule in `www/dashboard/src/jobs/error-shape.ts`. Change both together.
fn shape(line: &str) -> String {
    let words = line.split(' ').map(|word| if word.contains(|c: char| c.is_ascii_digit()) { "#" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

pub(super) async fn groups<E: Executor>(cx: &mut Context<E>, queue: &Name, texts: &mut Texts) -> Result<DeadGroups> {
    let mut jobs = cx.query(&NEWEST_ERRORS, params![queue]).await?.map(|row| {
        let id = row.int()?;
        let error = row.maybe_text()?.unwrap_or_default();
        let line = error.lines().next().unwrap_or_default();
        Ok(DeadJob { id, line: line.to_owned(), shape: shape(line) })
    })?;
    // The sort is stable, so each group starts with its newest job.
    sort::by_key(&mut jobs, |job| job.shape.clone());
    let mut alike: Vec<_> = jobs.chunk_by(|job, next| job.shape == next.shape).collect();
    sort::by_key(&mut alike, |group| -(group.len() as i64));

    let mut groups = Vec::new();
    for group in alike.into_iter().take(MOST_GROUPS) {
        let newest = &group[0];
        let error = cx.query(&WHOLE_ERROR, params![newest.id]).await?.map(|row| row.maybe_text())?.pop().flatten();
        let varies = group.iter().any(|job| job.line != newest.line);
        groups.push(Group { count: group.len(), error: texts.add(queue, RedactField::Error, error), varies });
    }
    Ok(DeadGroups { groups, looked_at: jobs.len(), is_capped: jobs.len() as i64 == STEP_ROWS })
}
