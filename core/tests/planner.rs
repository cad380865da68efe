//! A worker's decisions, in a time that jumps to each deadline. The database's side is played by hand.

use quaystore_core::{
    Name, Renewal,
    queue::Outcome,
    worker::{BatchReport, Bundling, MoreToStart, Options, Plan, Planner, Settled, WorkerBatch},
};
use serde_json::{Value, json};

const LEASE_MS: f64 = 900.0;
const SAFETY_POLL_MS: f64 = 5_000.0;
const BUNDLE_SIZE: i64 = 3;

struct Scene {
    planner: Planner,
    now: f64,
    last_id: i64,
}

impl Scene {
    /// A worker that has made its first batch, and got `jobs` with ids from 1 and tickets from 0.
    fn with(concurrency: i64, jobs: i64) -> Self {
        Self::with_options(concurrency, jobs, Options::default())
    }

    fn with_options(concurrency: i64, jobs: i64, options: Options) -> Self {
        let planner = Planner::new(Name::new("name", "q").unwrap(), None, concurrency, SAFETY_POLL_MS as i64).unwrap();
        let slots = concurrency * if options.bundling.is_some() { BUNDLE_SIZE } else { 1 };
        let planner = planner.with(options).unwrap();
        let mut scene = Self { planner, now: 1_000.0, last_id: 0 };
        assert!(scene.plan().idle, "it claims only once told to");
        scene.planner.set_claiming(true, scene.now);
        scene.batch(json!({ "slots": slots, "ahead": 0, "sweep": true, "has_running": false }));
        scene.answer(jobs, json!({}));
        scene
    }

    /// One slot, after `count` handlers that each took `each_ms`, with the next batch about to be planned.
    fn after_handlers(count: u64, each_ms: f64) -> Self {
        let mut scene = Self::with(1, 1);
        for ticket in 0..count {
            if ticket > 0 {
                scene.batch(json!({ "slots": 1 }));
                scene.answer(1, json!({}));
            }
            assert_eq!(scene.plan().start, [ticket]);
            scene.now += each_ms;
            scene.ack(ticket);
        }
        scene
    }

    /// A worker that has been through a hundred jobs in no time, and its next batch.
    fn in_a_hurry() -> (Self, WorkerBatch) {
        let mut scene = Self::with(100, 100);
        scene.plan().start.into_iter().for_each(|ticket| scene.ack(ticket));
        let batch = scene.batch(json!({ "slots": 100, "ahead": 100 })).batch.unwrap();
        (scene, batch)
    }

    fn plan(&mut self) -> Plan {
        self.planner.plan(self.now)
    }

    /// Plans a batch, and checks the fields that `expected` names. Lists of claims are compared by their ids.
    #[track_caller]
    fn batch(&mut self, expected: Value) -> Plan {
        let plan = self.plan();
        let mut batch = json!(plan.batch.as_ref().expect("no batch was planned"));
        for (list, id) in [("renew", "/0"), ("verify", "/0"), ("settle", "/0/0")] {
            batch[list] =
                batch[list].as_array().unwrap().iter().map(|item| item.pointer(id).unwrap().clone()).collect();
        }
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&batch[field], value, "{field} of {batch}");
        }
        assert!(!plan.idle);
        plan
    }

    /// Reports `jobs` new claims, and whatever `more` says.
    fn answer(&mut self, jobs: i64, more: Value) {
        let report = self.report(jobs, more);
        self.planner.reported(&report, self.now);
    }

    fn report(&mut self, jobs: i64, more: Value) -> BatchReport {
        let claims = (1..=jobs).map(|n| json!([self.last_id + n, 1, LEASE_MS as i64, 10, false, false, 0]));
        let mut report = json!({
            "claims": claims.collect::<Value>(), "largest_payload_bytes": 1, "lost": [], "skipped": [],
            "due_in_ms": (jobs > 0).then_some(0),
        });
        report.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.last_id += jobs;
        serde_json::from_value(report).unwrap()
    }

    /// Checks that there is nothing to say for `ms`, and jumps there.
    #[track_caller]
    fn rests_for(&mut self, ms: f64) -> Plan {
        let plan = self.plan();
        assert!(plan.batch.is_none() && plan.signal.is_empty(), "{plan:?}");
        assert_eq!(plan.again_at, Some(self.now + ms));
        self.now += ms;
        plan
    }

    fn ack(&mut self, ticket: u64) {
        self.planner.finished(ticket, Some(Outcome::Ack(None)), Settled::No, self.now);
    }
}

