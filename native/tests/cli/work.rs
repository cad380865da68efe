//! `work`, with programs that behave and programs that do not.

use std::{fs::File, process::Stdio};

use rustix::process::Signal;

use crate::support::{Ran, Running, Sandbox, until};

/// Each loop here also ends when the test's folder is removed.
const UNTIL_TOLD: &str = "touch started; while [ -e started ] && [ ! -e go ]; do sleep 0.02; done";

#[test]
fn the_program_gets_its_arguments_untouched_and_the_job_in_its_environment() {
    let sandbox = Sandbox::with_jobs("1");
    assert_eq!(sandbox.run("work q --drain -- echo $HOME * ; --db").ok(), "$HOME * ; --db\n");
    sandbox.pipe("enqueue q --key k", "2").ok();
    let script = "read line && echo $line $QUAYSTORE_QUEUE $QUAYSTORE_JOB_ID $QUAYSTORE_ATTEMPT $QUAYSTORE_KEY";
    assert_eq!(Ran::of(&mut sandbox.worker("q --drain", script)).ok(), "2 q 2 1 k\n");
    assert!(sandbox.jobs().is_empty());
}

#[test]
fn a_flood_of_stderr_is_cut_to_its_tail_and_an_unread_payload_is_no_hang() {
    let sandbox = Sandbox::new();
    sandbox.pipe("enqueue q --max-attempts 2 --backoff-base 0", format!("\"{}\"", "x".repeat(900_000))).ok();
    let script = r"head -c 3000000 /dev/zero >&2; printf '\377 last words' >&2; exit 3";
    let ran = Ran::of(&mut sandbox.worker("q --drain", script));
    assert!(ran.code == Some(0) && ran.stderr.len() > 6_000_000);
    let job = &sandbox.jobs()[0];
    let error = job["lastError"].as_str().unwrap();
    assert!(error.starts_with("exit status: 3\n…") && error.ends_with("last words"), "{error}");
    assert!(job["state"] == "dead" && job["attempts"] == 2);
}

#[test]
fn a_killed_program_retries() {
    let sandbox = Sandbox::new();
    sandbox.pipe("enqueue q --backoff-base 1h", "1").ok();
    Ran::of(&mut sandbox.worker("q --drain", "kill -9 $$")).ok();
    let job = &sandbox.jobs()[0];
    assert!(job["state"] == "pending" && job["lastError"].as_str().unwrap().contains("SIGKILL"), "{job}");
}

#[test]
fn what_a_program_leaves_running_does_not_hold_its_job() {
    let sandbox = Sandbox::with_jobs("1");
    let mut worker = Running::start(&mut sandbox.worker("q --drain", &format!("({UNTIL_TOLD}) >/dev/null &")));
    assert_eq!(worker.code(), Some(0));
    assert!(sandbox.jobs().is_empty());
}

#[test]
fn programs_run_side_by_side() {
    let sandbox = Sandbox::with_jobs("1\n2\n3");
    let script = format!("touch job$QUAYSTORE_JOB_ID; {UNTIL_TOLD}");
    let mut worker = Running::start(&mut sandbox.worker("q --drain --concurrency 3", &script));
    ["job1", "job2", "job3"].into_iter().for_each(|name| sandbox.until_exists(name));
    sandbox.touch("go");
    assert_eq!(worker.code(), Some(0));
    assert!(sandbox.jobs().is_empty());
}

#[test]
fn a_program_that_cannot_start_costs_no_attempt() {
    let sandbox = Sandbox::with_jobs("1\n2");
    sandbox.touch("plain");
    sandbox.run("work q -- ./missing").fails(127, "cannot run \"./missing\"");
    sandbox.run("work q --drain --concurrency 2 -- ./plain").fails(126, "cannot run \"./plain\"");
    let jobs = sandbox.jobs();
    assert!(jobs.len() == 2 && jobs.iter().all(|job| job["state"] == "pending" && job["attempts"] == 0), "{jobs:?}");
}

/// Starts a worker, and sends it SIGTERM while its first job runs.
fn stopping(sandbox: &Sandbox, options: &str, script: &str) -> Running {
    let log = File::create(sandbox.path("log")).unwrap();
    let worker = Running::start(sandbox.worker(options, script).stderr(log));
    sandbox.until_exists("started");
    worker.signal(Signal::TERM);
    until("the notice", || sandbox.read("log").contains("Stopping"));
    worker
}

