//! Seeded fuzzing through the public API. `core/tests/parsing.rs` has what needs no database.

use std::time::{Duration, SystemTime};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use quaystore::{ManualClock, Store};
use quaystore_tests::{database::Database, on};
use serde_json::value::RawValue;

on!([Memory Postgres]: plain_sql_takes_exactly_what_the_crate_takes);

fn joined(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).filter_map(|_| rng.choice(pieces.iter().copied())).collect()
}

async fn plain_sql_takes_exactly_what_the_crate_takes(db: Database) {
    let (store, mut rng) = (db.open().await, Rng::with_seed(1));
    let sql = match db.is_postgres() {
        true => "SELECT quaystore.enqueue($1, $2)",
        false => "INSERT INTO quaystore_enqueue (queue, payload) VALUES ($1, $2)",
    };
    let (long, deep) = ("é".repeat(127), ["[", "]"].map(|bracket| bracket.repeat(127)).concat());
    let names = ["a", " ", "\t", "\u{a0}", "\u{3000}", "\u{200b}", "'", "%", "__quaystore_", "__QUAYSTORE_", &long];
    let values = ["1", "-0", "01", "1.", "1e999", "+1", "0x1", "null", "NaN", "\"é\"", "\"\t\"", "'a'", &deep];
    let escapes = [r#""\u0000""#, r#""\ud800""#, r#""\x41""#, r#""\"[""#, "{}", "{a:1}", "/**/1", "1,", "\u{feff}1"];
    let mut taken = 0;
    for round in 0..600 {
        let name = if round % 3 == 0 { joined(&mut rng, &names, 3) } else { "q".to_owned() };
        let value = joined(&mut rng, &[&values[..], &escapes].concat(), 2);
        let text = rng.choice(["~", "[~]", " ~\n", "{\"a\":~}"]).unwrap().replace('~', &value);
        let text = if round % 3 == 0 { "1".to_owned() } else { text };

        let by_crate = match (store.queue(&name), RawValue::from_string(text.clone())) {
            (Ok(queue), Ok(payload)) => queue.enqueue(&payload).await.is_ok(),
            _ => false,
        };
        let by_sql = store.execute(sql, &[&name, &text]).await;
        assert_eq!(by_sql.is_ok(), by_crate, "{name:?} and {text:?}: {by_sql:?}");
        taken += i32::from(by_crate);
    }
    assert!((100..500).contains(&taken), "{taken} were taken, so one side is hardly tested");
}

fn system_time(at: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(at.as_second().unsigned_abs())
}

/// A cron field, and the values that it allows.
fn field(rng: &mut Rng, low: i8, high: i8) -> (String, Vec<i8>) {
    // Not every month has a 29th.
    let top = if high == 31 { 28 } else { high };
    let (from, step) = (rng.i8(low..top), rng.usize(1..8));
    let to = rng.i8(from + 1..=top);
    match rng.u8(..6) {
        0 => (from.to_string(), vec![from]),
        1 => (format!("{from},{to}"), vec![from, to]),
        2 => (format!("{from}-{to}"), (from..=to).collect()),
        3 => (format!("{from}-{to}/{step}"), (from..=to).step_by(step).collect()),
        4 => (format!("*/{step}"), (low..=high).step_by(step).collect()),
        _ => ("*".to_owned(), (low..=high).collect()),
    }
}

#[tokio::test]
async fn cron_finds_the_minute_that_a_plain_search_finds() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20 {
        let now = Timestamp::from_second(rng.i64(1_700_000_000..2_000_000_000)).unwrap();
        let store = Store::builder().clock(ManualClock::new(system_time(now))).open(":memory:").await.unwrap();
        for _ in 0..20 {
            let mut fields = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)].map(|(low, high)| field(&mut rng, low, high));
            // Cron's dialects differ on a day of the month together with a day of the week.
            fields[if rng.bool() { 2 } else { 4 }] = ("*".to_owned(), (0..=31).collect());
            let spec = fields.each_ref().map(|(text, _)| text.as_str()).join(" ");
            let [minutes, hours, days, months, weekdays] = fields.map(|(_, values)| values);

            let mut at = Timestamp::from_second(now.as_second() / 60 * 60 + 60).unwrap();
            loop {
                let time = jiff::tz::Offset::UTC.to_datetime(at);
                let on_the_day = days.contains(&time.day())
                    && months.contains(&time.month())
                    && weekdays.contains(&time.weekday().to_sunday_zero_offset());
                let in_the_hour = on_the_day && hours.contains(&time.hour());
                if in_the_hour && minutes.contains(&time.minute()) {
                    break;
                }
                at += SignedDuration::from_mins(if in_the_hour { 1 } else { 60 - i64::from(time.minute()) });
            }
            let schedule = store.schedule("n", &spec, &store.queue("q").unwrap(), &()).await.unwrap();
            assert_eq!(schedule.next_at(), system_time(at), "{spec} after {now}");
        }
    }
}
