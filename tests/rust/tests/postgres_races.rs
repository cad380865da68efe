//! Interleavings on Postgres, each forced with real concurrent connections.

use std::time::{Duration, SystemTime};

use quaystore::{ErrorCode, JobFilter, JobState, JobStatus, ManualClock, OnDuplicate, tokio_postgres::Client};
use quaystore_tests::{database::Database, ms, on, soon, until};

use crate::workers::{acking, drained, passing_out};

on!([Postgres PgBouncer]:
    two_stores_install_the_schema_at_once,
    a_row_claimed_between_our_snapshot_and_our_lock_is_dropped,
    a_job_that_expires_is_acked_or_swept_and_never_both,
    a_job_that_is_claimed_after_it_matched_is_not_cancelled,
    a_claim_passes_over_a_locked_row,
    a_claim_passes_over_a_locked_row_whose_time_is_up,
    a_claim_passes_over_a_lapsed_run_that_is_being_signalled,
    stale_statistics_do_not_make_a_claim_take_more,
    two_claims_at_once_obey_max_running,
    a_lower_id_that_commits_late_waits_for_the_started_job,
    a_lower_id_that_commits_while_its_key_is_being_held_is_not_stranded,
    an_ack_that_commits_after_a_claim_held_its_key_strands_nothing,
    a_held_job_that_is_locked_when_its_turn_comes_is_not_stranded,
    an_open_duplicate_keeps_the_pending_job_from_starting,
    an_open_replace_lets_heartbeats_through_and_is_not_lost,
    a_repeatable_read_ack_cannot_strand_a_follow_up,
    a_repeatable_read_ack_after_a_heartbeat_names_the_cure,
    an_ack_in_a_long_transaction_stalls_no_other_heartbeat,
    a_reader_never_passes_an_event_that_commits_late,
    publishing_to_two_streams_in_opposite_orders_is_at_worst_busy,
    a_frozen_runner_fires_nothing_twice,
    a_call_that_stalls_for_hours_brings_no_schedule_back,
    a_sweep_during_a_claim_strands_no_rate_limited_key,
    heartbeats_pass_a_locked_queue_a_full_pool_and_a_skipped_ack,
    a_contender_that_stalls_cannot_win_with_a_lower_token,
);
on!([Postgres]: an_old_snapshot_slows_the_queue_but_does_not_stop_it);

/// Makes the first `verb` on a table stop at its start, after its snapshot was taken, until released.
struct Gate(Client);

impl Gate {
    async fn on(db: &Database, verb: &str, table: &str, each: &str) -> Self {
        let client = db.client().await;
        let sql = format!(
            "CREATE SEQUENCE passes;
             CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$
             BEGIN IF nextval('public.passes') = 1 THEN PERFORM pg_advisory_xact_lock(1); END IF; RETURN NEW; END $$;
             CREATE TRIGGER gate BEFORE {verb} ON quaystore.{table} FOR EACH {each} EXECUTE FUNCTION gate();
             SELECT pg_advisory_lock(1)"
        );
        client.batch_execute(&sql).await.unwrap();
        Self(client)
    }

    async fn release(self) {
        self.0.batch_execute("SELECT pg_advisory_unlock(1)").await.unwrap();
    }
}

async fn two_stores_install_the_schema_at_once(db: Database) {
    let [gate, watcher] = [db.client().await, db.client().await];
    gate.batch_execute("BEGIN; CREATE SCHEMA quaystore").await.unwrap();
    let release = async {
        let blocked =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        until(async || watcher.query_one(blocked, &[]).await.unwrap().get::<_, i64>(0) == 2).await;
        gate.batch_execute("ROLLBACK").await.unwrap();
    };
    let (first, second, ()) = tokio::join!(db.open(), db.open(), release);
    let id = first.queue::<i32>("q").unwrap().enqueue(&1).await.unwrap();
    assert_eq!(second.queue::<i32>("q").unwrap().claim_one().await.unwrap().unwrap().id(), id);
}

