//! No hot statement may scan or sort the jobs, whatever the statistics say.

use std::collections::BTreeMap;

use quaystore_core::{
    Context, Executor, Inputs, Name, Operation, Payload, Result, lock, notify,
    queue::{self, EnqueueOptions, OnDead, OnDuplicate, Outcome, Queue, QueueOptions, Settings},
    rate::{Rate, RateLimit},
    run_ready, schedule, schema,
    sql::{Bound, Dialect, Rows, SqliteValue, Value},
    stream,
};
use rusqlite::{Connection, StatementStatus, types::ValueRef};

struct Seen {
    plan: String,
    /// The most that one run took.
    steps: i32,
    compiled_again: i32,
}

/// Runs statements, and keeps what it sees of each.
struct Explaining<'a> {
    connection: &'a Connection,
    seen: &'a mut BTreeMap<(&'static str, usize), Seen>,
}

impl Explaining<'_> {
    fn run(&mut self, bound: Bound<'_>) -> Rows {
        let mut statement = self.connection.prepare_cached(bound.statement.sqlite()).unwrap();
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
        let seen = self.seen.entry((bound.statement.name, bound.statement.key())).or_insert_with(|| {
            let mut explain =
                self.connection.prepare(&format!("EXPLAIN QUERY PLAN {}", bound.statement.sqlite())).unwrap();
            let plan: Vec<String> = explain.raw_query().mapped(|row| row.get(3)).map(|line| line.unwrap()).collect();
            Seen { plan: plan.join("\n"), steps: 0, compiled_again: 0 }
        });
        seen.steps = seen.steps.max(statement.get_status(StatementStatus::VmStep));
        seen.compiled_again += statement.get_status(StatementStatus::RePrepare);
        Rows::new(width, values)
    }
}

impl Executor for Explaining<'_> {
    const DIALECT: Dialect = Dialect::Sqlite;

    async fn query(&mut self, bound: Bound<'_>) -> Result<Rows> {
        Ok(self.run(bound))
    }

    async fn execute(&mut self, bound: Bound<'_>) -> Result<u64> {
        self.run(bound);
        Ok(self.connection.changes())
    }

    async fn script(&mut self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).unwrap();
        Ok(())
    }
}

struct Bench {
    connection: Connection,
    seen: BTreeMap<(&'static str, usize), Seen>,
    now: i64,
}

fn name(text: &str) -> Name {
    Name::label("name", text).unwrap()
}

fn payloads(count: usize) -> Vec<Payload> {
    vec![Payload::encoded("1".to_owned(), 9).unwrap(); count]
}

impl Bench {
    fn run<O: Operation>(&mut self, operation: O) -> O::Output {
        let inputs = Inputs { now_ms: Some(self.now), seed: 0, zone_offset: |_, _| None };
        let executor = Explaining { connection: &self.connection, seen: &mut self.seen };
        run_ready(operation.run(&mut Context::new(executor, inputs))).unwrap()
    }

    fn enqueue(&mut self, queue: &str, count: usize, options: EnqueueOptions) -> Vec<i64> {
        let stamps = QueueOptions { result_ttl_ms: Some(1 << 40), visibility_ms: Some(1 << 30), ..Default::default() };
        let mut batch = queue::Enqueue::new(Queue::new(name(queue), stamps).unwrap());
        batch.add(payloads(count), options).unwrap();
        self.run(batch)
    }

    fn claim(&mut self, queue: &str, count: i64) -> Vec<queue::Claim> {
        self.run(queue::ClaimJobs { queue: name(queue), worker: None, count }).into_iter().map(|job| job.1).collect()
    }

    fn settle(&mut self, queue: &str, claims: Vec<queue::Claim>, outcomes: &[Outcome]) {
        let settlements = claims.into_iter().zip(outcomes.iter().cloned().cycle()).collect();
        self.run(queue::Settle { queue: name(queue), settlements });
    }

    /// Thousands of delayed, running, held-back, dead and finished jobs, and as many ready ones behind.
    fn crowd(&mut self, queue: &str) {
        self.enqueue(queue, 6_000, EnqueueOptions { expires_in_ms: Some(1 << 40), ..Default::default() });
        let mut claims = self.claim(queue, 6_000);
        self.settle(queue, claims.split_off(2_000), &[Outcome::Fail(None), Outcome::Ack(None)]);
        self.enqueue(queue, 2_000, EnqueueOptions { delay_ms: Some(1 << 40), priority: 9, ..Default::default() });
        if queue != "plain" {
            self.enqueue(queue, 2_000, EnqueueOptions { key: Some(name("hot")), priority: 9, ..Default::default() });
            self.claim(queue, 9);
        }
        self.enqueue(queue, 2_000, EnqueueOptions { priority: -1, ..Default::default() });
    }

