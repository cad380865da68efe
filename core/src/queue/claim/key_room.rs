//! How many more jobs of a key may start, by its order, its running limit and its rate.

use std::collections::BTreeMap;

use crate::{
    Context, Executor, Name, Result,
    number::MAX,
    queue::{controls::Controls, job::Job},
    rate, sort,
    sql::{Row, params, statement},
};

/// Keeps a list of the longest keys, each byte escaped, under a Durable Object's 2 MB.
const KEYS_PER_STATEMENT: usize = 1_000;

statement! {
    READ_KEYS(queue, keys, most_running, ordered, dead_blocks, rated)
    both: "
        SELECT list.value,
            -- Whether it has held jobs.
            EXISTS (
                SELECT 1 FROM quaystore_jobs k {sqlite INDEXED BY quaystore_jobs_key}
                WHERE k.queue = :queue AND k.state = 'held' AND k.key = list.value),
            -- How many of its jobs are running, counted no further than the limit.
            (SELECT count(*) FROM (
                SELECT 1 FROM quaystore_jobs k {sqlite INDEXED BY quaystore_jobs_key}
                WHERE k.queue = :queue AND k.state = 'running' AND k.key = list.value LIMIT :most_running) running),
            CASE :rated WHEN 1 THEN {starts_in_window(:queue, list.value)} ELSE 0 END,
            -- The head of its line, unless a dead job ahead of that blocks the line.
            CASE :ordered WHEN 1 THEN (
                SELECT CASE WHEN :dead_blocks = 0 OR NOT EXISTS (
                    SELECT 1 FROM quaystore_jobs k {sqlite INDEXED BY quaystore_jobs_key}
                    WHERE k.queue = :queue AND k.state = 'dead' AND k.key = head.key
                        AND coalesce(k.place, k.id) <= coalesce(head.place, head.id)) THEN head.id END
                FROM quaystore_jobs head {sqlite INDEXED BY quaystore_jobs_line}
                WHERE head.queue = :queue AND head.key = list.value AND head.died_at IS NULL
                ORDER BY coalesce(head.place, head.id), head.id LIMIT 1) END
        FROM {sqlite json_each(:keys) list}{postgres unnest(:keys) list(value)}"
}

statement! {
    /// Leaves a key check, for each key that has held jobs, at the time when its oldest start leaves the window.
    CHECK_WHEN_RATE_EASES(queue, keys)
    both: "
        INSERT INTO quaystore_key_checks (queue, key, due_at)
        SELECT :queue, eases.key, eases.at
        FROM (
            SELECT list.value AS key,
                (SELECT min(l.lapses_at) FROM quaystore_rate_log l
                 WHERE l.scope = :queue AND l.key = list.value AND l.lapses_at > :now) AS at
            FROM {sqlite json_each(:keys) list}{postgres unnest(:keys) list(value)}) eases
        WHERE eases.at IS NOT NULL
            AND EXISTS (
                SELECT 1 FROM quaystore_jobs k {sqlite INDEXED BY quaystore_jobs_key}
                WHERE k.queue = :queue AND k.state = 'held' AND k.key = eases.key)
            AND NOT EXISTS (
                SELECT 1 FROM quaystore_key_checks c
                WHERE c.queue = :queue AND c.due_at = eases.at AND c.key = eases.key)"
}

/// One key, as a claim finds it and uses it up.
pub(super) struct KeyRoom {
    pub(super) has_held: bool,
    /// How many more of its jobs may start.
    pub(super) free: i64,
    /// On an ordered queue, the only job that may.
    pub(super) head: Option<i64>,
}

/// The room of some keys, by name.
pub(super) type Keys = BTreeMap<String, KeyRoom>;

impl KeyRoom {
    fn read(row: &mut Row<'_>, controls: &Controls) -> Result<Self> {
        let has_held = row.flag()?;
        let running = row.int()?;
        let starts_in_window = row.int()?;
        let head = row.maybe_int()?;

        let most_running =
            if controls.ordered { Some(i64::from(head.is_some())) } else { controls.max_running_per_key };
        let by_running = most_running.map_or(MAX, |most| most - running);
        let by_rate = controls.rate_per_key.map_or(MAX, |rate| rate.limit - starts_in_window);
        Ok(Self { has_held, free: by_running.min(by_rate).max(0), head })
    }

    /// Says whether the job `id` may start, and if so counts it.
    pub(super) fn admit(&mut self, id: i64) -> bool {
        let is_next = self.head.is_none_or(|head| head == id);
        if self.free == 0 || !is_next {
            return false;
        }
        self.free -= 1;
        true
    }
}

/// Reads the room of the keys in `names`, which may repeat.
pub(super) async fn read_keys<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    controls: &Controls,
    mut names: Vec<&str>,
) -> Result<Keys> {
    debug_assert!(controls.are_per_key());
    sort::ascending(&mut names);
    names.dedup();
    let most_running = if controls.ordered { 1 } else { controls.max_running_per_key.unwrap_or(0) };
    let rated = controls.rate_per_key.is_some();
    let mut keys = Keys::new();
    for names in names.chunks(KEYS_PER_STATEMENT) {
        let names: Vec<_> = names.iter().copied().map(Some).collect();
        let params = params![queue, &names, most_running, controls.ordered, controls.dead_blocks, rated];
        let rows = cx.query(&READ_KEYS, params).await?;
        keys.extend(rows.map(|row| Ok((row.text()?, KeyRoom::read(row, controls)?)))?);
    }
    Ok(keys)
}

/// Logs the starts of `jobs`, and has each key with held jobs checked when its oldest start leaves the window.
pub(super) async fn record_rates<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    controls: &Controls,
    keys: &Keys,
    jobs: &[Job],
) -> Result<()> {
    let Some(limit) = controls.rate_per_key else { return Ok(()) };
    // `collect` would bring in a sort of its own.
    let mut starts = BTreeMap::<&str, i64>::new();
    starts.extend(keys.keys().map(|name| (name.as_str(), 0)));
    for name in jobs.iter().filter_map(|job| job.key.as_deref()) {
        starts.entry(name).and_modify(|count| *count += 1);
    }
    // One statement logs the same number of starts for a list of keys.
    let mut by_starts: BTreeMap<i64, Vec<Option<&str>>> = BTreeMap::new();
    for (name, count) in starts {
        by_starts.entry(count).or_default().push(Some(name));
    }
    for (started, names) in by_starts {
        for names in names.chunks(KEYS_PER_STATEMENT) {
            rate::record(cx, queue, names, started, limit).await?;
            cx.execute(&CHECK_WHEN_RATE_EASES, params![queue, names]).await?;
        }
    }
    Ok(())
}
