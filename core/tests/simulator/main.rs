//! The real worker and planner on real SQLite, in a time that jumps from one event to the next.
//!
//! Each seed draws a fleet of processes, queues with controls, and jobs whose handlers return, throw, hang, kill their
//! process or cannot be acked. Half the seeds add outages, lost answers and crashes from outside.
//! `QUAYSTORE_WORKER_SEEDS` sets how many seeds there are, and `QUAYSTORE_SEED` the first.

mod fleet;
mod scenario;
#[path = "../support/mod.rs"]
mod support;

use fleet::Fleet;
use scenario::{Handler, MAX_ATTEMPTS, Scenario};

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn no_job_is_lost_or_harms_another_and_every_queue_drains() {
    let first = number("QUAYSTORE_SEED", 1);
    let mut seen = std::collections::BTreeSet::new();
    for seed in first..first + number("QUAYSTORE_WORKER_SEEDS", 150) {
        println!("QUAYSTORE_SEED={seed}");
        let mut fleet = Fleet::new(Scenario::draw(seed));
        fleet.run_until_drained();
        check_ends(&fleet);
        seen.extend(fleet.seen);
    }
    // A simulation in which nothing goes wrong would prove nothing.
    for kind in [
        "timedOut",
        "settleFailed",
        "reclaimed",
        "died",
        "refused",
        "ran alone",
        "prefetched",
        "outage",
        "crash",
        "full bundle",
    ] {
        assert!(seen.contains(kind) || first > 1, "no seed had {kind:?}");
    }
}

fn check_ends(fleet: &Fleet) {
    let is_calm = !fleet.scenario.has_outside_faults;
    let has_killer = fleet.scenario.jobs.iter().any(|job| job.handler == Handler::Kills);
    for (id, record) in &fleet.records {
        let error = fleet.error_of_dead(*id);
        let about = format!("job {id}, {record:?}, which ended with {error:?}");
        assert!(error.is_some() || record.returns > 0, "lost: {about}");
        assert!(record.calls <= MAX_ATTEMPTS, "ran too often: {about}");
        let error_has = |text| error.as_ref().is_some_and(|error| error.contains(text));
        let is_right = match record.handler {
            Handler::Returns if is_calm && !has_killer => error.is_none() && record.calls == 1,
            Handler::Returns if is_calm => error.is_none(),
            Handler::ThrowsOnce if is_calm && !has_killer => error.is_none() && record.calls == 2,
            Handler::Throws if is_calm && !has_killer => error_has("thrown"),
            Handler::Hangs if is_calm && !has_killer => error_has("timed out"),
            Handler::CannotBeAcked if is_calm && !has_killer => error_has("could not be acked: a trigger refuses"),
            Handler::Returns | Handler::ThrowsOnce => true,
            Handler::Throws | Handler::Hangs | Handler::CannotBeAcked | Handler::Kills => error.is_some(),
        };
        assert!(is_right, "wrong end: {about}");
    }
}
