//! No hot statement may scan or sort the jobs, whatever the statistics say.

mod support;

use quaystore_core::{
    due, lock, notify,
    queue::{self, EnqueueOptions, OnDead, OnDuplicate, Outcome, Settings},
    rate::{Rate, RateLimit},
    schedule, stream,
    worker::WorkerBatch,
};
use serde_json::json;
use support::{Bench, Seen, name, payloads};

impl Bench {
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
        self.run(stream::Read {
            stream: name("s"),
            after: stream::After::Consumer(name(label)),
            limit: 2,
            tells_of_gaps: true,
        });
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
            self.enqueue(queue, 4, EnqueueOptions { priority: 99, ..Default::default() });
            let neighbours = self.claim(queue, 4);
            self.settle(queue, neighbours, &[Outcome::Ack(None)]);
            self.run_workers_batch(queue);
            self.now += 1;
        }
    }

    /// A batch with every part that one can have, and then one that only looks.
    fn run_workers_batch(&mut self, queue: &str) {
        self.enqueue(queue, 7, EnqueueOptions { priority: 99, ..Default::default() });
        let claims = self.claim(queue, 4);
        let stale = claims[3];
        self.settle(queue, vec![stale], &[Outcome::Ack(None)]);
        let batch = |fields| -> WorkerBatch { support::batch(queue, fields) };
        let (report, jobs) = self.run(batch(json!({
            "settle": [[claims[0], Outcome::Ack(None)], [stale, Outcome::Ack(None)]],
            "renew": [claims[1]], "verify": [claims[2]], "slots": 2, "ahead": 1, "sweep": true,
        })));
        assert!(jobs.len() >= 2 && json!(report)["lost"] == json!([stale.id]), "{report:?}");
        assert!(self.look(&batch(json!({ "verify": [claims[2]] }))).is_some());
        assert!(self.look(&batch(json!({ "slots": 1, "doubtful": true }))).is_none());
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
        let mut bench = Bench::new();
        history(&mut bench);
        bench.connection.flush_prepared_statement_cache();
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
        bench.run(due::NextDue { served: None });

        assert!(bench.seen.len() > 40, "only {} statements ran", bench.seen.len());
        for only_workers_run in ["RENEW", "STILL_VALID"] {
            assert!(bench.seen.keys().any(|(statement, _)| *statement == only_workers_run), "{only_workers_run}");
        }
        for ((statement, _), Seen { plan, steps, compiled_again, .. }) in &bench.seen {
            let scans = ["quaystore_jobs", "quaystore_events", "j", "k", "d", "head"]
                .iter()
                .any(|table| plan.lines().any(|line| line.split(' ').take(2).eq(["SCAN", table])));
            // Two short lists are merged there.
            let sorts = plan.contains("TEMP B-TREE") && *statement != "BEST_HELD";
            // A sweep looks at a whole step of notes.
            let most_steps = if *statement == "WALK" { 20_000 } else { 2_000 };
            if scans || sorts || *steps >= most_steps || *compiled_again > 0 {
                faults.push(format!(
                    "{statement} took {steps} steps, and was compiled again {compiled_again} times:\n{plan}"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