#[test]
fn sigterm_lets_the_running_job_finish_and_starts_no_other() {
    for options in ["q", "q --drain"] {
        let sandbox = Sandbox::with_jobs("1\n2");
        let mut worker = stopping(&sandbox, options, UNTIL_TOLD);
        assert_eq!(sandbox.jobs()[0]["state"], "processing");
        sandbox.touch("go");
        assert_eq!(worker.code(), Some(0));
        let jobs = sandbox.jobs();
        assert!(jobs.len() == 1 && jobs[0]["id"] == 2 && jobs[0]["attempts"] == 0, "{jobs:?}");
    }
}

#[test]
fn a_stop_that_cannot_wait_ends_the_program_and_gives_its_job_back() {
    for (options, again) in [("q --stop-timeout 0", false), ("q --stop-timeout 1h", true)] {
        let sandbox = Sandbox::with_jobs("1");
        let mut worker = stopping(&sandbox, options, &format!("trap '' TERM; echo $$ >pid; {UNTIL_TOLD}"));
        if again {
            worker.signal(Signal::INT);
        }
        assert_eq!(worker.code(), Some(0));
        let program = rustix::process::Pid::from_raw(sandbox.read("pid").trim().parse().unwrap()).unwrap();
        assert!(rustix::process::test_kill_process(program).is_err());
        let job = &sandbox.jobs()[0];
        assert!(job["state"] == "pending" && job["attempts"] == 0, "{job}");
    }
}

#[test]
fn cancelling_a_job_ends_its_program() {
    let sandbox = Sandbox::with_jobs("");
    let script = format!("trap 'echo tidying >&2; touch ended; exit' TERM; {UNTIL_TOLD}");
    let _worker = Running::start(sandbox.worker("q", &script).stderr(Stdio::null()));
    sandbox.pipe("enqueue q", "1").ok();
    sandbox.until_exists("started");
    sandbox.run("cancel q 1").ok();
    sandbox.until_exists("ended");
}

#[tokio::test]
async fn a_worker_can_fire_schedules() {
    let sandbox = Sandbox::new();
    let store = sandbox.store().await;
    store.schedule("tick", "@every 1s", &store.queue("q").unwrap(), &1).await.unwrap();
    let _worker = Running::start(&mut sandbox.command("work q --run-schedules -- touch fired"));
    sandbox.until_exists("fired");
}

#[test]
fn a_job_is_not_given_back_while_its_program_is_still_ending() {
    let sandbox = Sandbox::with_jobs("1");
    let look = format!("{} jobs q --state processing --json >seen", env!("CARGO_BIN_EXE_quaystore"));
    let script = format!("trap 'sleep 0.3; {look}; exit' TERM; {UNTIL_TOLD}");
    assert_eq!(stopping(&sandbox, "q --stop-timeout 0", &script).code(), Some(0));
    assert!(sandbox.read("seen").contains("processing"));
    assert_eq!(sandbox.jobs()[0]["state"], "pending");
}

#[test]
fn a_hangup_stops_the_worker_as_sigterm_does() {
    let sandbox = Sandbox::with_jobs("1");
    // The tests themselves may be running under `nohup`.
    let mut command = std::process::Command::new("env");
    command.args(["--default-signal=HUP", env!("CARGO_BIN_EXE_quaystore"), "work", "q", "--stop-timeout", "0"]);
    command.args(["--db", "app.db", "--", "sh", "-c", UNTIL_TOLD]).current_dir(sandbox.path("."));
    let mut worker = Running::start(command.stderr(Stdio::null()));
    sandbox.until_exists("started");
    worker.signal(Signal::HUP);
    assert_eq!((worker.code(), &sandbox.jobs()[0]["state"]), (Some(0), &"pending".into()));
}

#[test]
fn a_worker_whose_file_is_deleted_ends_with_an_error() {
    let sandbox = Sandbox::with_jobs("1");
    let mut worker = Running::start(sandbox.worker("q", "rm app.db").stderr(Stdio::null()));
    assert_eq!(worker.code(), Some(1));
}
