//! `enqueue` and `publish`.

use std::{io::Write, process::Stdio};

use crate::support::{Running, Sandbox};

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn payloads_are_kept_as_written_however_the_file_was_saved() {
    let (first, second) = (r#"{"z": 12345678901234567890123, "a":"\u0000é🦀"}"#, "[1.50,1e999]");
    let windows = format!("\u{feff}{first}\r\n\r\n{second}");
    let joined = format!("\u{feff}{first}\n\u{feff}{second}\n\u{1a}");
    for bytes in [utf16(&windows), windows.into_bytes(), joined.into_bytes()] {
        let sandbox = Sandbox::new();
        std::fs::write(sandbox.path("jobs.jsonl"), bytes).unwrap();
        let ran = sandbox.run("enqueue q jobs.jsonl");
        assert_eq!(ran.stderr, "");
        assert_eq!(ran.ok(), "enqueued 2 jobs\n");
        assert!(sandbox.run("jobs q --json").ok().contains(first));
        assert_eq!(sandbox.run("work q --drain -- cat").ok(), format!("{first}\n{second}\n"));
    }
}

#[test]
fn a_bad_line_is_named_and_nothing_is_stored() {
    let good = "1\n".repeat(2_500);
    let after_good = |bad: &[u8]| [good.as_bytes(), bad, b"\n2\n"].concat();
    let cases = [
        (after_good("{\"é\":}".as_bytes()), "not JSON at column 6"),
        (after_good(b"1 2"), "not JSON"),
        (after_good(b"\"caf\xe9\""), "not valid UTF-8"),
        (after_good(format!("\"{}\"", "x".repeat(1 << 20)).as_bytes()), "the payload is over the limit"),
        (after_good(format!("{}{}", "[".repeat(128), "]".repeat(128)).as_bytes()), "the payload nests deeper"),
        ([utf16(&good), vec![b'"', 0, 0, 0xd8, b'"', 0]].concat(), "not valid UTF-16"),
        ([utf16(&good), vec![b'1']].concat(), "not valid UTF-16"),
    ];
    let sandbox = Sandbox::new();
    for (input, why) in cases {
        sandbox.pipe("enqueue q", &input).fails(65, &format!("line 2501: {why}"));
        sandbox.pipe("publish s", &input).fails(65, &format!("line 2501: {why}"));
    }
    assert_eq!(sandbox.run("jobs q --json").ok() + &sandbox.run("tail s").ok(), "");
}

#[test]
fn a_common_mistake_is_told_its_cure() {
    let sandbox = Sandbox::new();
    for (input, cure) in [
        ("{\"n\":NaN}", "no NaN"),
        ("[-Infinity]", "no NaN"),
        ("# jobs\n1", "remove comments"),
        ("{\"n\":1,}", "remove the trailing comma"),
        ("{},\n{}", "remove the trailing comma"),
        ("[\n1\n]", "jq -c '.[]'"),
        ("{\n}", "one whole JSON value"),
    ] {
        sandbox.pipe("enqueue q", input).fails(65, cure);
    }
}

#[test]
fn options_are_stamped_on_every_job() {
    let sandbox = Sandbox::new();
    let options = "--print-ids --delay 1d --priority -3 --key k --max-attempts 7 --visibility-timeout 1m30s";
    let ids = sandbox.pipe(&format!("enqueue q {options}"), "0\n".repeat(1_001)).ok();
    assert_eq!(ids, (1..=1_001).map(|id| format!("{id}\n")).collect::<String>());
    let job = &sandbox.json("show q 1001 --json")[0];
    assert_eq!(job["runAt"].as_i64().unwrap() - job["enqueuedAt"].as_i64().unwrap(), 86_400_000);
    assert!(job["priority"] == -3 && job["key"] == "k" && job["maxAttempts"] == 7, "{job}");
    assert_eq!(job["visibilityTimeout"], 90_000);
    assert_eq!(sandbox.pipe("enqueue q -", "").ok(), "enqueued 0 jobs\n");
}

#[test]
fn a_slow_producer_holds_no_lock() {
    let sandbox = Sandbox::new();
    let mut slow = Running::start(sandbox.command("enqueue slow").stdin(Stdio::piped()).stdout(Stdio::null()));
    // More than a pipe holds, so the command is well into its input once this returns.
    let line = format!("\"{}\"\n", "x".repeat(1_000));
    slow.0.stdin.as_mut().unwrap().write_all(line.repeat(3_000).as_bytes()).unwrap();
    sandbox.pipe("enqueue q", "1").ok();
    assert_eq!(sandbox.run("jobs slow --json").ok(), "");
    drop(slow.0.stdin.take());
    assert_eq!(slow.code(), Some(0));
    assert_eq!(sandbox.json("stats --json")[0]["queues"][1]["ready"], 3_000);
}

#[test]
fn a_count_that_cannot_be_printed_is_no_failure_to_enqueue() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("jobs"), "1").unwrap();
    let ran =
        crate::support::Ran::of(sandbox.command("enqueue q jobs").stdout(std::fs::File::create("/dev/full").unwrap()));
    assert!(ran.code == Some(0) && ran.stderr.contains("enqueued 1 job, but"), "{}", ran.stderr);
}
