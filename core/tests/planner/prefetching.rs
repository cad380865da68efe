//! Claiming jobs before there are slots for them, and sending acks beside such a claim.

use quaystore_core::{queue::Outcome, worker::WorkerBatch};
use serde_json::json;

use crate::scene::{LEASE_MS, Scene};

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
