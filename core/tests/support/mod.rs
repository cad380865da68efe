//! Operations on a SQLite database in memory, with a record of what they ask of it.

#![allow(dead_code, reason = "each test file uses its part")]

pub mod passes;

use std::{cell::Cell, collections::BTreeMap};

use quaystore_core::{
    Context, Effects, Executor, Inputs, Name, Operation, Payload, Progress, ReservedIds, Result,
    queue::{self, EnqueueOptions, Outcome, Queue, QueueOptions},
    run_ready, schema,
    sql::{Bound, Dialect, Rows, SqliteValue, StatementKey, Value},
    worker::WorkerBatch,
};
use rusqlite::{Connection, StatementStatus, types::ValueRef};
use serde_json::json;

/// What statements have asked of the database.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// Steps of SQLite's virtual machine, which every row that is read adds to.
    pub steps: u64,
    pub rows_written: u64,
    /// The text that was read out.
    pub bytes_read: u64,
    /// The payloads of the rows that were changed, if [`Bench::count_bytes_written`] was called.
    pub bytes_written: u64,
}

pub struct Seen {
    pub sql: &'static str,
    pub plan: String,
    /// The most that one run took.
    pub steps: i32,
    pub compiled_again: i32,
}

/// Runs statements, and keeps what it sees of each.
struct Explaining<'a> {
    connection: &'a Connection,
    seen: &'a mut BTreeMap<(&'static str, StatementKey), Seen>,
    trace: &'a mut Vec<&'static str>,
    cost: &'a mut Cost,
    reserved_ids: &'a Cell<ReservedIds>,
}

impl Explaining<'_> {
    /// The rows that it gave, and how many it changed.
    fn run(&mut self, bound: Bound<'_>) -> (Rows, u64) {
        self.trace.push(bound.statement.name);
        let mut statement = self.connection.prepare_cached(bound.sqlite().unwrap()).unwrap();
        let changes_before = self.connection.total_changes();
        statement.reset_status(StatementStatus::VmStep);
        statement.reset_status(StatementStatus::RePrepare);
        for (param, index) in bound.values().zip(1..=statement.parameter_count()) {
            match param.for_sqlite().unwrap() {
                SqliteValue::Null => {}
                SqliteValue::Int(int) => statement.raw_bind_parameter(index, int).unwrap(),
                SqliteValue::Text(text) => statement.raw_bind_parameter(index, &*text).unwrap(),
            }
        }
        let (width, mut values, mut rows) = (statement.column_count(), Vec::new(), statement.raw_query());
        while let Some(row) = rows.next().unwrap() {
            values.extend((0..width).map(|index| match row.get_ref_unwrap(index) {
                ValueRef::Integer(int) => Value::Int(int),
                ValueRef::Text(text) => Value::text(text),
                _ => Value::Null,
            }));
        }
        drop(rows);
        let changed = self.connection.changes();
        let seen = self.seen.entry((bound.statement.name, bound.key())).or_insert_with(|| {
            let mut explain =
                self.connection.prepare(&format!("EXPLAIN QUERY PLAN {}", bound.sqlite().unwrap())).unwrap();
            let plan: Vec<String> = explain.raw_query().mapped(|row| row.get(3)).map(|line| line.unwrap()).collect();
            Seen { sql: bound.sqlite().unwrap(), plan: plan.join("\n"), steps: 0, compiled_again: 0 }
        });
        seen.steps = seen.steps.max(statement.get_status(StatementStatus::VmStep));
        self.cost.steps += statement.get_status(StatementStatus::VmStep) as u64;
        self.cost.rows_written += self.connection.total_changes() - changes_before;
        for value in &values {
            if let Value::Text(text) = value {
                self.cost.bytes_read += text.len() as u64;
            }
        }
        seen.compiled_again += statement.get_status(StatementStatus::RePrepare);
        (Rows::new(width, values), changed)
    }
}

impl Executor for Explaining<'_> {
    const DIALECT: Dialect = Dialect::Sqlite;

    async fn query(&mut self, bound: Bound<'_>) -> Result<Rows> {
        Ok(self.run(bound).0)
    }

    async fn execute(&mut self, bound: Bound<'_>) -> Result<u64> {
        Ok(self.run(bound).1)
    }

    async fn script(&mut self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).unwrap();
        Ok(())
    }

    fn reserved_ids(&self) -> Option<&Cell<ReservedIds>> {
        Some(self.reserved_ids)
    }
}