async fn a_row_claimed_between_our_snapshot_and_our_lock_is_dropped(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2]).await.unwrap();
    let (gate, slow) = (Gate::on(&db, "UPDATE", "jobs", "STATEMENT").await, queue.clone());
    let slow = tokio::spawn(async move { slow.claim(2).await.unwrap() });
    db.until_blocked().await;
    let quick = soon(queue.claim_one()).await.unwrap().unwrap();
    gate.release().await;
    assert_eq!(slow.await.unwrap().iter().map(|job| *job.payload()).collect::<Vec<_>>(), [2]);
    assert!(*quick.payload() == 1 && quick.ack().await.unwrap());
}

async fn a_job_that_expires_is_acked_or_swept_and_never_both(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2]).expires_in(ms(5)).await.unwrap();
    let [early, late] = queue.claim(2).await.unwrap().try_into().unwrap();
    let late_id = late.id();
    clock.advance(ms(5));
    let gate = Gate::on(&db, "UPDATE", "jobs", "ROW").await;
    let tx = store.begin().await.unwrap();
    early.within(&tx).ack().await.unwrap();

    let sweep = tokio::spawn(queue.sweep().into_future());
    db.until_blocked().await;
    let late_ack = tokio::spawn(late.ack().into_future());
    gate.release().await;
    assert_eq!(sweep.await.unwrap().unwrap(), 1);
    assert!(!late_ack.await.unwrap().unwrap());
    tx.commit().await.unwrap();
    let left = queue.list().await.unwrap();
    assert_eq!(left.iter().map(|job| (job.id(), job.state())).collect::<Vec<_>>(), [(late_id, JobState::Dead)]);
}

async fn a_job_that_is_claimed_after_it_matched_is_not_cancelled(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2]).await.unwrap();
    let gate = Gate::on(&db, "UPDATE", "jobs", "ROW").await;
    let claimant = queue.clone();
    let claim = tokio::spawn(async move { claimant.claim_one().await });
    db.until_blocked().await;
    let cancel = tokio::spawn(queue.cancel_where(&JobFilter::new().status(JobStatus::Ready)).into_future());
    let waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let client = db.client().await;
    until(async || client.query(waiting, &[]).await.unwrap().len() == 2).await;
    gate.release().await;
    assert_eq!(cancel.await.unwrap().unwrap().count, 1);
    assert!(claim.await.unwrap().unwrap().unwrap().ack().await.unwrap());
}

async fn a_claim_passes_over_a_locked_row(db: Database) {
    let store = db.open().await;
    for limit in [None, Some(9)] {
        let queue = store.queue::<i32>(&format!("{limit:?}")).unwrap();
        queue.configure().max_running(limit).await.unwrap();
        let ids = queue.enqueue_many(&[1, 2]).await.unwrap();
        let tx = store.begin().await.unwrap();
        queue.within(&tx).cancel(ids[0]).await.unwrap();
        assert_eq!(queue.claim_one().await.unwrap().unwrap().id(), ids[1]);
    }
}

async fn a_claim_passes_over_a_locked_row_whose_time_is_up(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let queue = store.queue::<i32>("q").unwrap();
    let lapsed = queue.enqueue(&1).await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    let delayed = queue.enqueue_many(&[2, 3]).delay(ms(5)).await.unwrap();
    clock.advance(job.visibility_timeout());
    let tx = store.begin().await.unwrap();
    for id in [lapsed, delayed[0]] {
        queue.within(&tx).cancel(id).await.unwrap();
    }
    assert_eq!(queue.claim(9).await.unwrap().iter().map(|job| *job.payload()).collect::<Vec<_>>(), [3]);
    tx.rollback().await.unwrap();
    assert_eq!(queue.claim(9).await.unwrap().len(), 2);
}

async fn a_claim_passes_over_a_lapsed_run_that_is_being_signalled(db: Database) {
    let store = db.open().await;
    let flow = store.workflow::<u8, u8>("flow").unwrap();
    let crashed = flow.start(&1).await.unwrap();
    let last_lapse = "UPDATE quaystore.jobs SET state = 'running', token = 5, attempts = 5, claimed_at = 1, due_at = 2";
    db.client().await.batch_execute(last_lapse).await.unwrap();
    let tx = store.begin().await.unwrap();
    assert!(flow.within(&tx).signal(&crashed, "s", &()).await.unwrap());

    let _worker = flow.worker().spawn(|run| async move { Ok(*run.input()) });
    let healthy = flow.start(&2).await.unwrap();
    assert_eq!(flow.result(&healthy, Duration::from_secs(30)).await.unwrap(), 2);
    tx.commit().await.unwrap();
    assert_eq!(flow.result(&crashed, Duration::from_secs(60)).await.unwrap_err().code(), ErrorCode::JobDead);
}

