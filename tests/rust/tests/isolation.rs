//! What goes wrong with one job costs only that job.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use quaystore::{Job, JobState, ManualClock, QueueOptions, Store};
use quaystore_tests::{
    Handled,
    database::{Database, Engine},
    logs, ms, on, soon, until,
};
use tokio::sync::mpsc;

use crate::workers::drained;

on!([Memory File Postgres]:
    an_ack_that_always_fails_holds_up_no_other_job,
    a_handler_that_times_out_is_dropped_and_can_settle_nothing,
    a_handler_that_ignores_its_signal_is_reported,
    on_error_gets_the_handlers_own_error,
    a_rolled_back_ack_is_warned_of,
    a_job_that_settles_itself_gets_no_signal_and_no_warning,
    events_say_what_happened_to_superseded_jobs_and_stale_claims,
);
on!(every_engine: jobs_whose_claims_keep_lapsing_run_alone, claims_are_bounded_by_prefetch_and_by_bytes);

async fn on_manual_clock(db: &Database) -> (Store, ManualClock) {
    let clock = ManualClock::new(SystemTime::now());
    (db.open_with(|builder| builder.clock(clock.clone())).await, clock)
}

async fn an_ack_that_always_fails_holds_up_no_other_job(db: Database) {
    let name = logs::unique_name();
    let store = db.open().await;
    let queue = store.queue::<i32>(&name).unwrap().with_options(QueueOptions::new().max_attempts(1)).unwrap();
    let id = queue.enqueue_many(&[0; 200]).await.unwrap()[5];
    let trigger = match db.is_postgres() {
        true => format!(
            "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'an invoice refers to it'; END $$;
             CREATE TRIGGER keep BEFORE DELETE ON quaystore.jobs FOR EACH ROW WHEN (OLD.id = {id}) EXECUTE FUNCTION keep()"
        ),
        false => format!(
            "CREATE TRIGGER keep BEFORE DELETE ON quaystore_jobs WHEN OLD.id = {id}
             BEGIN SELECT RAISE(ABORT, 'an invoice refers to it'); END"
        ),
    };
    store.execute_batch(&trigger).await.unwrap();
    let _worker = queue.worker().concurrency(8).auto_start(false).spawn(async |_| Handled::Ok(()));
    assert_eq!(store.run_due().await.unwrap().ran, 200);

    let [job] = &queue.list().await.unwrap()[..] else { panic!("other jobs are left") };
    assert_eq!((job.id(), job.state()), (id, JobState::Dead));
    let error = job.last_error().unwrap();
    assert!(error.contains("could not be acked") && error.contains("an invoice refers to it"), "{error}");
    assert_eq!(Vec::from_iter(logs::of_kind(&name, "settleFailed").iter().map(|event| &event["id"])), [id]);
}

async fn a_handler_that_times_out_is_dropped_and_can_settle_nothing(db: Database) {
    let (store, clock) = on_manual_clock(&db).await;
    let queue = store
        .queue::<i32>("q")
        .unwrap()
        .with_options(QueueOptions::new().backoff_base(Duration::from_secs(3_600)))
        .unwrap();
    let id = queue.enqueue_many(&[1, 2]).await.unwrap()[0];
    let (jobs, mut started) = mpsc::unbounded_channel();
    let (errors, mut reported) = mpsc::unbounded_channel();
    let builder = queue.worker().timeout(Duration::from_secs(60));
    let _worker =
        builder.on_error(move |error, job| drop(errors.send((error.to_string(), job.id())))).spawn(move |job| {
            let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
            jobs.send((job, dropped)).unwrap();
            async move {
                let _alive = alive;
                std::future::pending::<Handled>().await
            }
        });
    let (job, dropped) = soon(started.recv()).await.unwrap();
    clock.advance(Duration::from_secs(60));
    soon(job.cancelled()).await;
    assert!(!job.ack().await.unwrap());
    soon(dropped).await.unwrap_err();

    let message = "the handler timed out: it did not finish within 60000 ms";
    assert_eq!(soon(reported.recv()).await.unwrap(), (message.to_owned(), id));
    assert_eq!(*soon(started.recv()).await.unwrap().0.payload(), 2);
    let failed = queue.get(id).await.unwrap().unwrap();
    assert_eq!((failed.state(), failed.last_error()), (JobState::Pending, Some(message)));
}