#[test]
fn an_idle_worker_sleeps_until_what_is_due_or_the_safety_poll_and_sweeps_every_30_s() {
    let mut scene = Scene::with(2, 0);
    assert!(scene.rests_for(SAFETY_POLL_MS).idle);
    scene.batch(json!({ "slots": 2, "sweep": false, "doubtful": true }));
    scene.answer(0, json!({ "due_in_ms": 70 }));
    scene.rests_for(70.0);
    for sleep_ms in [5_000.0, 5_000.0, 5_000.0, 5_000.0, 4_930.0] {
        scene.batch(json!({ "sweep": false }));
        scene.answer(0, json!({ "due_in_ms": 99_000 }));
        scene.rests_for(sleep_ms);
    }
    scene.batch(json!({ "sweep": true, "slots": 0 }));
    scene.answer(0, json!({}));
    scene.rests_for(70.0);
}

#[test]
fn a_wake_during_a_batch_is_not_lost() {
    let mut scene = Scene::with(1, 0);
    scene.planner.woken(scene.now);
    scene.batch(json!({ "slots": 1 }));
    scene.planner.woken(scene.now);
    assert!(scene.plan().batch.is_none(), "one batch at a time");
    scene.answer(0, json!({}));
    scene.batch(json!({ "slots": 1 }));
}

#[test]
fn failures_and_locked_work_are_backed_off_from() {
    let mut scene = Scene::with(1, 1);
    scene.plan();
    scene.ack(0);
    scene.batch(json!({ "settle": [1], "maybe_settled": [], "doubtful": false }));
    scene.planner.failed("down", scene.now);
    assert!(!scene.rests_for(25.0).idle);
    scene.batch(json!({ "settle": [1], "maybe_settled": [1] }));
    scene.answer(0, json!({}));
    scene.planner.woken(scene.now);
    scene.batch(json!({ "slots": 1 }));
    for pause_ms in [25.0, 50.0, 100.0, 200.0, 400.0, 800.0, 1_600.0, 2_000.0] {
        scene.planner.failed("down", scene.now);
        assert!(!scene.rests_for(pause_ms).idle);
        scene.batch(json!({ "slots": 1 }));
    }
    for pause_ms in [25.0, 50.0] {
        scene.answer(0, json!({ "due_in_ms": 0 }));
        scene.rests_for(pause_ms);
        scene.batch(json!({ "settle": [], "slots": 1 }));
    }
    scene.planner.failed("down", scene.now);
    scene.rests_for(25.0);
}

#[test]
fn a_skipped_settlement_is_sent_again() {
    let mut scene = Scene::with(1, 1);
    scene.plan();
    scene.ack(0);
    for pause_ms in [25.0, 50.0] {
        scene.batch(json!({ "settle": [1] }));
        scene.answer(0, json!({ "skipped": [1] }));
        assert!(!scene.rests_for(pause_ms).idle);
    }
    scene.batch(json!({ "settle": [1], "maybe_settled": [1] }));
}

/// Two slots, whose jobs have started and been verified after the wake that started the worker.
fn two_running() -> Scene {
    let mut scene = Scene::with(2, 2);
    assert_eq!(scene.rests_for(50.0).start, [0, 1]);
    scene.batch(json!({ "verify": [1, 2], "renew": [], "slots": 0, "has_running": true }));
    scene.answer(0, json!({}));
    scene
}

#[test]
fn claims_are_renewed_at_each_third_of_their_lease_and_a_lost_one_is_signalled_once() {
    let mut scene = two_running();
    scene.rests_for(250.0);
    scene.batch(json!({ "renew": [1, 2], "verify": [] }));
    scene.now += 10.0;
    scene.answer(0, json!({ "lost": [2] }));
    assert_eq!(scene.plan().signal, [1]);
    scene.rests_for(290.0);
    scene.batch(json!({ "renew": [1] }));
    // However long its row stays locked, it is tried at each third.
    for pause_ms in [25.0, 50.0, 100.0, 200.0, 300.0, 300.0] {
        scene.answer(0, json!({ "skipped": [1] }));
        scene.rests_for(pause_ms);
        scene.batch(json!({ "renew": [1] }));
    }
}

