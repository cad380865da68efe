//! Stopping, draining, and what a handler's end does to its job. Time moves only as the test says.

use quaystore_core::{
    ErrorText, Name, Payload,
    queue::Outcome,
    worker::{Drained, Ending, Now, Planner, Settled, Step, Worker, describe_error, needs_another_round},
};
use serde_json::{Value, json};

struct Scene {
    worker: Worker,
    now: Now,
}

impl Scene {
    fn new(auto_start: bool) -> Self {
        // The clocks are far apart, so that a time from the wrong one shows.
        let now = Now { real: 1_000.0, store: 9_000_000.0 };
        let planner = Planner::new(Name::new("name", "q").unwrap(), None, 1, 5_000).unwrap();
        Self { worker: Worker::new(planner, auto_start, now), now }
    }

    /// A worker whose one slot has a job with ticket 0, which needs no renewal for a minute.
    fn running() -> Self {
        let mut scene = Self::new(true);
        scene.claim_one();
        scene.pass(50.0);
        assert_eq!(scene.batch()["verify"][0][0], 1);
        scene.answer(json!([]));
        scene
    }

    fn claim_one(&mut self) {
        assert_eq!(self.batch()["slots"], 1);
        self.answer(json!([[1, 1, 180_000, 10, false, false, 0]]));
        assert_eq!(self.step().plan.start, [0]);
    }

    fn step(&mut self) -> Step {
        self.worker.step(self.now)
    }

    #[track_caller]
    fn batch(&mut self) -> Value {
        json!(self.step().plan.batch.expect("no batch was planned"))
    }

    fn answer(&mut self, claims: Value) {
        let report =
            json!({ "claims": claims, "largest_payload_bytes": 1, "lost": [], "skipped": [], "due_in_ms": null });
        self.worker.reported(&serde_json::from_value(report).unwrap(), self.now);
    }

    fn pass(&mut self, ms: f64) {
        self.now.real += ms;
        self.now.store += ms;
    }

    fn stop_within(&mut self, ms: f64) {
        self.worker.stop(self.now.real + ms, self.now);
    }

    fn handler_returns(&mut self) {
        self.worker.finished(0, Ending::Returned(Ok(None)), Settled::No, self.now);
    }

    /// Checks that the worker has not stopped and next wants a step in `ms`, and jumps there.
    #[track_caller]
    fn goes_on_for(&mut self, ms: f64) -> Step {
        let step = self.step();
        assert_eq!((step.stopped, step.again_at), (false, Some(self.now.real + ms)));
        self.pass(ms);
        step
    }
}

#[test]
fn a_stop_waits_for_the_handler_and_then_for_its_ack() {
    let mut scene = Scene::running();
    scene.stop_within(1_000.0);
    scene.handler_returns();
    let step = scene.step();
    let batch = json!(step.plan.batch);
    assert_eq!((&batch["settle"][0][1], &batch["slots"]), (&json!(Outcome::Ack(None)), &json!(0)));
    assert!(!step.stopped && !step.abandon);
    scene.answer(json!([]));
    assert!(scene.step().stopped);
}

#[test]
fn a_stop_ends_250_ms_after_its_timeout_although_the_handler_and_the_database_hang() {
    let mut scene = Scene::running();
    scene.stop_within(40.0);
    assert!(!scene.goes_on_for(40.0).abandon);
    let step = scene.goes_on_for(250.0);
    assert!(step.abandon);
    assert_eq!(json!(step.plan.batch)["settle"][0][1], json!(Outcome::Release(None)));
    let step = scene.step();
    assert!(step.stopped && !step.abandon);
}

#[test]
fn a_second_stop_can_shorten_the_wait_for_handlers_but_lengthens_nothing() {
    let mut scene = Scene::running();
    for ms in [40.0, 20.0, 30.0] {
        scene.stop_within(ms);
    }
    scene.goes_on_for(20.0);
    assert!(scene.step().abandon);
    scene.stop_within(9_000.0);
    scene.goes_on_for(250.0);
    assert!(scene.step().stopped);
}

#[test]
fn a_manual_clock_does_not_hurry_a_stop() {
    let mut scene = Scene::running();
    scene.stop_within(40.0);
    scene.now.store += 45.0;
    assert!(!scene.goes_on_for(5.0).abandon, "only the check for a cancel comes sooner");
}

