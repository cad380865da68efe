//! Finding jobs, changing them, and setting a queue up.

use serde_json::json;

use crate::support::{Ran, Sandbox};

#[test]
fn jobs_are_found_and_redriven_by_their_error() {
    let sandbox = Sandbox::new();
    sandbox.pipe("enqueue q --max-attempts 1", "\"timeout\"\n\"declined\"\n\"timeout \\u001b[2J\"").ok();
    Ran::of(&mut sandbox.worker("q --drain", "cat >&2; printf '\\033[2J' >&2; exit 1")).ok();
    let found = sandbox.json("search q --error timeout --json");
    assert_eq!(json!([found[0]["id"], found[0]["status"], found[1]["payload"]]), json!([3, "dead", "timeout"]));
    let table = sandbox.run("search q --status ready,dead --oldest-first --limit 2");
    assert!(table.stderr.contains("may be more"), "{table:?}");
    let table = table.ok();
    assert!(table.lines().count() == 3 && table.contains("declined") && !table.contains('\u{1b}'), "{table}");

    assert_eq!(sandbox.json("redrive q --error timeout --json"), [json!({ "count": 2 })]);
    assert_eq!(sandbox.json("search q --status dead --json")[0]["id"], 2);
    sandbox.run("search q --status done!").fails(2, "ready, delayed");
    sandbox.run("redrive q 2 --error timeout").fails(2, "cannot be used with");
    sandbox.run("redrive q --error=").fails(2, "blank");
}

#[test]
fn jobs_are_moved_by_id_or_by_a_filter() {
    let sandbox = Sandbox::with_jobs("1\n2\n3");
    sandbox.run("reschedule q --all").fails(2, "--delay");
    sandbox.run("run-now q").fails(2, "<ID>");
    assert_eq!(sandbox.run("reschedule q --all --delay 1h").ok(), "rescheduled 3 jobs\n");
    sandbox.run("run-now q 1 99").fails(1, "passed over job 99");
    assert_eq!(sandbox.run("run-now q --payload 3").ok(), "readied 1 job\n");
    sandbox.run("reschedule q 1 --priority -1").ok();
    assert_eq!(sandbox.run("work q --drain -- cat").ok(), "3\n1\n");
}

#[test]
fn deleting_all_that_match_says_how_many_first_and_needs_a_yes() {
    let sandbox = Sandbox::with_jobs(&"\"spam\"\n\"ham\"\n".repeat(1_100));
    sandbox.pipe("enqueue q --max-attempts 1 --priority 1 --expires-in 1h", "\"dead spam\"").ok();
    sandbox.run("configure q --rate 1/1h").ok();
    sandbox.run("work q --drain -- false").ok();
    sandbox.run("cancel q --payload spam").fails(2, "This deletes 1100 jobs.");
    sandbox.pipe("purge q --payload spam", "yes").fails(2, "This deletes 1101 jobs.");
    sandbox.run("cancel q --status dead --yes").fails(2, "use purge");
    sandbox.run("purge q --yes").fails(2, "--state");
    assert_eq!(sandbox.jobs().len(), 2_201);
    assert_eq!(sandbox.run("cancel q --payload spam --yes").ok(), "cancelled 1100 jobs\n");
    assert_eq!(sandbox.run("purge q --payload spam --yes").ok(), "purged 1 job\n");
    assert_eq!(sandbox.json("search q --all --json").len(), 1_100);
}

#[test]
fn settings_are_merged_and_cleared() {
    let sandbox = Sandbox::with_jobs("1");
    sandbox.run("configure q --max-running 2 --ordered true --on-dead block --rate-per-key 5/1m").ok();
    let controls = sandbox.json("configure q --max-running none --max-attempts 7 --json").remove(0);
    let shown = json!([controls["maxRunning"], controls["onDead"], controls["ratePerKey"]]);
    assert_eq!(shown, json!([null, "block", { "limit": 5, "per": 60_000 }]));
    sandbox.pipe("enqueue q", "2").ok();
    assert_eq!(sandbox.jobs()[1]["maxAttempts"], 7);
    sandbox.run("configure q").fails(2, "--max-running");
    sandbox.run("configure q --rate 5").fails(2, "100/1m");
    sandbox.run("configure q --max-running-per-key 2").fails(2, "ordered");
}

#[test]
fn a_schedule_is_added_and_fired() {
    let sandbox = Sandbox::new();
    sandbox.run("migrate").ok();
    let added = sandbox.json(r#"schedules add n @daily q --payload {"n":1e3} --time-zone Asia/Tokyo --json"#);
    assert_eq!(added, sandbox.json("schedules --json"));
    assert_eq!(added[0]["timeZone"], "Asia/Tokyo");
    assert_eq!(sandbox.json("schedules fire n --json"), [json!({ "id": 1 })]);
    assert_eq!(sandbox.run("show q 1 --payload-only").ok(), "{\"n\":1e3}\n");
    sandbox.run("schedules fire m").fails(1, "no schedule \"m\"");
    sandbox.run("schedules add n @daily q --payload {n:1}").fails(2, "not JSON");
}

#[test]
fn bash_completes_commands_and_options() {
    let script = r#"
        source <(quaystore completions bash)
        ask() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _quaystore quaystore "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"; }
        ask quaystore resch
        ask quaystore search --old"#;
    let sandbox = Sandbox::new();
    let printed = Ran::of(sandbox.program("bash").env_remove("QUAYSTORE_DB").args(["-c", script])).ok();
    assert_eq!(printed, "reschedule\n--oldest-first\n");
}
