//! What workflows do that no row can ask. `tests/js/contract/workflows.js` has JavaScript's.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use futures_util::future::join_all;
use quaystore::{Run, RunDetails, RunStatus, StepContext, StepOptions, Store, Workflow, WorkflowOptions};
use quaystore_tests::{PATIENCE, database::Database, ms, on, until};

on!(every_engine:
    suspending_drops_the_function,
    a_panic_fails_a_step_and_a_value_that_is_not_json_fails_the_run,
    a_step_that_times_out_keeps_its_idempotency_key,
    cancelling_signals_a_running_step,
    a_pass_that_was_taken_over_cannot_end_its_run,
    a_call_inside_a_transaction_fails_the_run_and_rolls_back,
    signals_and_children_that_race_with_suspending_are_never_lost,
);

type Log = Arc<Mutex<Vec<String>>>;

fn note(log: &Log, line: &str) {
    log.lock().unwrap().push(line.to_owned());
}

fn flow<O>(store: &Store) -> Workflow<u64, O> {
    let options = WorkflowOptions::new().backoff_base(ms(1)).visibility_timeout(ms(3000));
    store.workflow("flow").unwrap().with_options(options).unwrap()
}

async fn once<O>(flow: &Workflow<u64, O>, id: &str, status: RunStatus) -> RunDetails {
    until(async || flow.get(id).await.unwrap().unwrap().status() == status).await;
    flow.get(id).await.unwrap().unwrap()
}

async fn suspending_drops_the_function(db: Database) {
    let store = db.open().await;
    let flow = flow(&store);
    let held = Arc::new(());
    let weak = Arc::downgrade(&held);
    let _worker = flow.worker().spawn(move |run| {
        let held = weak.upgrade();
        async move {
            let _held = held;
            Ok(run.wait_for("wait", &["go"]).await.payload::<u64>()?)
        }
    });
    let id = flow.start(&0).await.unwrap();
    once(&flow, &id, RunStatus::Waiting).await;
    until(async || Arc::strong_count(&held) == 1).await;
    flow.signal(&id, "go", &7).await.unwrap();
    assert_eq!(flow.result(&id, PATIENCE).await.unwrap(), 7);
}

async fn a_panic_fails_a_step_and_a_value_that_is_not_json_fails_the_run(db: Database) {
    let store = db.open().await;
    let flow = flow(&store);
    let _worker = flow.worker().spawn(|run| async move {
        run.step::<(), _>("panics", |_| async { panic!("on purpose") }).await.unwrap_err();
        run.step("map", |_| async { Ok(HashMap::from([((1, 2), 3)])) }).await?;
        Ok(())
    });
    let run = once(&flow, &flow.start(&0).await.unwrap(), RunStatus::Failed).await;
    assert!(run.error().unwrap().starts_with("the step \"map\" must return plain JSON"), "{:?}", run.error());
    assert_eq!(run.steps()[0].attempts(), 3);
    assert!(run.steps()[0].error().unwrap().contains("on purpose"));
}

async fn a_pass_that_was_taken_over_cannot_end_its_run(db: Database) {
    let store = db.open().await;
    let flow = flow(&store);
    let take_over = db.spell("UPDATE quaystore_jobs SET token = 2, due_at = claimed_at + 500 WHERE token = 1");
    let _worker = flow.worker().spawn(move |_| {
        let (store, take_over) = (store.clone(), take_over.clone());
        async move { Ok(store.execute(&take_over, &[]).await? == 1) }
    });
    let was_taken_over = flow.result(&flow.start(&0).await.unwrap(), PATIENCE).await.unwrap();
    assert!(!was_taken_over);
}

async fn a_step_that_times_out_keeps_its_idempotency_key(db: Database) {
    let store = db.open().await;
    let flow = flow(&store);
    let keys = Log::default();
    let log = keys.clone();
    let _worker = flow.worker().spawn(move |run| {
        let log = log.clone();
        async move {
            let body = |context: StepContext| {
                note(&log, context.idempotency_key());
                async move { if context.attempt() == 1 { std::future::pending().await } else { Ok(context.attempt()) } }
            };
            Ok(run.step_with("slow", StepOptions::new().timeout(ms(200)), body).await?)
        }
    });
    for _ in 0..2 {
        assert_eq!(flow.result(&flow.start(&0).await.unwrap(), PATIENCE).await.unwrap(), 2);
    }
    let keys = keys.lock().unwrap();
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

async fn a_call_inside_a_transaction_fails_the_run_and_rolls_back(db: Database) {
    let store = db.open().await;
    let flow = flow(&store);
    let queue = store.queue::<u8>("q").unwrap();
    let in_body = queue.clone();
    let _worker = flow.worker().spawn(move |run| {
        let (run, queue) = (Arc::new(run), in_body.clone());
        async move {
            let inner = run.clone();
            let outer = run.transaction("outer", async move |tx| {
                queue.within(tx).enqueue(&1).dedupe_key("d").await?;
                inner.sleep("inner", PATIENCE).await;
                Ok(())
            });
            Ok(outer.await?)
        }
    });
    let run = once(&flow, &flow.start(&0).await.unwrap(), RunStatus::Failed).await;
    assert!(run.error().unwrap().contains("inside the body of a step"));
    let kept = queue.enqueue(&2).dedupe_key("d").await.unwrap();
    assert_eq!(queue.get(kept).await.unwrap().unwrap().payload_text(), "2");
}

async fn cancelling_signals_a_running_step(db: Database) {
    let store = db.open().await;
    let flow = flow(&store);
    let lines = Log::default();
    let log = lines.clone();
    let worker = flow.worker().spawn(move |run| {
        let log = log.clone();
        async move {
            let log = &log;
            let slow = |context: StepContext| async move {
                note(log, "began");
                context.cancelled().await;
                note(log, "signalled");
                Ok(())
            };
            run.step("slow", slow).await?;
            note(log, "went on");
            Ok(())
        }
    });
    let id = flow.start(&0).await.unwrap();
    until(async || lines.lock().unwrap().len() == 1).await;
    assert!(flow.cancel(&id).await.unwrap());
    until(async || lines.lock().unwrap().len() > 1).await;
    worker.stop().await;
    assert_eq!(*lines.lock().unwrap(), ["began", "signalled"]);
}

async fn signals_and_children_that_race_with_suspending_are_never_lost(db: Database) {
    let store = db.open().await;
    let parents = store.workflow::<u64, u64>("parents").unwrap();
    let children = store.workflow::<u64, u64>("children").unwrap();
    let mut workers = Vec::new();
    for _ in 0..2 {
        workers.push(children.worker().concurrency(4).spawn(|run| async move { Ok(*run.input()) }));
        let children = children.clone();
        workers.push(parents.worker().concurrency(4).spawn(move |run: Run<u64>| {
            let children = children.clone();
            async move {
                let (signal, ends) =
                    tokio::join!(run.wait_for("wait", &["go"]), run.children("all", &children, &[1, 2, 3]));
                Ok(signal.payload::<u64>()? + ends.into_iter().sum::<Result<u64, _>>()?)
            }
        }));
    }
    join_all((0..60).map(async |n| {
        let id = parents.start(&n).await.unwrap();
        tokio::time::sleep(ms(3 * n)).await;
        parents.signal(&id, "go", &n).await.unwrap();
        assert_eq!(parents.result(&id, PATIENCE).await.unwrap(), n + 6);
    }))
    .await;
}
