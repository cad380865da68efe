//! When handlers start, if they block, take bundles or run suspects.

use quaystore_core::worker::{Bundling, MoreToStart, Options, Settled};
use serde_json::json;

use crate::scene::{BUNDLE_SIZE, LEASE_MS, Scene};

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
