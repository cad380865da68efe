//! Handlers that run too long, and settlements that keep failing.

use quaystore_core::{
    ErrorText, EventKind,
    queue::Outcome,
    worker::{Options, Settled},
};
use serde_json::json;

use crate::scene::{Scene, two_running};

/// One job, whose handler has just been called, and whose claim has been verified.
fn with_timeout(timeout_ms: i64) -> Scene {
    let mut scene = Scene::with_options(1, 1, Options { timeout_ms: Some(timeout_ms), ..Options::default() });
    assert_eq!(scene.rests_for(50.0).start, [0]);
    scene.batch(json!({ "verify": [1] }));
    scene.answer(0, json!({}));
    scene
}

#[test]
fn a_handler_whose_time_is_up_has_a_last_moment_to_say_that_it_has_ended() {
    for ends_in_time in [true, false] {
        let mut scene = with_timeout(100);
        scene.rests_for(50.0);
        assert!(scene.rests_for(5.0).timed_out.is_empty());
        if ends_in_time {
            scene.ack(0);
        }
        assert_eq!(scene.batch(json!({ "settle": [1] })).timed_out.is_empty(), ends_in_time);
    }
}

#[test]
fn a_timeout_counts_from_when_the_shell_starts_it_again() {
    let mut scene = with_timeout(100);
    scene.planner.stop_timeout(0);
    scene.now += 60.0;
    scene.plan();
    scene.planner.start_timeout(0, scene.now);
    scene.rests_for(100.0);
    scene.rests_for(5.0);
    assert_eq!(scene.plan().timed_out, [0]);
}

#[test]
fn a_handler_that_runs_on_after_its_signal_is_reported_once_after_five_seconds() {
    let mut scene = Scene::with(1, 1);
    scene.rests_for(50.0);
    scene.batch(json!({ "verify": [1] }));
    scene.answer(0, json!({ "lost": [1] }));
    assert_eq!(scene.plan().signal, [0]);
    assert!(scene.rests_for(5_000.0).signal_ignored.is_empty());
    assert_eq!(scene.plan().signal_ignored.len(), 1);
    assert!(scene.plan().signal_ignored.is_empty());
}

#[test]
fn only_an_ack_that_lands_after_the_handlers_own_was_rolled_back_is_warned_of() {
    for (outcome, settled, lost, warns) in [
        (Outcome::Ack(None), Settled::Within, json!([]), true),
        (Outcome::Ack(None), Settled::Within, json!([1]), false),
        (Outcome::Ack(None), Settled::Maybe, json!([]), false),
        (Outcome::Fail(None), Settled::Within, json!([]), false),
    ] {
        let mut scene = two_running();
        scene.planner.finished(0, Some(outcome), settled, scene.now);
        scene.now += 5.0;
        scene.batch(json!({ "settle": [1] }));
        scene.answer(0, json!({ "lost": lost }));
        let kinds: Vec<_> = scene.plan().events.iter().map(|event| event.kind).collect();
        assert_eq!(kinds, Vec::from_iter(warns.then_some(EventKind::AckRolledBack)));
    }
}

#[test]
fn the_stacks_of_errors_travel_beside_their_settlements() {
    let mut scene = two_running();
    for (ticket, stack) in [(0, None), (1, Some("at charge"))] {
        let outcome = Outcome::Fail(Some(ErrorText::new("declined").with_stack(stack)));
        scene.planner.finished(ticket, Some(outcome), Settled::No, scene.now);
    }
    scene.batch(json!({ "settle": [1, 2], "stacks": [null, "at charge"] }));
}

/// Jumps to the next batch, and checks it as [`Scene::batch`] does. Gives how long that took.
#[track_caller]
fn next_batch(scene: &mut Scene, expected: serde_json::Value) -> f64 {
    let plan = scene.plan();
    assert!(plan.batch.is_none() && !plan.idle, "{plan:?}");
    let waited_ms = plan.again_at.unwrap() - scene.now;
    scene.now += waited_ms;
    scene.batch(expected);
    waited_ms
}

/// A worker that claims no more, and whose one ack has failed twice, so that it is tried alone from now on.
fn with_a_failing_ack() -> Scene {
    let mut scene = Scene::with(1, 1);
    scene.plan();
    scene.planner.set_claiming(false, scene.now);
    scene.ack(0);
    scene.batch(json!({ "settle": [1] }));
    scene.planner.failed("refused", scene.now);
    next_batch(&mut scene, json!({ "settle": [1] }));
    scene.planner.failed("refused", scene.now);
    next_batch(&mut scene, json!({ "settle": [1] }));
    scene
}

#[test]
fn trials_back_off_while_even_their_renewals_fail() {
    let mut scene = with_a_failing_ack();
    for pause_ms in [25.0, 50.0, 100.0] {
        scene.planner.failed("outage", scene.now);
        scene.batch(json!({ "settle": [], "renew": [1] }));
        scene.planner.failed("outage", scene.now);
        assert_eq!(next_batch(&mut scene, json!({ "settle": [1], "renew": [] })), pause_ms);
    }
    scene.answer(0, json!({}));
    assert!(scene.plan().idle);
}

#[test]
fn an_ack_that_alone_keeps_failing_is_reported_once_becomes_a_retry_and_is_then_left_to_lapse() {
    let mut scene = with_a_failing_ack();
    let mut reports = 0;
    let fail_alone = |scene: &mut Scene| {
        scene.planner.failed("a trigger refuses", scene.now);
        scene.batch(json!({ "renew": [1] }));
        scene.answer(0, json!({}));
    };
    // The pause is at most a third of the lease.
    for pause_ms in [25.0, 50.0, 100.0, 200.0, 300.0, 300.0, 300.0] {
        fail_alone(&mut scene);
        reports += scene.rests_for(pause_ms).events.len();
        assert!(json!(scene.plan().batch).to_string().contains("Ack"));
    }
    assert_eq!(reports, 1);
    fail_alone(&mut scene);
    let plan = scene.plan();
    assert!(json!(plan.batch).to_string().contains("could not be acked: a trigger refuses") && plan.events.is_empty());
    fail_alone(&mut scene);
    next_batch(&mut scene, json!({ "settle": [1] }));
    fail_alone(&mut scene);
    assert!(scene.plan().idle);
}