async fn stale_statistics_do_not_make_a_claim_take_more(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&0).await.unwrap();
    store.execute("ANALYZE quaystore.jobs", &[]).await.unwrap();
    queue.enqueue_many(&[1; 1_000]).await.unwrap();
    assert_eq!(queue.claim(1).await.unwrap().len(), 1);
    assert_eq!(queue.list().state(JobState::Processing).await.unwrap().len(), 1);
}

async fn two_claims_at_once_obey_max_running(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    queue.configure().max_running(1).await.unwrap();
    queue.enqueue_many(&[1, 2]).await.unwrap();
    // The first stops with its job half started, and the second begins before that commits.
    let gate = Gate::on(&db, "UPDATE", "jobs", "ROW").await;
    let claims =
        [queue.clone(), queue.clone()].map(|queue| tokio::spawn(async move { queue.claim(2).await.unwrap().len() }));
    let waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    until(async || gate.0.query(waiting, &[]).await.unwrap().len() == 2).await;
    gate.release().await;
    assert_eq!(futures_util::future::join_all(claims).await.into_iter().map(Result::unwrap).sum::<usize>(), 1);
}

async fn a_lower_id_that_commits_late_waits_for_the_started_job(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().ordered(true).await.unwrap();
    let late = store.begin().await.unwrap();
    queue.within(&late).enqueue(&1).key("k").await.unwrap();
    queue.enqueue(&2).key("k").await.unwrap();
    let second = queue.claim_one().await.unwrap().unwrap();
    late.commit().await.unwrap();
    assert!(queue.claim_one().await.unwrap().is_none());
    second.retry().delay(Duration::ZERO).await.unwrap();
    let second = queue.claim_one().await.unwrap().unwrap();
    assert!(*second.payload() == 2 && second.ack().await.unwrap());
    assert_eq!(*queue.claim_one().await.unwrap().unwrap().payload(), 1);
}

async fn a_lower_id_that_commits_while_its_key_is_being_held_is_not_stranded(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().ordered(true).await.unwrap();
    let gate = Gate::on(&db, "UPDATE", "jobs", "ROW").await;
    let late = store.begin().await.unwrap();
    queue.within(&late).enqueue(&1).key("k").await.unwrap();
    queue.enqueue(&2).key("k").await.unwrap();
    queue.enqueue(&3).key("k").priority(1).await.unwrap();
    queue.enqueue(&4).priority(1).await.unwrap();
    // It has read that 2 is the head, and stops as it starts 4, before it holds back 3.
    let slow = queue.clone();
    let slow = tokio::spawn(async move { slow.claim(2).await.unwrap() });
    db.until_blocked().await;
    late.commit().await.unwrap();
    gate.release().await;
    assert_eq!(slow.await.unwrap().iter().map(|job| *job.payload()).collect::<Vec<_>>(), [4, 1]);
}

async fn an_ack_that_commits_after_a_claim_held_its_key_strands_nothing(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2]).key("k").await.unwrap();
    let (first, tx) = (queue.claim_one().await.unwrap().unwrap(), store.begin().await.unwrap());
    first.within(&tx).ack().await.unwrap();
    // Even the setting is newer than the ack.
    queue.configure().ordered(true).await.unwrap();
    assert!(queue.claim_one().await.unwrap().is_none());
    tx.commit().await.unwrap();
    assert_eq!(*queue.claim_one().await.unwrap().unwrap().payload(), 2);
}

