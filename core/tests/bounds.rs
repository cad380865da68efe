//! No commit costs more for a larger backlog, and working through one costs in proportion to its size.
//!
//! Every operation is run against every kind of backlog at two sizes, ten times apart. Cost is counted in rows and
//! bytes, never in time. A statement that none of them reaches fails the test, unless it is listed as bulk.

#[path = "bounds/backlogs.rs"]
mod backlogs;
#[path = "bounds/calls.rs"]
mod calls;
#[path = "bounds/runs.rs"]
mod runs;
#[path = "bounds/scene.rs"]
mod scene;
mod support;

use std::collections::{BTreeMap, BTreeSet};

use backlogs::{BACKLOGS, UPKEEP};
use calls::CALLS;
use quaystore_core::{
    Payload,
    queue::{self, EnqueueOptions, JobState, Settings},
};
use scene::{DAY, Scene, delayed, keyed, small};
use support::{Bench, Cost, name};

/// What a caller asks for by name, and whose cost the manual's table of limits states.
const BULK: &[&str] = &[
    "held::DROP_ALL_CHECKS",
    "held::FREE_ALL",
    "keyless::CREATE_INDEX",
    "manage::LIST",
    "rate::FORGET",
    "read::COUNT_ENDED",
    "read::HOT_KEYS",
    "read::OVERDUE",
    "read::RUNNING_TOTALS",
    "redrive::REDRIVE_ALL",
    "stream::TRIM",
];

fn figures(cost: &Cost) -> [u64; 4] {
    [cost.steps, cost.rows_written, cost.bytes_read, cost.bytes_written]
}

/// For each figure: the most in one commit, and the sum.
type Measured = [(u64, u64); 4];

fn measure(
    backlog: fn(&mut Scene),
    size: usize,
    bytes: usize,
    ran: &mut BTreeSet<&str>,
) -> BTreeMap<&'static str, Measured> {
    let payload = Payload::encoded(format!("\"{}\"", "x".repeat(bytes)), usize::MAX).unwrap();
    let mut measured = BTreeMap::new();
    for (index, upkeep) in UPKEEP.iter().enumerate() {
        let mut scene = Scene { bench: Bench::new(), size, payload: payload.clone() };
        backlog(&mut scene);
        scene.bench.now = DAY;
        scene.bench.seen.clear();
        scene.bench.count_bytes_written();
        // The calls need to meet each backlog only once.
        let calls = if index == 0 { CALLS } else { &[] };
        for (what, act) in calls.iter().chain([upkeep]) {
            scene.bench.commits.clear();
            act(&mut scene);
            let of = |figure: usize| scene.bench.commits.iter().map(move |cost| figures(cost)[figure]);
            measured.insert(*what, std::array::from_fn(|figure| (of(figure).max().unwrap(), of(figure).sum())));
        }
        ran.extend(scene.bench.seen.values().map(|seen| seen.sql));
    }
    measured
}

/// Compares the figures from `first_figure` on. Gives the statements that ran.
fn compare(size: usize, bytes: usize, first_figure: usize) -> BTreeSet<&'static str> {
    let mut ran = BTreeSet::new();
    let mut faults = Vec::new();
    for (backlog, build) in BACKLOGS {
        let small = measure(*build, size, bytes, &mut ran);
        for (what, large) in measure(*build, 10 * size, bytes, &mut ran) {
            for (index, figure) in
                ["steps", "rows written", "bytes read", "bytes written"].iter().enumerate().skip(first_figure)
            {
                let ((most_then, sum_then), (most, sum)) = (small[what][index], large[index]);
                // A commit that ends one kind of upkeep may go on to the next, so two steps can share one.
                let slack = 100 + bytes as u64;
                // A claim that has seen every job leaves out its last step, which is much of a small backlog.
                if most > 2 * most_then + slack || sum > 15 * (sum_then + most_then) + slack {
                    faults.push(format!(
                        "{what}, with {backlog}: {figure} went from {most_then} to {most} in one commit, \
                         and from {sum_then} to {sum} in all"
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    ran
}

#[test]
fn no_commit_grows_with_the_rows_of_a_backlog() {
    let ran = compare(1_500, 1, 0);
    let mut unreached = BTreeSet::new();
    let mut reached = BTreeSet::new();
    for entry in include_str!("../sql/rendered/sqlite.statements.sql").split("\n\n") {
        let (header, sql) = entry.trim().split_once('\n').unwrap();
        let statement = header.trim_start_matches("-- ").split('(').next().unwrap();
        if ran.contains(sql.trim_end_matches(';')) {
            reached.insert(statement);
        } else {
            unreached.insert(statement);
        }
    }
    // Only large values need these. The next test has those for the first, and `workflows.js` for the second.
    reached.extend(["start::PAYLOADS", "journal::ADD_PART"]);
    unreached.retain(|statement| !reached.contains(statement) && !BULK.contains(statement));
    assert!(unreached.is_empty(), "add a backlog or a call that runs each of {unreached:?}");
}

#[test]
fn no_commit_grows_with_the_bytes_of_a_backlog() {
    let ran = compare(24, 400_000, 2);
    assert!(ran.iter().any(|sql| sql.starts_with("SELECT id, payload FROM")), "no large payload was claimed");
}

#[test]
fn a_direct_claim_keeps_its_order_and_its_count_over_many_commits() {
    let mut scene = Scene { bench: Bench::new(), size: 3_000, payload: small() };
    scene.configure(Settings { max_running_per_key: Some(Some(1)), ..Default::default() });
    scene.fill("q", |_| EnqueueOptions { delay_ms: Some(1), priority: 1, ..keyed("hot") });
    let urgent = scene.bench.enqueue("q", 1, EnqueueOptions { priority: 9, ..delayed(2) })[0];
    let last = scene.bench.enqueue("q", 1, EnqueueOptions::default())[0];
    scene.bench.now = 2;
    scene.bench.commits.clear();
    assert_eq!(Vec::from_iter(scene.bench.claim("q", 9).iter().map(|claim| claim.id)), [urgent, 1, last]);
    assert!(scene.bench.commits.len() >= 6);
}

#[test]
fn pages_of_a_list_are_full_however_the_queues_are_mixed() {
    let mut bench = Bench::new();
    let mut ids = Vec::new();
    for (ours, theirs) in [(2, 5_000), (30, 1), (3_000, 20_000), (7, 0)] {
        ids.extend(bench.enqueue("q", ours, if ours == 30 { delayed(9) } else { EnqueueOptions::default() }));
        bench.enqueue("other", theirs, EnqueueOptions::default());
    }
    let running = bench.claim("q", 1)[0].id;
    for (state, ids) in [(None, &ids[..]), (Some(JobState::Pending), &ids[1..])] {
        assert_eq!(ids[0] == running, state.is_none());
        let mut after = None;
        for expected in ids.chunks(500).chain([&[][..]]) {
            let page = bench.run(queue::List { queue: name("q"), state, after, limit: Some(500) });
            assert_eq!(Vec::from_iter(page.iter().map(|job| job.id)), expected);
            after = expected.last().copied();
        }
    }
}