#[test]
fn a_renewal_that_fails_is_sent_again() {
    let mut scene = two_running();
    scene.rests_for(250.0);
    scene.batch(json!({ "renew": [1, 2] }));
    scene.planner.failed("down", scene.now);
    scene.rests_for(25.0);
    scene.batch(json!({ "renew": [1, 2] }));
}

#[test]
fn with_no_wake_a_long_job_is_checked_for_a_cancel_at_each_safety_poll() {
    let mut scene = Scene::with(1, 0);
    scene.planner.woken(scene.now);
    scene.batch(json!({ "slots": 1 }));
    scene.answer(0, json!({ "claims": [[1, 1, 90_000, 10, false, false, 0]] }));
    for pause_ms in [50.0, SAFETY_POLL_MS, SAFETY_POLL_MS] {
        scene.rests_for(pause_ms);
        scene.batch(json!({ "verify": [1] }));
        scene.answer(0, json!({}));
    }
}

#[test]
fn a_handler_is_signalled_when_its_renewal_gets_no_answer_in_time() {
    let mut scene = two_running();
    scene.rests_for(250.0);
    scene.batch(json!({ "renew": [1, 2] }));
    scene.rests_for(600.0);
    assert_eq!(scene.plan().signal, [0, 1]);

    // A worker that was itself held up still asks before it gives up.
    let mut scene = two_running();
    scene.now += 2.0 * LEASE_MS;
    assert!(scene.batch(json!({ "renew": [1, 2] })).signal.is_empty());
    scene.rests_for(300.0);
    assert_eq!(scene.plan().signal, [0, 1]);
}

#[test]
fn a_renewal_takes_along_only_those_that_are_nearly_due() {
    for (later_ms, renewed) in [(150.0, json!([1, 3])), (151.0, json!([1]))] {
        let mut scene = two_running();
        scene.now = 1_000.0 + later_ms;
        scene.ack(1);
        scene.batch(json!({ "settle": [2], "slots": 1 }));
        scene.answer(1, json!({}));
        scene.rests_for(300.0 - later_ms);
        scene.batch(json!({ "renew": renewed }));
    }
}

#[test]
fn wakes_have_running_jobs_checked_for_a_cancel() {
    let mut scene = two_running();
    scene.planner.woken(scene.now);
    scene.rests_for(50.0);
    scene.batch(json!({ "verify": [1, 2] }));
    scene.answer(0, json!({ "lost": [1] }));
    assert_eq!(scene.plan().signal, [0]);
}

#[test]
fn reclaiming_a_job_signals_its_earlier_handler() {
    let mut scene = Scene::with(3, 2);
    scene.batch(json!({ "slots": 1 }));
    scene.answer(0, json!({ "claims": [[2, 2, 900, 10, false, false, 0]], "due_in_ms": 0 }));
    let plan = scene.plan();
    assert_eq!((plan.signal, plan.start), (vec![1], vec![2]));
}

#[test]
fn an_ack_waits_a_moment_for_company_while_other_jobs_run() {
    let mut scene = two_running();
    scene.planner.set_claiming(false, scene.now);
    scene.planner.finished(0, Some(Outcome::Ack(None)), Settled::Maybe, scene.now);
    scene.rests_for(5.0);
    scene.batch(json!({ "settle": [1], "maybe_settled": [1], "slots": 0 }));
    scene.answer(0, json!({}));
    scene.ack(1);
    scene.batch(json!({ "settle": [2] }));
    scene.answer(0, json!({}));
    scene.now += LEASE_MS;
    let plan = scene.plan();
    assert!(plan.idle && plan.again_at.is_none());
}

#[test]
fn abandoning_signals_and_releases_what_runs() {
    let mut scene = two_running();
    scene.planner.abandon(scene.now);
    assert_eq!(scene.batch(json!({ "settle": [1, 2], "slots": 0 })).signal, [0, 1]);
}

