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

/// Errors that differ only in ids, ports and times are alike. The page finds a group's jobs by the same rule, in
/// `www/dashboard/src/jobs/matching.ts`, since it must do that after redaction.
fn shape(line: &str) -> String {
    let words = line.split(' ').map(|word| if word.contains(|c: char| c.is_ascii_digit()) { "#" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

pub(super) async fn groups<E: Executor>(cx: &mut Context<E>, queue: &Name, texts: &mut Texts) -> Result<DeadGroups> {
    let mut jobs = cx.query(&NEWEST_ERRORS, params![queue]).await?.map(|row| {
        let id = row.int()?;
        let line = row.maybe_text()?.unwrap_or_default().lines().next().unwrap_or_default().to_owned();
        Ok((shape(&line), id, line))
    })?;
    sort::by_key(&mut jobs, |(shape, ..)| shape.clone());
    let mut alike: Vec<_> = jobs.chunk_by(|a, b| a.0 == b.0).collect();
    sort::by_key(&mut alike, |group| -(group.len() as i64));

    let mut groups = Vec::new();
    for group in alike.into_iter().take(MOST_GROUPS) {
        let (_, newest, line) = &group[0];
        let error = cx.query(&WHOLE_ERROR, params![*newest]).await?.map(|row| row.maybe_text())?.pop().flatten();
        let varies = group.iter().any(|(_, _, other)| other != line);
        groups.push(Group { count: group.len(), error: texts.add(queue, RedactField::Error, error), varies });
    }
    Ok(DeadGroups { groups, looked_at: jobs.len(), is_capped: jobs.len() as i64 == STEP_ROWS })
}