async fn a_handler_that_ignores_its_signal_is_reported(db: Database) {
    let name = logs::unique_name();
    let (store, clock) = on_manual_clock(&db).await;
    let queue = store.queue::<i32>(&name).unwrap();
    let id = queue.enqueue(&1).await.unwrap();
    let (jobs, mut started) = mpsc::unbounded_channel();
    let _worker = queue.worker().spawn(move |job| {
        jobs.send(job).unwrap();
        std::future::pending::<Handled>()
    });
    let job = soon(started.recv()).await.unwrap();
    queue.cancel(id).await.unwrap();
    soon(job.cancelled()).await;
    clock.advance(Duration::from_secs(5));
    until(async || logs::of_kind(&name, "signalIgnored").iter().any(|event| event["id"] == id)).await;
}

async fn on_error_gets_the_handlers_own_error(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[0, 1, 2]).await.unwrap();
    store.queue("q").unwrap().enqueue(&"no number").await.unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let builder = queue.worker().auto_start(false).on_error(move |error, job| {
        log.lock().unwrap().push((job.payload_text().to_owned(), error.is::<std::io::Error>()));
        panic!("a hook that panics harms nothing");
    });
    let _worker = builder.spawn(async |job: Job<i32>| match job.payload() {
        0 => Ok(()),
        1 => Err(std::io::Error::other("refused")),
        _ => panic!("boom"),
    });
    assert_eq!(store.run_due().await.unwrap().ran, 4);
    let expected = [("1", true), ("2", false), ("\"no number\"", false)].map(|(text, is_io)| (text.to_owned(), is_io));
    assert_eq!(*seen.lock().unwrap(), expected);
    assert_eq!(queue.list().await.unwrap()[0].last_error(), Some("refused"));
}

async fn a_rolled_back_ack_is_warned_of(db: Database) {
    let name = logs::unique_name();
    let store = db.open().await;
    let queue = store.queue::<bool>(&name).unwrap();
    let ids = queue.enqueue_many(&[false, true, false]).await.unwrap();
    let shared = store.clone();
    let handler = move |job: Job<bool>| {
        let store = shared.clone();
        async move {
            let tx = store.begin().await?;
            job.within(&tx).ack().await?;
            if *job.payload() {
                tx.commit().await?;
            }
            Handled::Ok(())
        }
    };
    queue.run_once(handler.clone()).await.unwrap();
    let _worker = queue.worker().auto_start(false).spawn(handler);
    store.run_due().await.unwrap();
    assert!(queue.list().await.unwrap().is_empty());
    assert_eq!(
        Vec::from_iter(logs::of_kind(&name, "ackRolledBack").iter().map(|event| &event["id"])),
        [ids[0], ids[2]]
    );
}

async fn a_job_that_settles_itself_gets_no_signal_and_no_warning(db: Database) {
    let name = logs::unique_name();
    let store = db.open().await;
    let queue = store.queue::<bool>(&name).unwrap();
    queue.enqueue_many(&[true, false]).await.unwrap();
    let ack = if db.is_postgres() {
        "SELECT quaystore.ack($1, $2)"
    } else {
        "DELETE FROM quaystore_jobs WHERE id = $1 AND token = $2"
    };
    let signals = Arc::new(AtomicUsize::new(0));
    let shared = (store.clone(), signals.clone());
    let _worker = queue.worker().auto_start(false).spawn(move |job| {
        let (store, signals) = shared.clone();
        async move {
            job.settles_itself();
            if *job.payload() {
                store.execute(ack, &[&job.id(), &job.token()]).await?;
                // The worker checks for a cancel within 50 ms of the wake.
                tokio::time::sleep(ms(300)).await;
                signals.fetch_add(job.is_cancelled().into(), SeqCst);
            }
            Handled::Ok(())
        }
    });
    store.run_due().await.unwrap();
    assert_eq!((signals.load(SeqCst), logs::of_kind(&name, "refused")), (0, vec![]));
    let [forgotten] = &queue.list().await.unwrap()[..] else { panic!("the acked job is left") };
    assert!(forgotten.last_error().unwrap().contains("settles the job itself"));
}