#[test]
fn what_is_prefetched_goes_by_the_handlers_timed_and_the_payloads_seen() {
    for (handlers, each_ms, ahead) in [(3, 0.0, 3), (30, 2.0, 10), (30, 20.0, 1), (30, 21.0, 0), (1_100, 0.0, 1_000)] {
        Scene::after_handlers(handlers, each_ms).batch(json!({ "slots": 1, "ahead": ahead }));
    }
    let mut scene = Scene::after_handlers(30, 0.0);
    for (bytes, ahead) in [(2 << 20, 4), (1, 8)] {
        scene.plan();
        scene.answer(0, json!({ "largest_payload_bytes": bytes }));
        scene.planner.woken(scene.now);
        scene.batch(json!({ "ahead": ahead }));
    }
}

/// One job running with ticket 8, and eight more waiting.
fn eight_prefetched() -> Scene {
    let mut scene = Scene::after_handlers(8, 0.0);
    scene.batch(json!({ "slots": 1, "ahead": 8 }));
    scene.answer(9, json!({}));
    assert_eq!(scene.plan().start, [8]);
    scene
}

#[test]
fn more_are_fetched_once_half_of_those_prefetched_have_started() {
    let mut scene = eight_prefetched();
    for ticket in 8..10 {
        scene.ack(ticket);
        assert!(scene.plan().batch.is_none());
    }
    scene.ack(10);
    scene.batch(json!({ "settle": [9, 10, 11], "slots": 0, "ahead": 6 }));

    // The next job may be one that cannot wait for a slot, so getting none is no sign of a lock or of an empty queue.
    scene.answer(0, json!({ "due_in_ms": 0 }));
    scene.ack(11);
    scene.now += 5.0;
    scene.batch(json!({ "settle": [12], "troubled": false, "doubtful": false }));
}

#[test]
fn one_slow_handler_counts_once_and_not_against_those_that_waited_behind_it() {
    let mut scene = eight_prefetched();
    scene.now += 32.0;
    for ticket in 8..12 {
        scene.ack(ticket);
        assert!(scene.plan().batch.is_none());
    }
    scene.ack(12);
    // 32 ms over 13 handlers makes 8 in 20 ms, and 3 still wait.
    scene.batch(json!({ "ahead": 5 }));
}

#[test]
fn jobs_that_have_not_started_are_given_back_behind_a_slow_handler_or_on_a_stop() {
    let mut scene = eight_prefetched();
    scene.rests_for(50.0);
    scene.batch(json!({ "verify": [9] }));
    scene.answer(0, json!({}));
    scene.rests_for(50.0);
    let plan = scene.batch(json!({ "settle": Vec::from_iter(10..18), "ahead": 0 }));
    assert_eq!(plan.discard, Vec::from_iter(9..17));

    let mut scene = eight_prefetched();
    scene.ack(8);
    scene.planner.set_claiming(false, scene.now);
    assert_eq!(scene.batch(json!({ "slots": 0 })).discard, Vec::from_iter(9..17));
}

#[test]
fn a_job_that_waited_is_renewed_before_it_starts_unless_its_claim_may_have_lapsed() {
    for (waited_ms, started) in [(LEASE_MS - 1.0, vec![9]), (LEASE_MS, vec![])] {
        let mut scene = eight_prefetched();
        scene.now += waited_ms;
        scene.ack(8);
        let renewed = Vec::from_iter(started.iter().map(|ticket| ticket + 1));
        assert!(scene.batch(json!({ "renew": renewed })).start.is_empty());
        scene.answer(0, json!({}));
        assert_eq!(scene.plan().start, started);
    }
}

#[test]
fn only_a_large_batch_of_plain_acks_is_split_off_a_batch_that_prefetches() {
    let whole = json!(Scene::in_a_hurry().1);
    let with = |pointer, value| {
        let mut batch = whole.clone();
        *batch.pointer_mut(pointer).unwrap() = value;
        serde_json::from_value::<WorkerBatch>(batch).unwrap()
    };
    for (pointer, value) in [
        ("/ahead", json!(0)),
        ("/sweep", json!(true)),
        ("/settle", json!(whole["settle"].as_array().unwrap()[1..])),
        ("/settle/7/0/5", json!(true)),
        ("/settle/7/1", json!(Outcome::Fail(None))),
    ] {
        assert!(with(pointer, value).split_off_acks().is_none(), "{pointer}");
    }
    for list in ["/renew", "/verify"] {
        let mut rest = with(list, json!([whole["settle"][0][0]]));
        let acks = json!(rest.split_off_acks());
        assert_eq!((&acks["settle"], &json!(rest)["settle"]), (&whole["settle"], &json!([])));
        assert_eq!(json!([acks["slots"], acks["ahead"], acks[&list[1..]]]), json!([0, 0, []]));
    }
}

