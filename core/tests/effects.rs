//! What no answer shows: whom an operation wakes, what it reports, what it cleans up, and what it does not do.

mod support;

use quaystore_core::{
    Operation, Payload, Topic,
    number::MAX,
    queue::{self, EnqueueOptions, JobState, Outcome, Queue, QueueOptions, Settings},
    rate::{Rate, RateLimit},
    receipt::{Keep, KeepOnly, Recall},
    schedule, schema,
    sql::Target,
    worker::WorkerBatch,
};
use serde_json::{Value, json};
use support::{Bench, name, payloads};

fn keyed(key: &str) -> EnqueueOptions {
    EnqueueOptions { key: Some(name(key)), ..Default::default() }
}

impl Bench {
    /// With no result to keep, unlike [`Bench::enqueue`].
    fn add(&mut self, count: usize, options: EnqueueOptions) {
        let mut batch = queue::Enqueue::new(Queue::new(name("q"), QueueOptions::default()).unwrap());
        batch.add(payloads(count), options).unwrap();
        self.run(batch);
    }

    fn configure(&mut self, settings: Settings) {
        self.run(queue::Configure::new(name("q"), settings).unwrap());
    }

    /// Runs a worker's batch that has these fields, and gives its report.
    fn batch(&mut self, fields: Value) -> Value {
        json!(self.run(batch(fields)).0)
    }

    fn woke(&self) -> bool {
        self.effects.wakes == [Topic::Queue(name("q"))]
    }

    fn rows(&self, from: &str) -> i64 {
        self.connection.query_row(&format!("SELECT count(*) FROM quaystore_{from}"), [], |row| row.get(0)).unwrap()
    }

    fn statements(&self) -> String {
        self.trace.join(" ")
    }
}

fn batch(fields: Value) -> WorkerBatch {
    support::batch("q", fields)
}

fn per_key(most: i64) -> Settings {
    Settings { max_running_per_key: Some(Some(most)), ..Default::default() }
}

#[test]
fn an_operators_change_wakes_waiters_if_it_changed_anything() {
    let mut bench = Bench::new();
    bench.add(3, EnqueueOptions::default());
    let claims = bench.claim("q", 1);
    bench.settle("q", claims, &[Outcome::Fail(None)]);
    for changes in [true, false] {
        bench.run(queue::Redrive { queue: name("q"), ids: None });
        assert_eq!(bench.woke(), changes);
        bench.run(queue::Cancel { queue: name("q"), id: 2 });
        assert_eq!(bench.woke(), changes);
        bench.run(queue::Purge { queue: name("q"), state: JobState::Pending, ids: None });
        assert_eq!(bench.woke(), changes);
    }
}

#[test]
fn a_workers_ack_wakes_others_only_if_somebody_may_be_waiting_for_it() {
    let deduped = EnqueueOptions { dedupe_key: Some(name("d")), ..Default::default() };
    let keeps_results = Settings { result_ttl_ms: Some(Some(9)), ..Default::default() };
    for (settings, options, outcome, wakes) in [
        (Settings::default(), EnqueueOptions::default(), Outcome::Ack(None), false),
        (Settings::default(), EnqueueOptions::default(), Outcome::Release(None), true),
        (Settings::default(), deduped, Outcome::Ack(None), true),
        (keeps_results, EnqueueOptions::default(), Outcome::Ack(None), true),
        (per_key(1), EnqueueOptions::default(), Outcome::Ack(None), true),
    ] {
        let mut bench = Bench::new();
        bench.configure(settings);
        bench.add(1, options);
        let settle = json!({ "settle": [[bench.claim("q", 1)[0], outcome]] });
        bench.batch(settle.clone());
        assert_eq!(bench.woke(), wakes, "{settle}");
        bench.batch(settle);
        assert!(!bench.woke(), "a refusal wakes nobody");
    }
}

#[test]
fn an_ack_by_hand_wakes_waiters_if_it_landed() {
    let mut bench = Bench::new();
    bench.add(1, EnqueueOptions::default());
    let claims = bench.claim("q", 1);
    for lands in [true, false] {
        bench.settle("q", claims.clone(), &[Outcome::Ack(None)]);
        assert_eq!(bench.woke(), lands);
    }
}

