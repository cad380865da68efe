//! What a tick tells its runner, and the boundaries at the edges of each rule.

mod support;

use quaystore_core::{
    ErrorCode, Result,
    due::NextDue,
    number::MAX,
    queue::{EnqueueOptions, Queue, QueueOptions},
    schedule::{Definition, Missed, Register, Tick, Unschedule},
};
use serde_json::json;
use support::{Bench, name, payloads};

/// The host knows every zone of Europe, and every name with no region but `UTC`.
fn register(spec: &str, zone: &str, missed: Missed) -> Result<Register> {
    let definition = Definition {
        spec: spec.to_owned(),
        time_zone: Some(zone.to_owned()),
        missed,
        queue: Queue::new(name("q"), QueueOptions::default())?,
        payload: payloads(1).remove(0),
        job: EnqueueOptions::default(),
    };
    Register::new(name("n"), definition, |zone, _| {
        (zone != "UTC" && (zone.starts_with("Europe/") || !zone.contains('/'))).then_some(0)
    })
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

/// The first boundaries after Thursday 1 January 1970, in minutes.
fn minutes_of(spec: &str, count: usize) -> Vec<i64> {
    let mut bench = Bench::new();
    let mut next = || {
        bench.run(Unschedule(name("n")));
        bench.now = bench.run(register(spec, "UTC", Missed::All).unwrap()).next_at;
        bench.now / 60_000
    };
    (0..count).map(|_| next()).collect()
}

#[test]
fn ranges_wrap_and_steps_run_to_the_end_of_their_field() {
    for (spec, same_as) in [
        ("0/15 * * * *", "0,15,30,45 * * * *"),
        ("/20 * * * *", "0,20,40 * * * *"),
        ("0 22-2 * * *", "0 0,1,2,22,23 * * *"),
        ("0 21-4/3 * * *", "0 0,3,21 * * *"),
        ("0 0 30-2 * *", "0 0 1,2,30,31 * *"),
        ("0 0 1 NOV-FEB *", "0 0 1 1,2,11,12 *"),
        ("0 9 * * FRI-MON", "0 9 * * 0,1,5,6"),
        ("0 9 * * 7-2", "0 9 * * 0,1,2"),
        ("0 9 * * 5-0", "0 9 * * 0,5,6"),
        ("0 9 * * SAT-WED/2", "0 9 * * 1,3,6"),
        ("0 0 9 1/10 * ? *", "0 9 1,11,21,31 * *"),
    ] {
        assert_eq!(minutes_of(spec, 12), minutes_of(same_as, 12), "{spec}");
    }
}

/// Version 0.1 gave specs to the library as they stood.
#[test]
fn whatever_the_release_took_fires_as_it_did() {
    let entries: [&[&str]; 5] = [
        &["*", "*/7", "*/90", "0", "05", "10-20/3", "59"],
        &["*", "*/5", "*/24", "0-6", "23", "7-7"],
        &["*", "*/1", "*/2", "1", "1-31", "28-31/2"],
        &["*", "*/3", "jan", "FEB-nov/2", "12"],
        &["*", "*/2", "0", "7", "0-7", "MON-SUN", "SUN-SUN", "0-SUN", "sun-tue", "FRI-7", "1-SUN/3"],
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut field =
            |choices: &[&str]| (0..rng.u8(1..3)).map(|_| *rng.choice(choices).unwrap()).collect::<Vec<_>>().join(",");
        let spec = entries.map(&mut field).join(" ");
        let released = spec.parse::<croner::Cron>().unwrap().pattern;
        let is_its_day = |day: &i64| {
            let date = jiff::civil::date(1970, 1, 1) + jiff::Span::new().days(*day);
            let (year, month, day) = (date.year().into(), date.month() as u32, date.day() as u32);
            let weekday = croner::Weekday::from_days_from_sunday(date.weekday().to_sunday_zero_offset() as u32);
            released.month_match(month).unwrap() && released.day_match(year, month, day, weekday).unwrap()
        };
        let minutes = (0..).filter(is_its_day).flat_map(|day| day * 1_440..(day + 1) * 1_440).filter(|minute| {
            let (hour, of_hour) = ((minute / 60 % 24) as u32, (minute % 60) as u32);
            *minute > 0 && released.hour_match(hour).unwrap() && released.minute_match(of_hour).unwrap()
        });
        assert_eq!(minutes_of(&spec, 30), minutes.take(30).collect::<Vec<_>>(), "{spec}");
    }
}

#[test]
fn a_refusal_names_the_field_and_the_cure() {
    for (spec, zone, words) in [
        ("0 0 12 ? * 2", "UTC", ["weekday field \"2\"", "such as MON"]),
        ("0 24 * * *", "UTC", ["hour field \"24\"", "from 0 to 23"]),
        ("0 9 * * MON–FRI", "UTC", ["weekday field", "names such as MON"]),
        ("0 9 * * MON/2", "UTC", ["weekday field", "list the days"]),
        ("0 9 25-5/2 * *", "UTC", ["day of the month field", "list the days"]),
        ("H * * * *", "UTC", ["minute field \"H\"", "from 0 to 59"]),
        ("0 9 ? * MON *", "UTC", ["as on AWS", "drop the last field"]),
        ("CRON_TZ=Japan 0 9 * * *", "UTC", ["zone", "timeZone"]),
        ("@daily", "BST", ["\"BST\" is no IANA name", "Europe/London or Asia/Dhaka"]),
        ("@daily", "Asia/Paris", ["no IANA name", "you may mean Europe/Paris"]),
    ] {
        let refusal =
            register(spec, zone, Missed::All).and_then(|register| Bench::new().try_run(register)).unwrap_err();
        assert!(words.iter().all(|word| refusal.to_string().contains(word)), "{refusal}");
    }
}

#[test]
fn what_is_released_but_misleading_is_taken_with_a_warning() {
    let mut bench = every_second(Missed::All);
    bench.connection.execute_batch("UPDATE quaystore_schedules SET time_zone = 'BST'").unwrap();
    for (spec, zone, warning) in [
        ("@every 1s", "BST", Some("Europe/London")),
        ("*/90 * * * *", "UTC", Some("@every")),
        ("@daily", "EST", Some("America/New_York")),
        ("*/60 * * * *", "CET", None),
    ] {
        bench.run(register(spec, zone, Missed::All).unwrap());
        let details: Vec<_> = bench.effects.events.iter().flat_map(|event| event.detail.as_deref()).collect();
        assert_eq!(details.len(), usize::from(warning.is_some()), "{spec} {zone}");
        assert!(details.iter().zip(warning).all(|(detail, word)| detail.contains(word)), "{details:?}");
    }
}