async fn events_say_what_happened_to_superseded_jobs_and_stale_claims(db: Database) {
    let name = logs::unique_name();
    let (store, clock) = on_manual_clock(&db).await;
    let queue = store.queue::<i32>(&name).unwrap();
    let replace = || queue.enqueue(&1).dedupe_key("d").on_duplicate(quaystore::OnDuplicate::Replace);
    let first = replace().await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    let second = replace().await.unwrap();
    assert!(job.retry().await.unwrap());

    let stale = queue.claim_one().await.unwrap().unwrap();
    clock.advance(stale.visibility_timeout());
    let fresh = queue.claim_one().await.unwrap().unwrap();
    assert_eq!(queue.ack_many([stale, fresh]).await.unwrap(), 1);
    let ids = |kind| Vec::from_iter(logs::of_kind(&name, kind).iter().map(|event| event["id"].as_i64().unwrap()));
    assert_eq!(["superseded", "retried", "refused"].map(ids), [vec![first], vec![], vec![second]]);
}

async fn jobs_whose_claims_keep_lapsing_run_alone(db: Database) {
    let (store, clock) = on_manual_clock(&db).await;
    let queues = ["plain", "keyed"].map(|name| store.queue::<usize>(name).unwrap());
    queues[1].configure().max_running_per_key(9).await.unwrap();
    for queue in &queues {
        queue.enqueue_many(&[0; 3]).key("k").await.unwrap();
    }
    for _crash in 0..2 {
        for queue in &queues {
            assert_eq!(queue.claim(3).await.unwrap().len(), 3);
        }
        clock.advance(Duration::from_secs(300));
    }
    queues[0].enqueue_many(&[1; 4]).await.unwrap();

    // For suspects and then for the others: how many run, and the most that did.
    let counts = Arc::new(Mutex::new([(0_u32, 0_u32); 2]));
    let _workers = queues.each_ref().map(|queue| {
        let counts = counts.clone();
        queue.worker().concurrency(8).auto_start(false).spawn(move |job| {
            let (counts, kind) = (counts.clone(), *job.payload());
            async move {
                {
                    let (running, most) = &mut counts.lock().unwrap()[kind];
                    *running += 1;
                    *most = (*most).max(*running);
                }
                tokio::time::sleep(ms(10)).await;
                counts.lock().unwrap()[kind].0 -= 1;
                Handled::Ok(())
            }
        })
    });
    assert_eq!(soon(store.run_due()).await.unwrap().ran, 10);
    assert_eq!(counts.lock().unwrap()[0], (0, 1));
}

async fn claims_are_bounded_by_prefetch_and_by_bytes(db: Database) {
    let store = db.open().await;
    for (prefetch, concurrency, large, first_claim) in [(0, 1, 0, 1), (1_000, 500, 24, 109)] {
        let name = logs::unique_name();
        let queue = store.queue::<String>(&name).unwrap();
        queue.enqueue_many(&vec![String::new(); 100]).await.unwrap();
        queue.enqueue_many(&vec!["x".repeat(1_000_000); large]).await.unwrap();
        let bytes = Arc::new(AtomicUsize::new(0));
        let sum = bytes.clone();
        let _worker = queue.worker().concurrency(concurrency).prefetch(prefetch).spawn(move |job| {
            sum.fetch_add(job.payload().len(), SeqCst);
            std::future::ready(Handled::Ok(()))
        });
        drained(&queue).await;
        let most = logs::of_kind(&name, "claimed").iter().map(|event| event["count"].as_u64().unwrap()).max();
        assert_eq!((most, bytes.load(SeqCst)), (Some(first_claim), large * 1_000_000));
    }
}

/// Moving the clock stands for blocking the runtime's one thread that long.
#[tokio::test]
async fn handlers_that_block_for_longer_than_a_lease_in_all_each_run_once() {
    for engine in [Engine::Memory, Engine::File, Engine::Postgres] {
        let db = Database::new(engine);
        let (store, clock) = on_manual_clock(&db).await;
        let options = QueueOptions::new().visibility_timeout(Duration::from_secs(100));
        let queue = store.queue::<i32>("q").unwrap().with_options(options).unwrap();
        queue.enqueue_many(&[0; 8]).await.unwrap();
        let _worker = queue.worker().concurrency(8).auto_start(false).spawn(move |_| {
            clock.advance(Duration::from_secs(15));
            std::future::ready(Handled::Ok(()))
        });
        assert_eq!(soon(store.run_due()).await.unwrap().ran, 8);
        assert!(queue.list().await.unwrap().is_empty());
    }
}