pub struct Bench {
    pub connection: Connection,
    pub seen: BTreeMap<(&'static str, StatementKey), Seen>,
    pub now: i64,
    /// The last operation's statements in order, and its effects.
    pub trace: Vec<&'static str>,
    pub effects: Effects,
    /// The cost of each commit so far.
    pub commits: Vec<Cost>,
    counts_bytes_written: bool,
    reserved_ids: Cell<ReservedIds>,
}

pub fn name(text: &str) -> Name {
    Name::label("name", text).unwrap()
}

pub fn payloads(count: usize) -> Vec<Payload> {
    vec![Payload::encoded("1".to_owned(), 9).unwrap(); count]
}

/// A worker's batch that has these fields, and otherwise does nothing.
pub fn batch(queue: &str, fields: serde_json::Value) -> WorkerBatch {
    let mut batch = json!({
        "queue": queue, "worker": null, "settle": [], "maybe_settled": [], "renew": [], "verify": [], "slots": 0,
        "ahead": 0, "sweep": false, "has_running": false, "doubtful": false, "troubled": false, "suspects": "Stop",
    });
    batch.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(batch).unwrap()
}

impl Bench {
    pub fn new() -> Self {
        let connection = Connection::open_in_memory().unwrap();
        connection.set_prepared_statement_cache_capacity(200);
        let mut bench = Self {
            connection,
            seen: BTreeMap::new(),
            now: 0,
            trace: Vec::new(),
            effects: Effects::default(),
            commits: Vec::new(),
            counts_bytes_written: false,
            reserved_ids: Cell::default(),
        };
        bench.run(schema::Install { schema: Default::default(), migrate: true });
        bench
    }

    pub fn count_bytes_written(&mut self) {
        let mut sql = "CREATE TABLE written (bytes); INSERT INTO written VALUES (0);".to_owned();
        for (table, column) in
            [("jobs", "payload"), ("history", "payload"), ("results", "result"), ("schedules", "payload")]
        {
            for (verb, row) in [("INSERT", "NEW"), ("UPDATE", "NEW"), ("DELETE", "OLD")] {
                sql += &format!(
                    "CREATE TRIGGER count_{verb}_{table} AFTER {verb} ON quaystore_{table}
                     BEGIN UPDATE written SET bytes = bytes + octet_length({row}.{column}); END;"
                );
            }
        }
        self.connection.execute_batch(&sql).unwrap();
        self.counts_bytes_written = true;
    }

    fn bytes_written(&self) -> u64 {
        let read = || self.connection.query_row("SELECT bytes FROM written", [], |row| row.get::<_, i64>(0)).unwrap();
        if self.counts_bytes_written { read() as u64 } else { 0 }
    }

    fn context(&mut self) -> Context<Explaining<'_>> {
        self.trace.clear();
        self.commits.push(Cost::default());
        let cost = self.commits.last_mut().unwrap();
        let executor = Explaining {
            reserved_ids: &self.reserved_ids,
            connection: &self.connection,
            seen: &mut self.seen,
            trace: &mut self.trace,
            cost,
        };
        let zone_offset = |zone: &str, _| (!zone.contains('/')).then_some(0);
        Context::new(
            executor,
            Inputs {
                now_ms: Some(self.now),
                seed: 0,
                zone_offset,
                has_additions: true,
                this_process: Default::default,
            },
        )
    }

    pub fn run<O: Operation>(&mut self, operation: O) -> O::Output {
        self.try_run(operation).unwrap()
    }

    pub fn try_run<O: Operation>(&mut self, operation: O) -> Result<O::Output> {
        let mut progress = Progress::default();
        loop {
            let bytes_before = self.bytes_written();
            let mut cx = self.context();
            cx.effects.progress = progress;
            let output = run_ready(operation.run(&mut cx));
            self.effects = cx.effects;
            self.commits.last_mut().unwrap().bytes_written = self.bytes_written() - bytes_before;
            if !O::REPEATS || !self.effects.cut_short || output.is_err() {
                return output;
            }
            progress = self.effects.progress;
        }
    }

    pub fn look<O: Operation>(&mut self, operation: &O) -> Option<O::Output> {
        self.try_look(operation).unwrap()
    }

    pub fn try_look<O: Operation>(&mut self, operation: &O) -> Result<Option<O::Output>> {
        run_ready(operation.look(&mut self.context()))
    }

    pub fn enqueue(&mut self, queue: &str, count: usize, options: EnqueueOptions) -> Vec<i64> {
        let stamps = QueueOptions { result_ttl_ms: Some(1 << 40), visibility_ms: Some(1 << 30), ..Default::default() };
        let mut batch = queue::Enqueue::new(Queue::new(name(queue), stamps).unwrap());
        batch.add(payloads(count), options).unwrap();
        self.run(batch)
    }

    pub fn claim(&mut self, queue: &str, count: i64) -> Vec<queue::Claim> {
        self.run(queue::ClaimJobs { queue: name(queue), worker: None, count }).into_iter().map(|job| job.1).collect()
    }

    pub fn settle(&mut self, queue: &str, claims: Vec<queue::Claim>, outcomes: &[Outcome]) {
        let settlements = claims.into_iter().zip(outcomes.iter().cloned().cycle()).collect();
        self.run(queue::Settle::new(name(queue), settlements));
    }
}
