//! What became of jobs, and who is working.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Ran, Running, Sandbox, until};

#[test]
fn a_job_is_shown_with_its_failures_after_it_has_ended() {
    let sandbox = Sandbox::new();
    sandbox.pipe("enqueue q --backoff-base 0s --key acme", "1").ok();
    assert_eq!(sandbox.json("configure q --history 1h --fair true --json")[0]["history"], 3_600_000);
    let script = r#"[ "$QUAYSTORE_ATTEMPT" = 2 ] || { printf 'refused\033[2J' >&2; exit 3; }"#;
    Ran::of(&mut sandbox.worker("q --drain", script)).ok();

    let shown = sandbox.run("show q 1").ok();
    assert!(shown.contains("attempt 1 failed at") && shown.contains("refused") && !shown.contains('\u{1b}'), "{shown}");
    let job = sandbox.json("show q 1 --json").remove(0);
    assert_eq!(json!([job["status"], job["state"], job["failures"][0]["attempt"]]), json!(["done", null, 1]));
    assert_eq!(sandbox.json("search q --key acme --status done --json")[0]["finishedAt"], job["finishedAt"]);
    sandbox.run("show other 1").fails(1, "that job is in queue \"q\"");
    sandbox.run("cancel q --status done --yes").fails(2, "use purge");
    sandbox.run("purge q --key acme").fails(2, "This deletes 1 job.");
    sandbox.run("purge q --key acme --yes").ok();
    sandbox.run("show q 1").fails(1, "unless its queue keeps history");
}

#[test]
fn a_worker_is_listed_while_it_lives_and_its_totals_stay() {
    let sandbox = Sandbox::new();
    let queue = "q\"\\";
    sandbox.pipe(&format!("enqueue {queue} --max-attempts 1"), "1\n2\n3").ok();
    let mut worker = Running::start(&mut sandbox.worker(&format!("{queue} --concurrency 2"), "grep -qv 3"));
    until("the jobs", || sandbox.json(&format!("jobs {queue} --json")).iter().all(|job| job["state"] == "dead"));
    let listed = sandbox.json("workers --json").remove(0);
    assert_eq!(json!([listed["queue"], listed["process"], listed["concurrency"]]), json!([queue, worker.0.id(), 2]));
    assert!(sandbox.run("workers").ok().contains(listed["name"].as_str().unwrap()));
    let labels = r#"{queue="q\"\\",outbox="false"}"#;
    assert!(sandbox.run("stats --prometheus").ok().contains(&format!("quaystore_workers{labels} 1\n")));

    worker.signal(Signal::TERM);
    assert_eq!(worker.code(), Some(0));
    assert!(sandbox.json("workers --json").is_empty());
    let metrics = sandbox.run("stats --prometheus").ok();
    for (name, value) in [
        ("jobs_done_total", 2),
        ("attempts_failed_total", 1),
        ("jobs_dead_total", 1),
        ("job_wait_seconds_count", 3),
        ("job_run_seconds_count", 3),
    ] {
        assert!(metrics.contains(&format!("quaystore_{name}{labels} {value}\n")), "{metrics}");
    }
}

#[test]
fn a_schedule_with_a_dedupe_key_does_not_overlap_itself() {
    let sandbox = Sandbox::with_jobs("1");
    sandbox.run("schedules add n @daily ticks --key k --dedupe-key d").ok();
    assert_eq!(sandbox.json("schedules fire n --json"), sandbox.json("schedules fire n --json"));
    let listed = sandbox.json("schedules --json").remove(0);
    assert_eq!(json!([listed["spec"], listed["key"], listed["dedupeKey"]]), json!(["@daily", "k", "d"]));
    assert!(listed["lastFiredAt"].is_i64());
}
