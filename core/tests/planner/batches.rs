//! When a worker sends a batch, what that carries, and what follows a failure.

use quaystore_core::{queue::Outcome, worker::Settled};
use serde_json::json;

use crate::scene::{LEASE_MS, SAFETY_POLL_MS, Scene, two_running};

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
