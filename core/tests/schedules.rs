//! What a tick tells its runner, and the boundaries at the edges of each rule.

mod support;

use quaystore_core::{
    ErrorCode, Result,
    due::NextDue,
    number::MAX,
    queue::{EnqueueOptions, Queue, QueueOptions},
    schedule::{Definition, Missed, Register, Tick},
};
use serde_json::json;
use support::{Bench, name, payloads};

/// The host knows every zone but `UTC`.
fn register(spec: &str, zone: &str, missed: Missed) -> Result<Register> {
    let definition = Definition {
        spec: spec.to_owned(),
        time_zone: Some(zone.to_owned()),
        missed,
        queue: Queue::new(name("q"), QueueOptions::default())?,
        payload: payloads(1).remove(0),
        job: EnqueueOptions::default(),
    };
    Register::new(name("n"), definition, |zone, _| (zone != "UTC").then_some(0))
}

fn every_second(missed: Missed) -> Bench {
    let mut bench = Bench::new();
    bench.run(register("@every 1s", "UTC", missed).unwrap());
    bench
}

#[test]
fn a_tick_says_how_late_it_was_and_when_to_come_back() {
    let mut bench = every_second(Missed::All);
    bench.now = 300;
    assert_eq!(json!(bench.look(&Tick)), json!({ "fired": 0, "nextInMs": 700 }));
    bench.now = 2_300;
    assert!(bench.look(&Tick).is_none());
    assert_eq!(json!(bench.run(Tick)), json!({ "fired": 2, "nextInMs": 700 }));
    assert_eq!((bench.effects.events[0].count, bench.effects.events[0].delay_ms), (Some(2), Some(1_300)));
}

#[test]
fn a_boundary_a_minute_old_is_skipped() {
    for (now, fired) in [(60_999, 60), (61_000, 60), (61_999, 60)] {
        let mut bench = every_second(Missed::Skip);
        bench.now = now;
        assert_eq!(bench.run(Tick).fired, fired, "at {now}");
    }
    let mut bench = every_second(Missed::Skip);
    bench.now = 2_000;
    assert_eq!(bench.run(Tick).fired, 2);
}

#[test]
fn firing_once_does_not_walk_through_the_outage() {
    let mut bench = every_second(Missed::Once);
    bench.now = 1_000_000_000_000_300;
    assert_eq!(json!(bench.run(Tick)), json!({ "fired": 1, "nextInMs": 700 }));
}

#[test]
fn a_schedule_with_no_boundary_left_is_never_due() {
    let mut bench = Bench::new();
    bench.now = MAX - 2_000;
    bench.run(register("@every 1s", "UTC", Missed::All).unwrap());
    bench.now = MAX - 1;
    assert_eq!(json!(bench.run(Tick)), json!({ "fired": 1, "nextInMs": null }));
    bench.now = MAX - 1_000_000;
    let too_late = bench.try_run(register("@every 1000s", "UTC", Missed::All).unwrap());
    assert_eq!(too_late.map_err(|error| error.code()).err(), Some(ErrorCode::InvalidSpec));
}

#[test]
fn a_schedule_that_cannot_be_read_here_is_reported_by_ticks_alone() {
    let mut bench = every_second(Missed::All);
    bench.connection.execute_batch("UPDATE quaystore_schedules SET time_zone = 'Mars/Olympus'").unwrap();
    bench.now = 1_000;
    assert_eq!((bench.run(NextDue { served: None }), bench.effects.events.len()), (None, 0));
    assert_eq!((bench.run(Tick).fired, bench.effects.events.len()), (0, 1));
}

#[test]
fn a_spec_and_its_zone_mean_the_same_on_every_host() {
    let refusal = |spec: &str, zone| register(spec, zone, Missed::All).err().map(|error| error.code());
    let padded = |length| format!("{:length$}", "* * * * *");
    assert_eq!(refusal(&padded(1_024), "UTC"), None);
    for (spec, zone) in [(padded(1_025), "UTC"), (padded(2_000), "UTC"), (padded(9), "+02:00")] {
        assert_eq!(refusal(&spec, zone), Some(ErrorCode::InvalidSpec));
    }
    assert!(register("daily", "UTC", Missed::All).is_err_and(|error| error.to_string().contains("number of fields")));
}