#[test]
fn jobs_that_fail_together_are_retried_apart() {
    let mut bench = Bench::new();
    bench.configure(Settings { backoff_base_ms: Some(Some(1_000)), ..Default::default() });
    bench.add(200, EnqueueOptions::default());
    let claims = bench.claim("q", 200);
    bench.settle("q", claims, &[Outcome::Retry(None, None)]);
    let fifths =
        [500, 600, 700, 800, 900].map(|from| bench.rows(&format!("jobs WHERE run_at - {from} BETWEEN 0 AND 100")));
    assert!(fifths.iter().all(|count| (20..60).contains(count)), "{fifths:?}");
}

#[test]
fn times_beyond_the_exact_range_are_stored_at_its_end() {
    let mut bench = Bench::new();
    bench.add(1, EnqueueOptions { run_at: Some(i64::MAX), ..Default::default() });
    bench.add(1, EnqueueOptions { delay_ms: Some(i64::MIN), ..Default::default() });
    assert_eq!(bench.rows(&format!("jobs WHERE run_at = {MAX} OR run_at BETWEEN -{MAX} AND 0")), 2);
}

#[test]
fn a_schema_is_installed_only_if_it_is_missing_and_that_is_allowed() {
    let install = |migrate| schema::Install { schema: Default::default(), migrate };
    let mut bench = Bench::new();
    assert_eq!(bench.look(&install(false)).map(schema::Format::shortfall), Some(None));
    let upgrade = schema::script(Target::Sqlite, "0.1".parse().unwrap()).unwrap();
    // The views that it adds write jobs, but it alters and indexes neither table.
    for change in ["TABLE quaystore_jobs", "ON quaystore_jobs", "quaystore_format"] {
        assert!(!upgrade.contains(change), "{change}");
    }
    bench.connection.execute_batch("DROP TABLE quaystore_additions").unwrap();
    assert_eq!(bench.look(&install(true)), None);
    assert!(bench.look(&install(false)).unwrap().shortfall().unwrap().contains("quaystore migrate"));
    bench.connection.execute_batch("DROP TABLE quaystore_format").unwrap();
    assert_eq!(bench.look(&install(true)), None);
    assert!(bench.try_look(&install(false)).unwrap_err().to_string().contains("no quaystore tables"));
}

#[test]
fn events_say_which_job_how_many_and_how_long() {
    let mut bench = Bench::new();
    bench.add(2, EnqueueOptions { expires_in_ms: Some(50), ..Default::default() });
    bench.now = 7;
    let claims = bench.claim("q", 2);
    assert_eq!(json!(bench.effects.events), json!([{ "type": "claimed", "name": "q", "count": 2, "delay": 7 }]));
    bench.settle("q", claims.clone(), &[Outcome::Retry(None, Some(9)), Outcome::Fail(None)]);
    assert_eq!(
        json!(bench.effects.events),
        json!([{ "type": "retried", "name": "q", "id": 1, "delay": 9 }, { "type": "died", "name": "q", "id": 2 }])
    );
    let settle = claims.iter().map(|claim| json!([claim, Outcome::Ack(None)])).collect::<Value>();
    assert_eq!(bench.batch(json!({ "settle": settle, "maybe_settled": [1] }))["lost"], json!([1, 2]));
    assert_eq!(json!(bench.effects.events), json!([{ "type": "refused", "name": "q", "id": 2, "detail": "ack" }]));
    bench.now = 50;
    for events in [json!([{ "type": "died", "name": "q", "count": 1, "detail": "expired" }]), json!([])] {
        bench.run(queue::Sweep(name("q")));
        assert_eq!(json!(bench.effects.events), events);
    }
    let names = [true, false].map(|paused| schedule::SetPaused { name: name("n"), paused }.name());
    assert_eq!(names, ["pauseSchedule", "resumeSchedule"]);
}

