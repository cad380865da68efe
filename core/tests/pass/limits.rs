//! The limits of a journal and of one write, each at its very edge.

use quaystore_core::{
    Payload,
    workflow::{self, Call, RunStatus},
};

use crate::{
    scene::{Scene, text_of},
    support::{
        name,
        passes::{flow, flow_name, payload},
        payloads,
    },
};

const JOURNAL_BYTES: usize = 32 << 20;
const SHARED_BYTES: usize = 64 << 10;

/// A pass whose journal has `room` bytes to spare once one more call with a name of one byte is made.
fn nearly_full(room: usize) -> Scene {
    let mut scene = Scene::new();
    let call = scene.step("large");
    scene.go();
    scene.body_gives(call, text_of(JOURNAL_BYTES - "large".len() - 1 - room));
    assert_eq!(scene.go(), ["Record", "give 0"]);
    scene
}

/// The next pass, after the worker has given the run back.
fn resumed(mut scene: Scene) -> Scene {
    scene.replay.wind_down(false);
    scene.idle();
    scene.next_pass()
}

fn send_signal(scene: &mut Scene, signal: &str, payload: Payload) {
    let signal =
        workflow::Signal { queue: flow_name(), id: name("root"), name: name(signal), payload, dedupe_key: None };
    assert!(scene.bench.run(signal));
}

/// What the journal keeps of a signal with a name of one byte, besides its payload.
const AROUND_A_SIGNAL: usize = r#"{"name":"s","payload":}"#.len();

#[track_caller]
fn assert_is_full(scene: &mut Scene, is_full: bool) {
    let run = scene.read().run;
    assert_eq!(run.status == RunStatus::Failed, is_full);
    assert_eq!(run.error.is_some_and(|error| error.contains("past 10,000 calls or 32 MiB")), is_full);
}

#[test]
fn a_value_may_fill_the_journal_to_its_last_byte_counting_earlier_passes() {
    for bytes in [100, 101] {
        let mut scene = resumed(nearly_full(100));
        let call = scene.step("s");
        scene.go();
        scene.body_gives(call, text_of(bytes));
        scene.go();
        assert_is_full(&mut scene, bytes > 100);
    }
}

#[test]
fn a_final_error_counts_as_a_value_does() {
    for bytes in [100, 101] {
        let mut scene = nearly_full(100);
        let call = scene.step("s");
        scene.go();
        scene.body_throws(call, &"x".repeat(bytes));
        scene.go();
        assert_is_full(&mut scene, bytes > 100);
    }
}

#[test]
fn signals_count_too_whether_one_look_takes_them_or_two() {
    for (bytes, is_one_look) in [(50, true), (51, true), (50, false), (51, false)] {
        let mut scene = nearly_full(100 + "t".len() + 2 * AROUND_A_SIGNAL);
        send_signal(&mut scene, "s", text_of(50));
        send_signal(&mut scene, "t", text_of(bytes));
        scene.wait_for("s");
        if !is_one_look {
            assert_eq!(scene.idle(), ["Look", "give 1"]);
        }
        scene.wait_for("t");
        scene.idle();
        assert_is_full(&mut scene, bytes > 50);
    }
}

#[test]
fn a_name_has_at_most_200_bytes_and_a_version_255() {
    for (bytes, is_taken) in [(200, true), (201, false), (999, false)] {
        assert_eq!(Scene::new().replay.call(&"x".repeat(bytes), Ok(Call::sleep(1))).is_some(), is_taken);
    }
    let with_version = |bytes| workflow::handle("flow", Default::default(), None, Some(text_of(bytes).as_str().into()));
    assert!(with_version(255).is_ok());
    assert!(with_version(256).is_err());
}

#[test]
fn one_call_has_at_most_ten_thousand_children_and_32_mib_of_their_inputs() {
    assert!(Call::children(flow(), payloads(10_000)).is_ok());
    assert!(Call::children(flow(), payloads(10_001)).is_err());
    assert!(Call::children(flow(), vec![text_of(JOURNAL_BYTES - 1), payload(&1)]).is_ok());
    assert!(Call::children(flow(), vec![text_of(JOURNAL_BYTES), payload(&1)]).is_err());
}

#[test]
fn one_look_adds_a_hundred_calls_and_the_run_suspends_once_it_has_them_all() {
    let mut scene = Scene::new();
    for number in 0..201 {
        scene.call(&number.to_string(), Call::sleep(9));
    }
    assert_eq!(scene.idle(), ["Look", "Look", "Look", "end Some(Release)"]);
    let calls = scene.writes[1..].iter().map(|(change, _)| change["Look"]["calls"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(calls), [100, 200, 201]);
}

#[test]
fn only_small_writes_share_a_commit_with_other_runs() {
    let last_is_shared = |scene: Scene| scene.writes.last().unwrap().1;
    assert!(last_is_shared(Scene::new()));
    assert!(!last_is_shared(resumed(Scene::new())), "a later pass may load a large journal");
    for bytes in [SHARED_BYTES, SHARED_BYTES + 1] {
        let mut scene = Scene::new();
        scene.replay.returned(Ok(Some(text_of(bytes))));
        scene.go();
        assert_eq!(last_is_shared(scene), bytes == SHARED_BYTES);
    }
    let sleeps = |count| vec![Call::sleep(9); count];
    for (calls, is_shared) in [(sleeps(10), true), (sleeps(11), false), (vec![Call::child(flow(), payload(&0))], false)]
    {
        let mut scene = Scene::new();
        for (number, call) in calls.into_iter().enumerate() {
            scene.call(&number.to_string(), call);
        }
        scene.idle();
        assert_eq!(last_is_shared(scene), is_shared);
    }
}