#[test]
fn after_either_half_of_a_batch_fails_the_next_goes_whole() {
    for acks_failed in [true, false] {
        let (mut scene, mut batch) = Scene::in_a_hurry();
        let (acks, mut report) = (batch.split_off_acks().unwrap(), scene.report(0, json!({})));
        report.include(&acks, None);
        if acks_failed {
            scene.planner.reported(&report, scene.now)
        } else {
            scene.planner.failed("down", scene.now)
        }
        scene.rests_for(25.0);
        let mut again = scene.batch(json!({ "settle": Vec::from_iter(1..=100), "ahead": 100 })).batch.unwrap();
        assert!(again.split_off_acks().is_none());
    }
}

#[test]
fn a_claim_that_found_nothing_beside_its_acks_is_made_again() {
    let (mut scene, mut batch) = Scene::in_a_hurry();
    let (acks, mut report) = (batch.split_off_acks().unwrap(), scene.report(0, json!({})));
    report.include(&acks, Some(scene.report(0, json!({ "skipped": [7] }))));
    scene.planner.reported(&report, scene.now);
    scene.batch(json!({ "settle": [7], "slots": 100 }));
}

#[test]
fn handlers_that_block_are_called_one_at_a_time_and_renewed_in_between() {
    let mut scene = Scene::with_options(3, 3, Options { threads: Some(1), ..Options::default() });
    let plan = scene.plan();
    assert_eq!((plan.start, plan.more_to_start), (vec![0], MoreToStart::AfterATurn));
    assert!(scene.plan().start.is_empty());
    scene.now += LEASE_MS / 2.0;
    scene.planner.resume_starts();
    assert!(scene.batch(json!({ "renew": [1, 2, 3] })).start.is_empty());
    scene.answer(0, json!({ "lost": [2] }));
    let plan = scene.plan();
    assert_eq!((plan.discard, plan.start, plan.signal), (vec![1], vec![2], vec![]));
}

#[test]
fn results_go_out_in_batches_of_bounded_size() {
    let mut scene = Scene::with(4, 4);
    let result = quaystore_core::Payload::encoded("1".repeat(5 << 20), usize::MAX).unwrap();
    for ticket in scene.plan().start {
        scene.planner.finished(ticket, Some(Outcome::Ack(Some(result.clone()))), Settled::No, scene.now);
    }
    scene.batch(json!({ "settle": [1, 2], "slots": 0 }));
    scene.answer(0, json!({}));
    scene.batch(json!({ "settle": [3, 4], "slots": 4 }));
}

#[test]
fn a_suspect_waits_for_other_jobs_and_they_for_it_but_neither_for_long() {
    let mut scene = Scene::with(3, 0);
    let claim = |id| json!([[id, 3, 9_000_000, null, false, false, 0]]);
    scene.planner.woken(scene.now);
    scene.plan();
    scene.answer(0, json!({ "claims": claim(1), "due_in_ms": 0 }));
    for (waited_ms, suspects) in [(0.0, "Stop"), (29_000.0, "Stop"), (1_000.0, "Take")] {
        scene.now += waited_ms;
        scene.batch(json!({ "slots": 2, "suspects": suspects }));
        scene
            .answer(0, json!({ "met_suspect": true, "claims": if suspects == "Take" { claim(2) } else { json!([]) } }));
    }
    assert_eq!(scene.plan().start, [1]);
    for (waited_ms, slots) in [(29_000.0, 0), (1_000.0, 1)] {
        scene.now += waited_ms;
        scene.planner.woken(scene.now);
        scene.batch(json!({ "slots": slots }));
        scene.answer(0, json!({}));
    }
}