#[test]
fn a_heartbeat_wakes_idle_workers_only_if_it_brings_the_deadline_forward() {
    let mut bench = Bench::new();
    bench.add(1, EnqueueOptions::default());
    let claim = bench.claim("q", 1)[0];
    for (extend_ms, wakes) in [(299_999, true), (300_000, false), (900_000, false)] {
        assert!(bench.run(queue::Heartbeat::new(name("q"), claim, Some(extend_ms)).unwrap()));
        assert_eq!((bench.woke(), bench.effects.events.len()), (wakes, 0));
    }
    // A worker's own renewal leaves the longer deadline alone.
    assert!(bench.run(queue::KeepAlive(claim)));
    assert_eq!((bench.statements().as_str(), bench.rows("jobs WHERE due_at = 900000")), ("RENEW", 1));
    bench.now = 900_000;
    assert!(!bench.run(queue::KeepAlive(claim)));
}

#[test]
fn results_rate_entries_and_key_checks_are_cleaned_up() {
    let mut bench = Bench::new();
    let rate = Rate::new(9, 10).unwrap();
    bench.configure(Settings { result_ttl_ms: Some(Some(10)), rate_per_key: Some(Some(rate)), ..per_key(1) });
    for key in ["a", "b", "c"] {
        bench.add(2, keyed(key));
        for _ in 0..2 {
            let claims = bench.claim("q", 2);
            bench.settle("q", claims, &[Outcome::Ack(None)]);
        }
        bench.run(RateLimit { name: name(key), rate });
        assert_eq!((bench.rows("results"), bench.rows("rate_log")), (2, 2));
        bench.now += 10;
    }
    bench.run(queue::Sweep(name("q")));
    bench.claim("q", 1);
    assert_eq!(["results", "rate_log WHERE scope = 'q'", "key_checks"].map(|from| bench.rows(from)), [0; 3]);

    bench.add(2, keyed("d"));
    bench.claim("q", 2);
    bench.configure(Settings { max_running_per_key: Some(None), rate_per_key: Some(None), ..Default::default() });
    assert_eq!(["key_checks", "rate_log WHERE scope = 'q'"].map(|from| bench.rows(from)), [0; 2]);
}

#[test]
fn a_claim_runs_no_statement_that_it_can_do_without() {
    let mut bench = Bench::new();
    bench.add(9, keyed("k"));
    bench.add(1, EnqueueOptions { delay_ms: Some(5), ..Default::default() });
    assert_eq!(bench.statements(), "INSERT_ONE LAST_ID");
    bench.add(0, EnqueueOptions::default());
    assert_eq!((bench.statements(), bench.woke()), (String::new(), false));
    let limited = Settings { max_running: Some(Some(3)), ..Default::default() };
    for (settings, statements) in [
        (Settings::default(), "SNAPSHOT CANDIDATES START"),
        (limited, "SNAPSHOT COUNT_RUNNING CANDIDATES START"),
        (
            per_key(2),
            "SNAPSHOT COUNT_RUNNING CANDIDATES READ_KEYS HOLD CANDIDATES READ_KEYS HOLD HOLD HOLD HOLD HOLD CANDIDATES READ_KEYS HOLD",
        ),
        (Settings { max_running: Some(Some(2)), ..limited }, "SNAPSHOT COUNT_RUNNING"),
        (Settings { max_running: Some(Some(9)), ..limited }, "SNAPSHOT COUNT_RUNNING CANDIDATES"),
        (
            Settings { rate: Some(Rate::new(9, 9).ok()), ..Default::default() },
            "SNAPSHOT COUNT_RUNNING WINDOW CANDIDATES",
        ),
    ] {
        bench.configure(settings);
        bench.claim("q", 1);
        assert_eq!(bench.statements(), statements);
    }
}

#[test]
fn a_claim_by_key_ends_once_it_is_full_or_has_seen_every_job() {
    let mut bench = Bench::new();
    bench.configure(per_key(2));
    bench.add(3, keyed("k"));
    bench.claim("q", 1);
    assert_eq!(bench.statements(), "SNAPSHOT CANDIDATES READ_KEYS START");
    bench.claim("q", 9);
    assert_eq!(bench.statements(), "SNAPSHOT CANDIDATES READ_KEYS HOLD START");
}

#[test]
fn expired_jobs_leave_the_ready_index_at_the_first_claim_that_meets_them() {
    let mut bench = Bench::new();
    bench.add(3, EnqueueOptions { expires_in_ms: Some(5), ..Default::default() });
    bench.now = 5;
    assert!(bench.claim("q", 1).is_empty());
    assert_eq!(bench.rows("jobs WHERE state = 'waiting'"), 3);
}

