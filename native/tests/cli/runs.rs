//! The runs of workflows.

use quaystore::{PermanentError, Store};
use serde_json::{Value, json};

use crate::support::Sandbox;

/// Works the workflow `flow` as far as it goes.
#[tokio::main]
async fn work(sandbox: &Sandbox, is_mended: bool) {
    let store = Store::builder().open(sandbox.path("app.db")).await.unwrap();
    let _worker =
        store.workflow::<Value, Value>("flow").unwrap().worker().auto_start(false).spawn(move |run| async move {
            let paid = run.wait_for("payment", &["paid"]).await;
            let ship =
                |_| async move { if is_mended { Ok(()) } else { Err(PermanentError::new("no\u{1b}[2J van").into()) } };
            run.step("ship", ship).await?;
            Ok(paid.payload()?)
        });
    store.run_due().await.unwrap();
    store.close().await;
}

#[test]
fn a_run_is_started_signalled_shown_and_retried() {
    let sandbox = Sandbox::with_jobs("1");
    assert_eq!(sandbox.run("runs start flow 12345678901234567890 --id r --key acme").ok().trim(), "r");
    work(&sandbox, false);
    assert_eq!(sandbox.json("runs list flow --status waiting,failed --json")[0]["key"], "acme");
    sandbox.run("runs retry flow r").fails(1, "its status is waiting");
    sandbox.run("runs signal flow r paid {").fails(2, "it is not JSON");
    sandbox.run("runs signal flow r paid 5 --dedupe-key d").ok();
    work(&sandbox, false);

    let shown = sandbox.run("runs show flow r").ok();
    assert!(shown.contains("12345678901234567890") && shown.contains("van") && !shown.contains('\u{1b}'), "{shown}");
    sandbox.run("runs signal flow r paid").fails(1, "its status is failed");
    sandbox.run("runs retry flow r").ok();
    work(&sandbox, true);
    let run = sandbox.json("runs show flow r --json").remove(0);
    assert_eq!(json!([run["status"], run["result"], run["steps"][1]["name"]]), json!(["done", 5, "ship"]));
    let metrics = sandbox.run("stats --prometheus").ok();
    for line in ["runs_done_total{workflow=\"flow\"} 1", "runs_failed_total{workflow=\"flow\"} 1"] {
        assert!(metrics.contains(&format!("quaystore_{line}\n")), "{metrics}");
    }
    assert!(metrics.contains("quaystore_pass_run_seconds_count{workflow=\"flow\"} 3\n"), "{metrics}");
    assert!(!metrics.lines().any(|line| line.starts_with("quaystore_job") && line.contains("flow")), "{metrics}");
    sandbox.run("runs show flow other").fails(1, "has no run \"other\"");
}

#[test]
fn a_workflow_is_scheduled_configured_and_counted_apart_from_queues() {
    let sandbox = Sandbox::with_jobs("1");
    sandbox.run("schedules add nightly @daily flow --workflow").ok();
    sandbox.run("schedules fire nightly").ok();
    sandbox.run("schedules fire nightly").ok();
    assert_eq!(sandbox.json("configure flow --workflow --max-running 2 --json")[0]["maxRunning"], 2);
    sandbox.run("configure flow --workflow --max-attempts 2").fails(2, "a workflow has no max attempts");
    sandbox.run("pause flow --workflow").ok();
    assert!(sandbox.run("stats --prometheus").ok().contains("quaystore_workflow_paused{workflow=\"flow\"} 1\n"));
    let listed = sandbox.json("runs list flow --limit 1 --json");
    assert_eq!(listed.len(), 1);
    sandbox.run(&format!("runs cancel flow {}", listed[0]["id"].as_str().unwrap())).ok();

    let stats = sandbox.json("stats --json").remove(0);
    let flow = &stats["workflows"][0];
    assert_eq!(json!([flow["running"], flow["cancelled"], flow["paused"]]), json!([1, 1, true]));
    assert_eq!(stats["queues"].as_array().unwrap().len(), 1);
    assert!(sandbox.run("stats").ok().contains("flow (workflow)  2 running"));
    assert!(
        sandbox.run("stats --prometheus").ok().contains("quaystore_runs{workflow=\"flow\",status=\"cancelled\"} 1\n")
    );
}

#[test]
fn the_job_of_a_run_is_shown_only_as_a_workflows() {
    let sandbox = Sandbox::with_jobs("1");
    sandbox.run("schedules add nightly @daily flow --workflow").ok();
    let id = sandbox.json("schedules fire nightly --json").remove(0)["id"].take();
    sandbox.run(&format!("show flow {id}")).fails(1, "that job is in workflow \"flow\"");
    let job = sandbox.json(&format!("show flow {id} --workflow --json")).remove(0);
    assert_eq!(job["runId"], sandbox.json("runs list flow --json")[0]["id"]);
}

#[tokio::test]
async fn all_runs_can_be_listed() {
    let sandbox = Sandbox::new();
    let store = Store::open(sandbox.path("app.db")).await.unwrap();
    store.workflow::<u32, ()>("flow").unwrap().start_many(&[0; 250]).await.unwrap();
    store.close().await;
    assert_eq!(sandbox.json("runs list flow --json").len(), 100);
    assert_eq!(sandbox.json("runs list flow --all --json").len(), 250);
}