async fn a_held_job_that_is_locked_when_its_turn_comes_is_not_stranded(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().ordered(true).await.unwrap();
    let ids = queue.enqueue_many(&[1, 2]).key("k").await.unwrap();
    // Asking for both has the second held back.
    let (first, tx) = (queue.claim(2).await.unwrap().remove(0), store.begin().await.unwrap());
    queue.within(&tx).cancel(ids[1]).await.unwrap();
    first.ack().await.unwrap();
    assert!(queue.claim_one().await.unwrap().is_none());
    tx.rollback().await.unwrap();
    let (_worker, mut payloads) = acking(&queue);
    assert_eq!(soon(payloads.recv()).await.unwrap(), "2");
}

async fn an_open_duplicate_keeps_the_pending_job_from_starting(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    let (id, tx) = (queue.enqueue(&1).dedupe_key("k").await.unwrap(), store.begin().await.unwrap());
    assert_eq!(queue.within(&tx).enqueue(&2).dedupe_key("k").await.unwrap(), id);
    let (_worker, mut payloads) = acking(&queue);
    assert!(tokio::time::timeout(ms(200), payloads.recv()).await.is_err());
    // A rollback wakes nobody, so the worker must come back by itself.
    tx.rollback().await.unwrap();
    assert_eq!(soon(payloads.recv()).await.unwrap(), "1");
}

async fn an_open_replace_lets_heartbeats_through_and_is_not_lost(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&1).dedupe_key("k").await.unwrap();
    let (running, tx) = (queue.claim_one().await.unwrap().unwrap(), store.begin().await.unwrap());
    queue.within(&tx).enqueue(&2).dedupe_key("k").on_duplicate(OnDuplicate::Replace).await.unwrap();
    assert!(running.heartbeat().await.unwrap());
    let retry = tokio::spawn(running.retry().into_future());
    db.until_blocked().await;
    tx.commit().await.unwrap();
    assert!(retry.await.unwrap().unwrap());
    assert_eq!(*queue.claim_one().await.unwrap().unwrap().payload(), 2);
    assert_eq!(queue.list().await.unwrap().len(), 1);
}

async fn a_repeatable_read_ack_cannot_strand_a_follow_up(db: Database) {
    let (queue, mut client) = (db.open().await.queue::<i32>("q").unwrap(), db.client().await);
    queue.enqueue(&1).dedupe_key("k").await.unwrap();
    for follows in [true, false] {
        let (job, tx) = (queue.claim_one().await.unwrap().unwrap(), client.transaction().await.unwrap());
        tx.batch_execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
        if follows {
            queue.enqueue(&2).dedupe_key("k").on_duplicate(OnDuplicate::Replace).await.unwrap();
            assert!(job.within(&tx).ack().await.unwrap_err().retryable());
            tx.rollback().await.unwrap();
            job.ack().await.unwrap();
        } else {
            job.within(&tx).ack().await.unwrap();
            tx.commit().await.unwrap();
        }
    }
    assert!(queue.list().await.unwrap().is_empty());
}

async fn a_repeatable_read_ack_after_a_heartbeat_names_the_cure(db: Database) {
    let (queue, mut client) = (db.open().await.queue::<i32>("q").unwrap(), db.client().await);
    queue.enqueue(&1).await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    let tx = client.transaction().await.unwrap();
    tx.batch_execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    job.heartbeat().await.unwrap();
    let error = job.within(&tx).ack().await.unwrap_err();
    assert!(error.retryable() && error.to_string().contains("make the ack its first statement"), "{error}");
}

async fn an_ack_in_a_long_transaction_stalls_no_other_heartbeat(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone()).lock_timeout(Duration::from_secs(600))).await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2]).await.unwrap();
    let (_worker, mut jobs) = passing_out(&queue, 2);
    let (slow, other, tx) =
        (soon(jobs.recv()).await.unwrap(), soon(jobs.recv()).await.unwrap(), store.begin().await.unwrap());
    slow.within(&tx).ack().await.unwrap();
    for _ in 0..3 {
        clock.advance(Duration::from_secs(110));
        let renewed = Some(clock.now() + other.visibility_timeout());
        until(async || queue.get(other.id()).await.unwrap().unwrap().claim_expires_at() == renewed).await;
    }
    tx.commit().await.unwrap();
    assert!(other.ack().await.unwrap());
    assert!(queue.list().await.unwrap().is_empty());
}