    fn use_the_rest(&mut self, label: &str) {
        let consumer = stream::Consumer { stream: name("s"), name: name(label) };
        self.run(stream::Publish { stream: name("s"), key: None, payloads: payloads(1) });
        self.run(stream::SaveOffset { consumer, offset: 1, expected: None });
        self.run(stream::Read { stream: name("s"), after: stream::After::Consumer(name(label)), limit: 2 });
        self.run(stream::Trim { stream: name("s"), horizon: 0 });
        self.run(lock::TryLock::new(name(label), name("o"), 1 << 40).unwrap());
        self.run(RateLimit { name: name(label), rate: Rate::new(1, 1 << 40).unwrap() });
        self.run(notify::Notify { channel: name(label), payload: payloads(1).remove(0) });
    }

    fn work(&mut self, queue: &str) {
        let (key, dedupe_key) = (Some(name("cold")), Some(name("once")));
        let replace = EnqueueOptions { dedupe_key, on_duplicate: Some(OnDuplicate::Replace), ..Default::default() };
        let waiting = self.enqueue(queue, 1, EnqueueOptions { delay_ms: Some(1 << 40), ..Default::default() })[0];
        for _ in 0..6 {
            let ids = self.enqueue(queue, 3, EnqueueOptions { key: key.clone(), ..Default::default() });
            self.enqueue(queue, 1, EnqueueOptions { expires_in_ms: Some(1), delay_ms: Some(1), ..Default::default() });
            self.enqueue(queue, 1, replace.clone());
            let mut claims = self.claim(queue, 5);
            self.enqueue(queue, 1, replace.clone());
            self.run(queue::Heartbeat::new(name(queue), claims.pop().unwrap(), Some(1)).unwrap());
            let outcomes =
                [Outcome::Ack(None), Outcome::Retry(None, Some(1)), Outcome::Release(None), Outcome::Fail(None)];
            self.settle(queue, claims, &outcomes);
            self.run(queue::Get { queue: name(queue), id: ids[0] });
            self.run(queue::ReadResult { queue: name(queue), id: waiting });
            self.run(queue::Cancel { queue: name(queue), id: ids[2] });
            self.run(queue::Sweep(name(queue)));
            self.now += 1;
        }
    }
}

/// What the store holds when `ANALYZE` runs, if it does.
const HISTORIES: [fn(&mut Bench); 3] = [
    |_| {},
    |bench| {
        bench.enqueue("first", 1, EnqueueOptions::default());
        bench.connection.execute_batch("ANALYZE").unwrap();
    },
    |bench| {
        let rate_per_key = Some(Some(Rate::new(9, 9).unwrap()));
        let settings = Settings { max_running_per_key: Some(Some(2)), rate_per_key, ..Default::default() };
        bench.run(queue::Configure::new(name("first"), settings).unwrap());
        let options = EnqueueOptions { key: Some(name("k")), expires_in_ms: Some(1 << 40), ..Default::default() };
        bench.enqueue("first", 4, options);
        let claims = bench.claim("first", 2);
        bench.settle("first", claims, &[Outcome::Ack(None), Outcome::Fail(None)]);
        bench.use_the_rest("first");
        bench.connection.execute_batch("ANALYZE").unwrap();
    },
];

#[test]
fn hot_statements_neither_scan_nor_sort_and_their_cost_ignores_the_crowd() {
    let mut faults = Vec::new();
    for history in HISTORIES {
        let mut bench = Bench { connection: Connection::open_in_memory().unwrap(), seen: BTreeMap::new(), now: 0 };
        bench.run(schema::Install { schema: Default::default(), migrate: true });
        history(&mut bench);
        bench.connection.flush_prepared_statement_cache();
        bench.connection.set_prepared_statement_cache_capacity(200);
        let rate = Some(Some(Rate::new(1 << 30, 1 << 30).unwrap()));
        for (queue, settings) in [
            ("plain", Settings::default()),
            (
                "limited",
                Settings { max_running_per_key: Some(Some(1)), rate, rate_per_key: rate, ..Default::default() },
            ),
            ("ordered", Settings { ordered: Some(true), on_dead: Some(OnDead::Block), ..Default::default() }),
        ] {
            bench.run(queue::Configure::new(name(queue), settings).unwrap());
            bench.crowd(queue);
        }
        bench.run(stream::Publish { stream: name("s"), key: None, payloads: payloads(2_000) });
        (0..700).for_each(|n| bench.use_the_rest(&n.to_string()));
        bench.seen.clear();

        ["plain", "limited", "ordered"].into_iter().for_each(|queue| bench.work(queue));
        bench.use_the_rest("last");
        bench.run(schedule::Tick);
        bench.run(queue::NextDue { served: None });

        assert!(bench.seen.len() > 40, "only {} statements ran", bench.seen.len());
        for ((statement, _), Seen { plan, steps, compiled_again }) in &bench.seen {
            let scans = ["quaystore_jobs", "quaystore_events", "j", "k", "d", "head"]
                .iter()
                .any(|table| plan.lines().any(|line| line.split(' ').take(2).eq(["SCAN", table])));
            // Two short lists are merged in the one, and the few due schedules ordered in the other.
            let sorts = plan.contains("TEMP B-TREE") && !["BEST_HELD", "DUE"].contains(statement);
            if scans || sorts || *steps >= 2_000 || *compiled_again > 0 {
                faults.push(format!(
                    "{statement} took {steps} steps, and was compiled again {compiled_again} times:\n{plan}"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