#[test]
fn a_batch_prefetches_only_without_controls_and_says_when_to_come_back() {
    let limited = Settings { max_running: Some(Some(9)), ..Default::default() };
    for (settings, claimed) in [(Settings::default(), 5), (limited, 2), (per_key(9), 2)] {
        let mut bench = Bench::new();
        bench.configure(settings);
        // A pause that ends now is no control.
        bench.run(queue::Pause { queue: name("q"), until: Some(0) });
        bench.add(6, EnqueueOptions::default());
        let report = bench.batch(json!({ "slots": 2, "ahead": 3 }));
        assert_eq!((report["claims"].as_array().unwrap().len(), &report["due_in_ms"]), (claimed, &json!(0)));
    }
    let mut bench = Bench::new();
    bench.now = 100;
    bench.add(1, EnqueueOptions { delay_ms: Some(30), ..Default::default() });
    for (slots, ahead, due_in_ms) in [(1, 0, json!(30)), (0, 1, json!(30)), (1, 1, json!(30)), (0, 0, json!(null))] {
        let batch = batch(json!({ "slots": slots, "ahead": ahead }));
        assert_eq!(json!(bench.look(&batch).unwrap().0)["due_in_ms"], due_in_ms);
        assert_eq!(json!(bench.run(batch).0)["due_in_ms"], due_in_ms);
    }
    bench.now = 130;
    assert!(bench.look(&batch(json!({ "slots": 1 }))).is_none());
}

#[test]
fn a_batch_takes_the_write_lock_at_once_only_if_it_expects_to_write() {
    let claim = json!([1, 1, 1, 1, false, false, 0]);
    for (fields, writes) in [
        (json!({ "verify": [claim] }), false),
        (json!({ "slots": 1, "doubtful": true }), false),
        (json!({ "slots": 1 }), true),
        (json!({ "ahead": 1 }), true),
        (json!({ "slots": 1, "ahead": 1 }), true),
        (json!({ "sweep": true }), true),
        (json!({ "renew": [claim] }), true),
        (json!({ "settle": [[claim, Outcome::Ack(None)]] }), true),
    ] {
        assert_eq!(batch(fields.clone()).access() == quaystore_core::Access::Write, writes, "{fields}");
    }
}

#[test]
fn a_batch_goes_in_as_few_lists_as_a_durable_object_takes() {
    let mut batch = queue::Enqueue::new(Queue::new(name("q"), QueueOptions::default()).unwrap());
    let payload = Payload::encoded(format!("\"{}\"", "x".repeat(100_000)), usize::MAX).unwrap();
    (0..12).for_each(|_| batch.add(vec![payload.clone()], EnqueueOptions::default()).unwrap());
    let mut bench = Bench::new();
    assert_eq!(bench.run(batch), Vec::from_iter(1..=12));
    assert_eq!(bench.statements(), ["INSERT_ALIKE LAST_ID"; 3].join(" "));
}

#[test]
fn a_receipt_is_kept_until_its_client_has_had_it_or_is_gone() {
    let mut bench = Bench::new();
    let of = |client, request| Recall { client: name(client), request };
    for (client, request, oldest_open) in [("a", 1, 1), ("a", 2, 1), ("b", 1, 1), ("a", 3, 2)] {
        bench.run(Keep { of: of(client, request), reply: format!("{client}{request}"), oldest_open });
    }
    assert_eq!([1, 2].map(|request| bench.run(of("a", request))), [None, Some("a2".to_owned())]);
    bench.run(KeepOnly(vec!["b".to_owned()]));
    assert_eq!((bench.rows("receipts"), bench.run(of("b", 1))), (1, Some("b1".to_owned())));
}

#[test]
fn neighbours_are_claimed_and_acked_a_range_at_a_time() {
    let mut bench = Bench::new();
    for (now, count) in [(0, 4), (1, 3), (2, 5)] {
        bench.now = now;
        bench.add(count, EnqueueOptions::default());
    }
    let mut claims = bench.claim("q", 8);
    assert_eq!(bench.statements(), "SNAPSHOT CANDIDATES START_RANGE START START START START");
    bench.now += 1;
    claims.extend(bench.claim("q", 4));
    claims.remove(4);
    claims.reverse();
    bench.settle("q", claims, &[Outcome::Ack(None)]);
    assert_eq!((bench.statements().as_str(), bench.rows("jobs")), ("KEEPING ACK_RANGE ACK_RANGE ACK ACK ACK", 1));
}

