//! Timeouts, stalls, and the calls that wait beside a running body.

use quaystore_core::{
    ErrorText, EventKind,
    worker::Ending,
    workflow::{Call, Pass},
};

use crate::{
    scene::{LEASE_MS, NOTHING, Scene},
    support::passes::{payload, signal},
};

#[test]
fn after_a_third_of_the_lease_in_silence_the_claim_is_checked_before_a_body_starts() {
    let mut scene = Scene::new();
    scene.bench.now += LEASE_MS / 3;
    scene.step("a");
    assert_eq!(scene.go(), ["run 0"]);
    scene.bench.now += 1;
    assert_eq!(scene.go(), NOTHING, "no body is about to start");
    scene.step("b");
    assert_eq!(scene.actions(), ["Check"]);
    assert_eq!(scene.actions(), NOTHING);
    assert_eq!(scene.go(), ["run 1"]);
}

#[test]
fn a_pass_that_stalled_past_its_lease_starts_no_body() {
    let mut scene = Scene::new();
    scene.bench.now += 2 * LEASE_MS;
    scene.step("charge");
    assert_eq!(scene.go(), ["Check", "abort", "end None"]);
}

#[test]
fn each_step_times_out_at_its_own_time_and_its_late_end_counts_for_nothing() {
    let mut scene = Scene::new();
    let began = scene.now();
    for (name, timeout_ms) in [("a", 100), ("b", 200), ("c", 300)] {
        scene.call(name, Call::step(false, Some(1), Some(timeout_ms)).unwrap());
    }
    assert_eq!(scene.go(), ["run 0", "run 1", "run 2"]);
    assert_eq!(scene.replay.again_at(), Some(began + 100.0));
    scene.bench.now += 100;
    assert_eq!(scene.go(), ["Record", "time out 0", "throw 0"]);
    assert_eq!(scene.replay.again_at(), Some(began + 200.0));
    scene.body_returns(0);
    scene.body_returns(1);
    assert_eq!(scene.go(), ["Record", "give 1"]);
    assert_eq!(scene.replay.again_at(), Some(began + 300.0));
    scene.bench.now += 200;
    assert_eq!(scene.go(), ["Record", "time out 2", "throw 2"]);
}

#[test]
fn a_record_says_how_long_its_body_took() {
    let mut scene = Scene::new();
    let step = scene.step("a");
    let transaction = scene.call("b", Call::step(true, None, None).unwrap());
    scene.go();
    scene.bench.now += 40;
    scene.body_returns(step);
    scene.go();
    let recorded = &scene.read().steps[0];
    assert_eq!(recorded.finished_at, Some(recorded.started_at + 40));
    let write = scene.replay.record_within(transaction, Ok(Some(payload(&1))), scene.now()).unwrap();
    assert_eq!(serde_json::json!(write)["change"]["Record"]["took_ms"], 40);
}

#[test]
fn each_attempt_is_reported_and_one_that_failed_with_its_backoff() {
    let mut scene = Scene::new();
    let [fails, returns] = [scene.step("a"), scene.step("b")];
    scene.go();
    scene.replay.body_ended(fails, 1, Ending::Threw(ErrorText::new("declined")), scene.now());
    scene.actions();
    scene.answer();
    let failed = scene.bench.effects.events.remove(0);
    let due_in_ms = scene.read().steps[0].due_at.map(|at| at - scene.bench.now);
    assert!(due_in_ms.is_some());
    assert_eq!((failed.kind, failed.run.as_deref(), failed.delay_ms), (EventKind::StepFailed, Some("root"), due_in_ms));
    scene.go();
    scene.body_returns(returns);
    scene.actions();
    scene.answer();
    assert_eq!(scene.bench.effects.events[0].kind, EventKind::StepDone);
}

#[test]
fn beside_a_running_body_waits_are_looked_at_every_second_and_when_they_are_due() {
    let mut scene = Scene::new();
    scene.step("long");
    assert_eq!(scene.go(), ["run 0"]);
    assert_eq!(scene.replay.again_at(), None);
    scene.call("nap", Call::sleep(1_500));
    scene.wait_for("paid");
    assert_eq!(scene.actions(), ["Look"]);
    assert_eq!(scene.replay.again_at(), None, "a look is under way");
    assert_eq!(scene.go(), NOTHING);
    assert_eq!(scene.replay.idle_mark(), None, "with a body running, it cannot suspend");

    let rounds: [(i64, &[&str]); 3] = [(1_000, &["Look"]), (500, &["Look", "give 1"]), (1_000, &["Look", "give 2"])];
    for (round, (after_ms, expected)) in rounds.into_iter().enumerate() {
        assert_eq!(scene.replay.again_at(), Some(scene.now() + after_ms as f64));
        if round == 2 {
            signal(&mut scene.bench, "root", "paid", None);
        }
        scene.bench.now += after_ms - 1;
        assert_eq!(scene.go(), NOTHING);
        scene.bench.now += 1;
        assert_eq!(scene.go(), expected);
    }
    assert_eq!(scene.replay.again_at(), None);
}

#[test]
fn a_wait_that_a_body_holds_up_is_reported_once_where_nested_calls_cannot_be_seen() {
    let blind = Scene::with(|pass| Pass { sees_nested_calls: false, ..pass });
    for (mut scene, after_half_a_minute) in [(blind, &["CannotSuspend", "Look"][..]), (Scene::new(), &["Look"])] {
        scene.step("outer");
        scene.wait_for("inner");
        assert_eq!(scene.go(), ["run 0", "Look"]);
        scene.bench.now += 29_000;
        assert_eq!(scene.go(), ["Look"]);
        scene.bench.now += 1_000;
        assert_eq!(scene.go(), after_half_a_minute);
        scene.bench.now += 60_000;
        assert_eq!(scene.go(), ["Look"]);
    }
}

#[test]
fn a_run_suspends_only_if_its_function_has_done_nothing_since_it_was_asked() {
    let mut scene = Scene::new();
    assert_eq!(scene.replay.idle_mark(), None, "nothing waits");
    scene.call("a", Call::sleep(5_000));
    let stale = scene.replay.idle_mark().unwrap();
    scene.call("b", Call::sleep(9_000));
    scene.replay.was_idle(stale);
    assert_eq!(scene.go(), NOTHING);
    assert_eq!(scene.replay.again_at(), None);
    assert_eq!(scene.idle(), ["Look", "end Some(Release)"]);
    assert_eq!(scene.bench.effects.events.last().unwrap().delay_ms, Some(5_000));
    assert_eq!(scene.replay.idle_mark(), None, "it is over");
}
