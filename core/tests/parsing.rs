//! Fuzzes what the core parses itself, against plainer statements of the same rules.

use proptest::{prelude::*, test_runner::RngSeed};
use quaystore_core::{
    Error, ErrorCode, ErrorText, Name, Payload, Topic,
    args::{self, Args},
    number::MAX,
    queue::{EnqueueOptions, Queue, QueueOptions},
    schedule::{Definition, Missed, Register},
    sql::SchemaName,
    time,
};
use serde_json::{Value, json};

fn is_one_clean_line(message: &str) -> bool {
    message.len() < 1_200 && !message.contains(char::is_control)
}

/// Brackets that nest `depth` deep around a string, whose own brackets and quotes must not count.
fn nested(depth: usize, objects: u128, text: &str) -> String {
    let wrap = |inner, level: usize| match (objects >> (level % 128)) & 1 {
        0 => format!("[{inner}]"),
        _ => format!("{{{}:{inner}}}", Value::from(text)),
    };
    (0..depth).fold(Value::from(text).to_string(), wrap)
}

fn register(spec: String, zone: String) -> quaystore_core::Result<Register> {
    let name = Name::new("name", "n")?;
    let definition = Definition {
        spec,
        time_zone: Some(zone),
        missed: Missed::All,
        queue: Queue::new(name.clone(), QueueOptions::default())?,
        payload: Payload::encoded("0".to_owned(), 1)?,
        job: EnqueueOptions::default(),
    };
    Register::new(name, definition, |zone, _| (zone == "Known").then_some(3_600))
}

const FIELD: &str = r"([*?LW#/,+-]|[0-9]{1,2}|[0-9]{20}|MON|jan|é){1,4}|\*|\*|\*|[1-6]";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_name_is_kept_whole_or_refused_for_a_reason(
        text in r"(__quaystore_)?(?s:.{0,5}|[\s\x00]{0,3}|[a😀]{90,120}|a{240,260})",
    ) {
        let is_label = text.len() <= 255 && !text.contains('\0') && text.chars().any(|c| !c.is_whitespace());
        match Name::new("name", &text) {
            Ok(name) => prop_assert!(is_label && !text.starts_with("__quaystore_") && *name == text),
            Err(error) => {
                prop_assert_eq!(error.code(), if is_label { ErrorCode::ReservedName } else { ErrorCode::InvalidName });
                prop_assert!(is_one_clean_line(&error.to_string()) && (!is_label || text.starts_with("__quaystore_")));
            }
        }
    }

    #[test]
    fn no_schema_name_ends_its_quotes(text in r#"[a"'$\\;é😀 ]{1,12}"#) {
        if let Ok(schema) = SchemaName::new(&text) {
            let identifier = schema.identifier();
            prop_assert!(identifier.matches('"').count() == 2 && !identifier.contains(['\'', '$', ';']));
        }
    }

    #[test]
    fn a_payload_may_nest_127_deep(depth in 120_usize..135, objects: u128, text in r#"[\[\]{}"\\a]{0,6}"#) {
        let json = nested(depth, objects, &text);
        let parsed = Payload::encoded(json.clone(), usize::MAX);
        prop_assert_eq!(parsed.as_ref().map(Payload::as_str).ok(), (depth <= 127).then_some(&*json));
        prop_assert_eq!(parsed.is_ok(), serde_json::from_str::<Value>(&json).is_ok());
    }

    #[test]
    fn a_payloads_limit_is_in_bytes(text in r#""[aé😀]{0,6}""#, limit in 1_usize..20) {
        let expected = if text.len() > limit { Err(ErrorCode::PayloadTooLarge) } else { Ok(text.clone()) };
        let checked = Payload::encoded(text, limit);
        prop_assert_eq!(checked.map(|payload| payload.as_str().to_owned()).map_err(|error| error.code()), expected);
    }

    #[test]
    fn any_error_text_can_be_stored(piece in r"[a\x00😀é]{1,5}", times in 0_usize..9_000) {
        let (text, cleaned) = (piece.repeat(times), piece.replace('\0', "\u{FFFD}").repeat(times));
        let stored = ErrorText::new(&text);
        prop_assert!(cleaned.starts_with(stored.as_str()));
        prop_assert!((cleaned.len().min(16_381)..=16_384).contains(&stored.as_str().len()));
    }

    #[test]
    fn a_spec_is_taken_or_is_invalid(
        spec in prop_oneof![
            prop::collection::vec(FIELD, 4..8).prop_map(|fields| fields.join(" ")),
            r"@(every|daily|hourly|é)? ?[+-]?[0-9]{0,20}[smhdé]?",
            r"(?s:.{0,20})",
        ],
        zone in r"UTC|UTC|Known|Known|(?s:.{0,4})",
    ) {
        if let Err(error) = register(spec, zone) {
            prop_assert_eq!(error.code(), ErrorCode::InvalidSpec);
            prop_assert!(is_one_clean_line(&error.to_string()), "{error}");
        }
    }
}

#[test]
fn topics_and_times_read_back_as_they_were_written() {
    let name = Name::new("name", "qé").unwrap();
    let named = [Topic::Queue, Topic::Stream, Topic::Lock].map(|topic| topic(name.clone()));
    for topic in named.into_iter().chain([Topic::Schedules, Topic::Notifications]) {
        assert_eq!(Topic::decode(&topic.encode()), Some(topic));
    }
    for ms in [-MAX, -1, 0, 1, MAX] {
        assert_eq!(time::epoch_ms(time::instant(ms)), ms);
    }
}

#[test]
fn errors_quote_what_was_wrong_and_name_a_cure() {
    let long = Name::new("name", &"a".repeat(300)).unwrap_err();
    assert!(long.to_string().contains(&format!("\"{}\"… is over", "a".repeat(80))) && !long.retryable());
    for (code, cure) in [(5, "try again"), (8, "write access"), (13, "free some space")] {
        assert!(Error::from_sqlite(code, "x").to_string().contains(cure));
    }
}

#[test]
fn brackets_that_close_again_are_not_depth() {
    assert!(Payload::encoded(format!("[{}0]", "[{}],".repeat(200)), usize::MAX).is_ok());
}

#[test]
fn a_plain_schema_name_stays_readable() {
    assert_eq!(SchemaName::new("jobs_2").unwrap().identifier(), "\"jobs_2\"");
}

#[test]
fn brackets_in_a_string_are_not_depth() {
    let brackets = "[".repeat(200);
    assert!(Payload::encoded(format!(r#"["\"{brackets}", "{brackets}"]"#), usize::MAX).is_ok());
}

#[test]
fn arguments_are_read_from_json_and_durations_round_up() {
    for (given, read) in [(0.2, 1), (-7.0, -7), (1e300, MAX), (-1e300, -MAX)] {
        assert_eq!(args::millis("delay", json!(given)).unwrap(), read);
    }
    assert_eq!([true, false].map(|flag| args::flag("all", json!(flag)).unwrap()), [true, false]);
    let ids = |json| args::ids(&mut Args::from_json(json).unwrap());
    assert_eq!(ids(r#"{"ids": [4, 2]}"#).unwrap(), Some(vec![4, 2]));
    assert_eq!(ids("").unwrap(), None);
    assert_eq!(ids(r#"{"ids": 4}"#).unwrap_err().to_string(), "ids must be an array, not 4");
}