#[test]
fn without_auto_start_a_worker_claims_only_until_its_drain_finds_nothing() {
    let mut scene = Scene::new(false);
    assert!(scene.step().plan.batch.is_none());
    let id = scene.worker.drain(scene.now.real + 9_000.0, scene.now);
    scene.claim_one();
    scene.handler_returns();
    assert_eq!(scene.batch()["slots"], 1);
    scene.answer(json!([]));
    let step = scene.step();
    assert_eq!((step.drained, step.again_at), (vec![Drained { id, ran: 1 }], None));
    scene.worker.woken(scene.now);
    assert!(scene.step().plan.batch.is_none());
}

#[test]
fn a_drain_that_runs_out_of_time_leaves_its_handler_to_finish() {
    let mut scene = Scene::new(false);
    let id = scene.worker.drain(scene.now.real + 30.0, scene.now);
    scene.claim_one();
    scene.goes_on_for(30.0);
    assert_eq!(scene.goes_on_for(0.0).drained, [Drained { id, ran: 0 }]);
    scene.handler_returns();
    let batch = scene.batch();
    assert_eq!((&batch["settle"][0][0][0], &batch["slots"]), (&json!(1), &json!(0)));
}

#[test]
fn a_drain_that_is_cut_short_starts_no_more_jobs() {
    let mut scene = Scene::new(false);
    let id = scene.worker.drain(scene.now.real + 9_000.0, scene.now);
    scene.batch();
    scene.answer(json!([[1, 1, 180_000, 10, false, false, 0], [2, 1, 180_000, 10, false, false, 0]]));
    assert_eq!(scene.step().plan.start, [0]);
    scene.handler_returns();
    scene.worker.cut_drain_short(id, scene.now);
    let plan = scene.step().plan;
    assert_eq!((plan.start, plan.discard), (vec![], vec![1]));
}

#[test]
fn each_drain_has_its_own_end_and_count() {
    let mut scene = Scene::running();
    let until = scene.now.real + 9_000.0;
    let first = scene.worker.drain(until, scene.now);
    scene.handler_returns();
    let second = scene.worker.drain(until, scene.now);
    scene.worker.cut_drain_short(second, scene.now);
    assert_eq!(scene.step().drained, [Drained { id: second, ran: 0 }]);
    scene.worker.store_closed();
    let step = scene.step();
    assert_eq!((step.drained, step.stopped), (vec![Drained { id: first, ran: 1 }], true));
}

#[test]
fn a_round_is_followed_by_another_only_if_it_ran_something_and_there_is_time() {
    let answers = [(1, true), (0, true), (1, false)].map(|(ran, has_time)| needs_another_round(ran, has_time));
    assert_eq!(answers, [true, false, false]);
}

#[test]
fn each_ending_has_its_outcome() {
    let error = || ErrorText::new("boom");
    let result = || Payload::encoded("1".to_owned(), 9).unwrap();
    let too_large = Payload::too_large(0);
    let undone = ErrorText::new("the transaction in which the handler settled the job was rolled back");
    for (ending, settled, outcome) in [
        (Ending::Returned(Ok(Some(result()))), Settled::No, Some(Outcome::Ack(Some(result())))),
        (Ending::Returned(Ok(None)), Settled::Maybe, Some(Outcome::Ack(None))),
        (Ending::Returned(Ok(None)), Settled::Provisionally, Some(Outcome::Retry(Some(undone), None))),
        (
            Ending::Returned(Err(too_large.clone())),
            Settled::No,
            Some(Outcome::Fail(Some(ErrorText::new(&too_large.to_string())))),
        ),
        (Ending::Threw(error()), Settled::Provisionally, Some(Outcome::Retry(Some(error()), None))),
        (Ending::Threw(error()), Settled::Yes, None),
        (Ending::Permanent(error()), Settled::No, Some(Outcome::Fail(Some(error())))),
        (Ending::NotRun, Settled::No, Some(Outcome::Release(None))),
    ] {
        assert_eq!(ending.clone().outcome(settled), outcome, "{ending:?}, {settled:?}");
    }
}

#[test]
fn a_refusal_is_no_news_only_if_the_handler_may_have_settled_the_job() {
    for (settled, maybe_settled) in [(Settled::No, json!([])), (Settled::Maybe, json!([1]))] {
        let mut scene = Scene::running();
        scene.worker.finished(0, Ending::Returned(Ok(None)), settled, scene.now);
        assert_eq!(scene.batch()["maybe_settled"], maybe_settled);
    }
}

#[test]
fn an_errors_text_has_each_cause_once_and_an_endless_chain_ends() {
    let messages = ["cannot send: refused", "refused", "port 25"].map(str::to_owned);
    assert_eq!(describe_error(messages).as_str(), "cannot send: refused: port 25");
    let endless = (b'a'..=b'z').cycle().map(|letter| char::from(letter).to_string());
    assert!(describe_error(endless).as_str().ends_with("o: p"));
}