#[test]
fn a_claim_that_is_listed_twice_is_acked_once() {
    let mut bench = Bench::new();
    bench.enqueue("q", 1, EnqueueOptions::default());
    let settlements = vec![(bench.claim("q", 1)[0], Outcome::Ack(None)); 2];
    assert_eq!((bench.run(queue::Settle::new(name("q"), settlements)), bench.rows("results")), (1, 1));
}

#[test]
fn held_jobs_are_disturbed_only_for_a_reason() {
    let mut bench = Bench::new();
    bench.configure(per_key(1));
    bench.add(3, keyed("a"));
    bench.add(1, keyed("b"));
    let claims = bench.claim("q", 3);
    assert_eq!(bench.statements(), "SNAPSHOT CANDIDATES READ_KEYS HOLD HOLD CANDIDATES READ_KEYS START START");
    bench.configure(Settings { max_running: Some(Some(9)), rate: Some(Rate::new(9, 9).ok()), ..Default::default() });
    assert_eq!(bench.rows("jobs WHERE state = 'held'"), 2);

    // Its key is still full, so the check that a cancel leaves lets nothing go.
    bench.run(queue::Cancel { queue: name("q"), id: 3 });
    bench.claim("q", 1);
    assert!(bench.statements().contains("DUE_CHECKS") && !bench.statements().contains("BEST_HELD"));
    bench.settle("q", claims, &[Outcome::Ack(None)]);
    assert!(bench.woke());
    assert_eq!(bench.claim("q", 2)[0].id, 2);
}

#[test]
fn a_job_that_its_follow_up_supersedes_is_reported_as_that() {
    let replace = EnqueueOptions {
        dedupe_key: Some(name("d")),
        on_duplicate: Some(queue::OnDuplicate::Replace),
        ..Default::default()
    };
    for outcome in [Some(Outcome::Retry(None, None)), Some(Outcome::Release(None)), None] {
        let mut bench = Bench::new();
        bench.add(1, replace.clone());
        let claims = bench.claim("q", 1);
        bench.add(1, replace.clone());
        let detail = if matches!(outcome, Some(Outcome::Release(_))) { "released" } else { "failed" };
        let expected = json!({ "type": "superseded", "name": "q", "id": 1, "detail": detail });
        match outcome {
            Some(outcome) => bench.settle("q", claims, &[outcome]),
            None => {
                bench.now = 300_000;
                bench.claim("q", 1);
            }
        }
        assert_eq!(json!(bench.effects.events[0]), expected);
    }
}

#[test]
fn a_stale_claim_is_refused_beside_a_fresh_one_on_the_same_job() {
    let mut bench = Bench::new();
    bench.add(1, EnqueueOptions::default());
    let stale = bench.claim("q", 1)[0];
    bench.now = 300_000;
    let fresh = bench.claim("q", 1)[0];
    let report = bench.batch(json!({ "settle": [[stale, Outcome::Ack(None)]], "renew": [fresh] }));
    assert_eq!((&report["lost"], json!(bench.effects.events)[0]["type"].as_str()), (&json!([]), Some("refused")));
    bench.settle("q", vec![stale, fresh], &[Outcome::Ack(None)]);
    assert_eq!(Vec::from_iter(bench.effects.events.iter().map(|event| event.kind.as_str())), ["acked", "refused"]);
}

#[test]
fn a_batch_of_version_0_1_gets_its_jobs_at_once_and_no_field_that_it_does_not_know() {
    let mut bench = Bench::new();
    bench.add(2_500, EnqueueOptions { delay_ms: Some(5), ..Default::default() });
    bench.now = 5;
    assert_eq!(bench.batch(json!({ "slots": 1 }))["more_to_claim"], true);
    let report = bench.batch(json!({ "slots": 1, "suspects": "Ignore" }));
    let fields = Vec::from_iter(report.as_object().unwrap().keys());
    assert_eq!(fields, ["claims", "due_in_ms", "largest_payload_bytes", "lost", "skipped"]);
    assert_eq!(report["claims"][0][0], 1);
}
