//! A pass that loses its claim, is told to stop, or whose function ends with calls still open.

use quaystore_core::{
    ErrorText,
    worker::Ending,
    workflow::{Call, CancelRun, RecordWithin, RunStatus},
};

use crate::{
    scene::{NOTHING, Scene},
    support::{
        name,
        passes::{self, flow, flow_name, payload},
    },
};

/// Two steps, both running.
fn two_running() -> Scene {
    let mut scene = Scene::new();
    scene.step("a");
    scene.step("b");
    assert_eq!(scene.go(), ["run 0", "run 1"]);
    scene
}

#[test]
fn a_pass_whose_run_is_cancelled_aborts_once_and_ends_with_its_last_body() {
    let mut scene = two_running();
    assert!(scene.bench.run(CancelRun { queue: flow_name(), id: name("root") }));
    scene.body_returns(0);
    assert_eq!(scene.go(), ["Record", "abort"]);
    scene.replay.abort();
    scene.step("c");
    scene.wait_for("d");
    assert_eq!(scene.go(), NOTHING);
    assert_eq!(scene.replay.again_at(), None);
    scene.body_returns(1);
    assert_eq!(scene.go(), ["end None"]);
    assert_eq!(scene.journal(), NOTHING);
}

#[test]
fn a_record_that_lands_after_an_abort_gives_the_function_nothing() {
    let mut scene = two_running();
    scene.body_returns(0);
    assert_eq!(scene.actions(), ["Record"]);
    scene.replay.abort();
    assert_eq!(scene.go(), ["abort"]);
}

#[test]
fn a_transaction_whose_commit_only_seemed_to_fail_keeps_its_value_and_is_not_made_again() {
    let mut scene = Scene::new();
    let call = scene.call("charge", Call::step(true, None, None).unwrap());
    scene.go();
    let write = scene.replay.record_within(call, Ok(Some(payload(&"charged"))), scene.now()).unwrap();
    scene.bench.run(RecordWithin { queue: flow_name(), write });
    scene.replay.body_ended(call, 1, Ending::Threw(ErrorText::new("the connection broke")), scene.now());
    assert_eq!(scene.go(), ["Record", "give 0"]);
    assert_eq!(scene.read().steps[0].result.as_deref(), Some("\"charged\""));
}

#[test]
fn a_stopping_worker_records_the_bodies_that_run_starts_no_more_and_gives_the_run_back() {
    let mut scene = two_running();
    scene.replay.wind_down(false);
    scene.step("c");
    scene.body_returns(0);
    scene.body_throws(1, "declined");
    assert_eq!(scene.go(), ["Record", "Record", "give 0", "throw 1", "Release", "end Some(Release)"]);
    assert_eq!(scene.journal(), ["a", "b"]);
}

#[test]
fn the_error_of_a_body_that_was_told_to_give_up_uses_no_attempt() {
    let mut scene = two_running();
    scene.replay.wind_down(true);
    scene.replay.wind_down(false);
    scene.body_returns(0);
    scene.body_throws(1, "aborted");
    assert_eq!(scene.go(), ["Record", "give 0", "Release", "end Some(Release)"]);
    assert_eq!(scene.journal(), ["a"]);
}

#[test]
fn a_stopping_worker_lets_the_function_go_as_far_as_it_can() {
    let mut scene = Scene::new();
    scene.replay.wind_down(false);
    assert_eq!(scene.go(), NOTHING);
    assert_eq!(scene.idle(), ["Release", "end Some(Release)"]);
}

#[test]
fn a_run_that_throws_records_its_running_bodies_and_keeps_its_first_error() {
    let mut scene = two_running();
    scene.replay.threw(&ErrorText::new("first"), None);
    scene.step("c");
    scene.wait_for("d");
    scene.replay.threw(&ErrorText::new("second"), None);
    scene.replay.mistake("e", "it is a third");
    scene.replay.returned(Ok(None));
    assert_eq!(scene.go(), NOTHING);
    scene.body_returns(0);
    scene.body_returns(1);
    assert_eq!(scene.go(), ["Record", "Record", "Fail", "end Some(Fail)"]);
    assert_eq!(scene.read().run.error.as_deref(), Some("first"));
    assert_eq!(scene.journal(), ["a", "b"]);
}

#[test]
fn calls_that_the_function_drops_hold_nothing_up() {
    let mut scene = Scene::new();
    let running = scene.step("running");
    assert_eq!(scene.go(), ["run 0"]);
    let [due, waiting, kept] = [scene.step("due"), scene.call("nap", Call::sleep(9)), scene.wait_for("kept")];
    assert_eq!(kept, 3);
    for call in [running, due, waiting] {
        scene.replay.forget(call);
    }
    assert_eq!(scene.go(), NOTHING);
    assert_eq!(scene.idle(), ["Look", "end Some(Release)"]);
    assert_eq!(scene.journal(), ["kept"]);
}

#[test]
fn a_child_that_nobody_waits_for_is_started_before_the_run_ends_and_a_sleep_is_not() {
    let mut scene = Scene::new();
    scene.call("child", Call::child(flow(), payload(&0)));
    scene.replay.returned(Ok(None));
    assert_eq!(scene.go(), ["Look", "Done", "end Some(Ack)"]);
    assert_eq!(scene.read().run.status, RunStatus::Done);
    assert_eq!(passes::claim(&mut scene.bench).unwrap().priority, 7, "it has its parent's");

    let mut scene = Scene::new();
    scene.call("nap", Call::sleep(9));
    scene.replay.returned(Ok(None));
    assert_eq!(scene.go(), ["Done", "end Some(Ack)"]);
}

#[test]
fn the_journal_is_in_the_order_of_the_calls_over_several_passes() {
    let mut scene = Scene::new();
    for (pass, new) in ["z", "y", "x"].into_iter().enumerate() {
        for old in &["z", "y"][..pass] {
            scene.call(old, Call::sleep(9));
        }
        scene.call(new, Call::sleep(9));
        if pass > 0 {
            assert!(scene.idle().contains(&format!("give {}", pass - 1)), "the last pass's sleep is over");
        }
        assert_eq!(scene.idle(), ["Look", "end Some(Release)"]);
        scene.bench.now += 9;
        scene = scene.next_pass();
    }
    assert_eq!(scene.journal(), ["z", "y", "x"]);
}
