//! The workload of the crash tests. `tests/js/actors/churn.js` is its twin, and explains it.

use std::{
    error::Error,
    time::{SystemTime, UNIX_EPOCH},
};

use quaystore::{ErrorCode, Job, QueueOptions, Store, Worker};
use quaystore_tests::{Handled, ms};
use serde_json::json;

fn epoch_ms(time: SystemTime) -> u128 {
    time.duration_since(UNIX_EPOCH).unwrap().as_millis()
}

/// Runs a step again and again. Whatever fails is tried afresh, as a real program would.
fn keep_doing<F: Future<Output = Handled> + Send + 'static>(store: &Store, pause_ms: u64, step: fn(Store) -> F) {
    let store = store.clone();
    tokio::spawn(async move {
        loop {
            if let Err(error) = step(store.clone()).await {
                report(&*error);
            }
            tokio::time::sleep(ms(fastrand::u64(..pause_ms))).await;
        }
    });
}

fn report(error: &(dyn Error + 'static)) {
    let code = error.downcast_ref::<quaystore::Error>().map(quaystore::Error::code);
    if !matches!(code, Some(ErrorCode::OffsetConflict | ErrorCode::Busy)) {
        println!("{}", json!({ "error": error.to_string() }));
    }
}

pub async fn churn(store: Store, role: &str) -> quaystore::Result<Worker> {
    if role == "all" {
        keep_doing(&store, 60, produce);
        keep_doing(&store, 20, hold_lock);
        keep_doing(&store, 200, |store| async move { Ok(store.tick_schedules().await.map(drop)?) });
    }
    keep_doing(&store, 20, project);
    Ok(store.queue::<String>("orders")?.worker().concurrency(3).spawn(move |job| fulfil(store.clone(), job)))
}

async fn produce(store: Store) -> Handled {
    let (order, key) = (fastrand::u64(..).to_string(), format!("{}-{}", std::process::id(), fastrand::u8(..3)));
    let options = QueueOptions::new().max_attempts(u32::MAX).visibility_timeout(ms(600)).backoff_max(ms(5));
    let tx = store.begin().await?;
    tx.execute("INSERT INTO orders VALUES ($1)", &[&order]).await?;
    store.queue("orders")?.with_options(options)?.within(&tx).enqueue(&order).key(&key).await?;
    store.stream("orders")?.within(&tx).publish(&order).await?;
    if fastrand::u8(..5) == 0 {
        println!("{}", json!({ "rolledBack": order }));
        return Ok(tx.rollback().await?);
    }
    tx.commit().await?;
    println!("{}", json!({ "committed": order }));
    Ok(())
}

async fn fulfil(store: Store, job: Job<String>) -> Handled {
    let claim = format!("{}/{}", job.id(), job.token());
    let from = epoch_ms(SystemTime::now());
    let (at, until) = (job.claimed_at().map(epoch_ms), job.claim_expires_at().map(epoch_ms));
    println!(
        "{}",
        json!({ "claim": claim, "id": job.id(), "key": job.key(), "claimedAt": at, "from": from, "until": until })
    );
    tokio::time::sleep(ms(fastrand::u64(..8))).await;
    println!("{}", json!({ "ended": claim, "at": epoch_ms(SystemTime::now()) }));
    if fastrand::u8(..6) == 0 {
        return Err("a random failure".into());
    }
    let tx = store.begin().await?;
    tx.execute("INSERT INTO effects VALUES ($1)", &[job.payload()]).await?;
    job.within(&tx).ack().await?;
    Ok(tx.commit().await?)
}

async fn project(store: Store) -> Handled {
    let stream = store.stream::<String>("orders")?;
    let after = stream.get_offset("projection").await?;
    let events = stream.read(after, 20).await?;
    let Some(last) = events.last() else { return Ok(()) };
    let tx = store.begin().await?;
    for event in &events {
        tx.execute("INSERT INTO projected VALUES ($1)", &[&event.payload()?]).await?;
    }
    stream.within(&tx).save_offset("projection", last.offset()).expected(after).await?;
    Ok(tx.commit().await?)
}

async fn hold_lock(store: Store) -> Handled {
    let asked = epoch_ms(SystemTime::now());
    let Some(lock) = store.try_lock("l", ms(300)).await? else { return Ok(()) };
    let claim = format!("lock/{}", lock.token());
    println!(
        "{}",
        json!({ "lock": claim, "token": lock.token(), "from": epoch_ms(SystemTime::now()), "until": asked + 300 })
    );
    tokio::time::sleep(ms(fastrand::u64(..15))).await;
    println!("{}", json!({ "ended": claim, "at": epoch_ms(SystemTime::now()) }));
    Ok(lock.release().await.map(drop)?)
}