#[test]
fn a_stores_workers_take_turns_with_their_suspects() {
    let options = Options::default();
    let [mut busy, mut other] = [(); 2].map(|()| Scene::with_options(1, 0, options.clone()));
    for (scene, suspects, jobs) in [(&mut busy, "Take", 1), (&mut other, "Stop", 0)] {
        scene.planner.woken(scene.now);
        scene.plan();
        scene.answer(0, json!({ "met_suspect": true }));
        scene.now += 100.0;
        scene.batch(json!({ "suspects": suspects }));
        scene.answer(jobs, json!({ "met_suspect": true }));
    }
    assert_eq!(busy.plan().start, [0]);
    busy.planner.finished(0, None, Settled::Yes, busy.now);
    for _ in 0..2 {
        busy.now += 100.0;
        busy.batch(json!({ "suspects": "Stop" }));
        busy.answer(0, json!({ "met_suspect": true }));
    }
    other.batch(json!({ "suspects": "Take" }));
}

#[test]
fn a_handler_that_ended_while_another_blocked_is_not_timed_out() {
    let mut scene = Scene::with_options(2, 2, Options { timeout_ms: Some(100), ..Options::default() });
    assert_eq!(scene.plan().start, [0, 1]);
    scene.now += 200.0;
    assert!(scene.plan().timed_out.is_empty());
    scene.ack(0);
    scene.now += 5.0;
    assert_eq!(scene.plan().timed_out, [1]);
}

#[test]
fn an_ack_outlasts_an_outage_that_is_longer_than_its_lease() {
    let mut scene = Scene::with(1, 1);
    scene.plan();
    scene.ack(0);
    let mut acked_after_the_outage = false;
    for step in 0..60 {
        scene.now += LEASE_MS;
        let Some(batch) = scene.plan().batch else { continue };
        if step < 40 {
            scene.planner.failed("down", scene.now);
        } else {
            acked_after_the_outage |= json!(batch)["settle"][0][0][0] == 1;
            scene.answer(0, json!({}));
        }
    }
    assert!(acked_after_the_outage, "its handler may have extended the claim");
}

#[test]
fn a_lease_is_renewed_at_each_third_and_lost_once_it_has_run_out() {
    let mut renewal = Renewal::new(900, 100.0);
    assert_eq!((renewal.ask_at(), renewal.patience_ms(400.0), renewal.patience_ms(5_000.0)), (400.0, 600.0, 300.0));
    for (now, again_at) in [(400.0, 425.0), (425.0, 475.0), (990.0, 1_000.0)] {
        assert!(renewal.failed(now));
        assert_eq!(renewal.ask_at(), again_at);
    }
    assert_eq!((renewal.patience_ms(995.0), renewal.failed(1_000.0)), (5.0, false));
    renewal.landed(2_000.0);
    assert_eq!((renewal.ask_at(), renewal.patience_ms(9_000.0)), (2_300.0, 300.0));
}

fn bundled(wait_ms: i64) -> Options {
    Options { bundling: Bundling::new(Some(BUNDLE_SIZE), Some(wait_ms)).ok(), ..Options::default() }
}

#[test]
fn a_short_bundle_is_renewed_while_it_waits_and_then_takes_a_whole_slot() {
    let mut scene = Scene::with_options(1, 2, bundled(400));
    scene.batch(json!({ "slots": 1 }));
    scene.answer(0, json!({}));
    assert!(scene.rests_for(50.0).start.is_empty());
    scene.batch(json!({ "verify": [1, 2] }));
    scene.answer(0, json!({}));
    assert!(scene.rests_for(LEASE_MS / 3.0 - 50.0).start.is_empty());
    assert!(scene.batch(json!({ "renew": [1, 2] })).start.is_empty());
    scene.answer(0, json!({}));
    scene.rests_for(100.0);
    assert_eq!(scene.plan().start, [0, 1]);

    scene.ack(0);
    scene.now += 10.0;
    scene.batch(json!({ "settle": [1], "slots": 0, "ahead": 0 }));
    scene.answer(0, json!({}));
    scene.ack(1);
    scene.batch(json!({ "settle": [2], "slots": 3, "ahead": 0 }));
}

#[test]
fn full_bundles_start_at_once_and_one_at_a_time() {
    let mut scene = Scene::with_options(2, 6, bundled(400));
    assert_eq!(scene.plan().start, [0, 1, 2]);
    assert!(scene.plan().start.is_empty());
    scene.planner.resume_starts();
    assert_eq!(scene.plan().start, [3, 4, 5]);
}
