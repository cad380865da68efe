//! Runs of ten steps, as `workflows.js` makes them.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use quaystore::Store;

use crate::workloads::{assert_each_once, email, rate};

const STEPS: u32 = 10;

/// The time includes starting the runs, from `at_once` tasks.
pub async fn steps_per_second(location: &str, runs: u32, at_once: u32) -> f64 {
    let store = Store::open(location).await.unwrap();
    let workflow = store.workflow::<u32, ()>("w").unwrap();
    let ran = Arc::new(Mutex::new(Vec::new()));
    let log = ran.clone();
    let _worker = workflow.worker().concurrency(at_once).auto_start(false).spawn(move |run| {
        let log = log.clone();
        async move {
            for index in 0..STEPS {
                let n = run.input() * STEPS + index;
                let body = |_| {
                    log.lock().unwrap().push(n);
                    std::future::ready(Ok(email(n)))
                };
                run.step(&format!("step {index}"), body).await?;
            }
            Ok(())
        }
    });

    let started = Instant::now();
    let mut tasks = tokio::task::JoinSet::new();
    for first in 0..at_once {
        let workflow = workflow.clone();
        tasks.spawn(async move {
            for run in (first..runs).step_by(at_once as usize) {
                workflow.start(&run).await.unwrap();
            }
        });
    }
    tasks.join_all().await;
    store.run_due_within(Duration::MAX).await.unwrap();
    let rate = rate(runs * STEPS, started);
    assert_each_once(std::mem::take(&mut ran.lock().unwrap()), runs * STEPS);
    rate
}
