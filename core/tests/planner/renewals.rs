//! Keeping claims alive, and signalling the handlers whose claims are lost.

use quaystore_core::Renewal;
use serde_json::json;

use crate::scene::{LEASE_MS, SAFETY_POLL_MS, Scene, two_running};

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
fn abandoning_signals_and_releases_what_runs() {
    let mut scene = two_running();
    scene.planner.abandon(scene.now);
    assert_eq!(scene.batch(json!({ "settle": [1, 2], "slots": 0 })).signal, [0, 1]);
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