async fn a_reader_never_passes_an_event_that_commits_late(db: Database) {
    let store = db.open().await;
    for commits in [true, false] {
        let stream = store.stream::<char>(&commits.to_string()).unwrap();
        let a = store.begin().await.unwrap();
        stream.within(&a).publish(&'a').await.unwrap();
        let b = tokio::spawn(stream.publish(&'b').into_future());
        db.until_blocked().await;
        store.stream("another").unwrap().publish(&'x').await.unwrap();
        assert!(stream.read_for("c", 9).await.unwrap().is_empty());
        if commits { a.commit().await } else { a.rollback().await }.unwrap();
        b.await.unwrap().unwrap();
        stream.publish(&'c').await.unwrap();
        let read: String =
            stream.read_for("c", 9).await.unwrap().iter().map(|event| event.payload().unwrap()).collect();
        assert_eq!(read, if commits { "abc" } else { "bc" });
    }
    let (impatient, holder) =
        (db.open_with(|builder| builder.lock_timeout(ms(300))).await, store.begin().await.unwrap());
    store.stream("s").unwrap().within(&holder).publish(&1).await.unwrap();
    assert_eq!(soon(impatient.stream("s").unwrap().publish(&2)).await.unwrap_err().code(), ErrorCode::Busy);
}

async fn publishing_to_two_streams_in_opposite_orders_is_at_worst_busy(db: Database) {
    let store = db.open().await;
    let (x, y) = (store.stream::<i32>("x").unwrap(), store.stream::<i32>("y").unwrap());
    let (a, b) = (store.begin().await.unwrap(), store.begin().await.unwrap());
    x.within(&a).publish(&1).await.unwrap();
    y.within(&b).publish(&2).await.unwrap();
    let finish = async |tx: quaystore::Transaction, stream: &quaystore::Stream<i32>, n| {
        stream.within(&tx).publish(&n).await?;
        tx.commit().await.map(|()| n)
    };
    let ((Ok(winner), Err(error)) | (Err(error), Ok(winner))) = tokio::join!(finish(a, &y, 1), finish(b, &x, 2)) else {
        panic!()
    };
    assert!(error.retryable());
    for stream in [x, y] {
        assert_eq!(
            stream.read(0, 9).await.unwrap().iter().map(|event| event.payload().unwrap()).collect::<Vec<_>>(),
            [winner]
        );
    }
}

async fn a_frozen_runner_fires_nothing_twice(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let queue = store.queue::<()>("q").unwrap();
    store.schedule("n", "@every 1m", &queue, &()).await.unwrap();
    clock.advance(Duration::from_secs(60));
    let gate = Gate::on(&db, "UPDATE", "schedules", "STATEMENT").await;
    let frozen = tokio::spawn(store.tick_schedules().into_future());
    db.until_blocked().await;
    assert_eq!(store.tick_schedules().await.unwrap(), 1);
    clock.advance(Duration::from_secs(60));
    assert_eq!(store.tick_schedules().await.unwrap(), 1);
    gate.release().await;
    assert_eq!((frozen.await.unwrap().unwrap(), store.tick_schedules().await.unwrap()), (0, 0));
    assert_eq!(queue.list().await.unwrap().len(), 2);
}

async fn a_call_that_stalls_for_hours_brings_no_schedule_back(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let queue = store.queue::<()>("q").unwrap();
    let register = || store.schedule("n", "@every 1h", &queue, &());
    let mut next_at = register().await.unwrap().next_at();
    let other_runner = db.client().await;
    for is_tick in [true, false] {
        other_runner.batch_execute("BEGIN; LOCK TABLE quaystore.schedules").await.unwrap();
        let (tick, register) = (store.tick_schedules(), register());
        let stalled =
            tokio::spawn(async move { if is_tick { tick.await.map(drop) } else { register.await.map(drop) } });
        db.until_blocked().await;
        clock.advance(ms(5 * 3_600_000));
        next_at += ms(5 * 3_600_000);
        let move_on = "UPDATE quaystore.schedules SET next_at = next_at + 5 * 3600000; COMMIT";
        other_runner.batch_execute(move_on).await.unwrap();
        stalled.await.unwrap().unwrap();
        assert_eq!(store.schedules().await.unwrap()[0].next_at(), next_at);
    }
}

async fn a_contender_that_stalls_cannot_win_with_a_lower_token(db: Database) {
    let store = db.open().await;
    // The first has drawn its token when it stops, so the second must not get past it.
    let gate = Gate::on(&db, "INSERT", "locks", "ROW").await;
    let stalled = tokio::spawn(store.try_lock("l", ms(600_000)).into_future());
    db.until_blocked().await;
    let mut second = tokio::spawn(store.try_lock("l", ms(600_000)).into_future());
    assert!(tokio::time::timeout(ms(200), &mut second).await.is_err());
    gate.release().await;
    assert!(stalled.await.unwrap().unwrap().is_some() && second.await.unwrap().unwrap().is_none());
}

async fn an_old_snapshot_slows_the_queue_but_does_not_stop_it(db: Database) {
    let (store, holder) = (db.open().await, db.client().await);
    let queue = store.queue::<i32>("q").unwrap();
    holder.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    let (_worker, mut payloads) = acking(&queue);
    for _ in 0..20 {
        queue.enqueue_many(&[0; 10_000]).await.unwrap();
        for _ in 0..10_000 {
            soon(payloads.recv()).await;
        }
    }
    drained(&queue).await;
    holder.batch_execute("COMMIT").await.unwrap();
    until(async || {
        holder.batch_execute("VACUUM quaystore.jobs").await.unwrap();
        let dead = "SELECT n_dead_tup FROM pg_stat_user_tables WHERE relname = 'jobs'";
        holder.query_one(dead, &[]).await.unwrap().get::<_, i64>(0) < 10_000
    })
    .await;
}

async fn a_sweep_during_a_claim_strands_no_rate_limited_key(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let queue = db.open_with(|builder| builder.clock(clock.clone())).await.queue::<i32>("q").unwrap();
    queue.configure().rate_per_key(quaystore::Rate::new(1, ms(100))).await.unwrap();
    queue.enqueue(&1).key("k").await.unwrap();
    queue.claim_one().await.unwrap().unwrap().ack().await.unwrap();
    queue.enqueue(&2).key("k").await.unwrap();
    let (gate, holder) = (Gate::on(&db, "UPDATE OF state", "jobs", "ROW").await, queue.clone());
    let holding = tokio::spawn(async move { holder.claim(1).await.unwrap().len() });
    db.until_blocked().await;
    clock.advance(ms(100));
    soon(queue.sweep()).await.unwrap();
    gate.release().await;
    assert_eq!((holding.await.unwrap(), queue.claim(1).await.unwrap().len()), (0, 1));
}

async fn heartbeats_pass_a_locked_queue_a_full_pool_and_a_skipped_ack(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store =
        db.open_with(|builder| builder.clock(clock.clone()).pool_size(2).lock_timeout(Duration::from_secs(600))).await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().max_running(9).await.unwrap();
    let ids = [queue.enqueue(&1).await.unwrap(), queue.enqueue(&2).dedupe_key("k").await.unwrap()];
    let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
    let _worker = queue.worker().concurrency(3).spawn(move |job| {
        let (finish, finished) = tokio::sync::oneshot::channel::<()>();
        started.send((job.id(), finish)).unwrap();
        finished
    });
    let mut running = vec![soon(starts.recv()).await.unwrap(), soon(starts.recv()).await.unwrap()];
    running.sort_by_key(|(id, _)| *id);

    let tx = store.begin().await.unwrap();
    let _waits_its_turn = tokio::spawn({
        let store = store.clone();
        async move { store.begin().await }
    });
    tx.execute("SELECT FROM quaystore.queues FOR UPDATE", &[]).await.unwrap();
    queue.within(&tx).enqueue(&3).dedupe_key("k").on_duplicate(OnDuplicate::Replace).await.unwrap();
    running.pop().unwrap().1.send(()).unwrap();
    for _ in 0..4 {
        clock.advance(Duration::from_secs(110));
        let renewed = Some(clock.now() + Duration::from_secs(300));
        for id in ids {
            until(async || queue.get(id).await.unwrap().unwrap().claim_expires_at() == renewed).await;
        }
    }
}
