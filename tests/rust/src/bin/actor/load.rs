//! The workloads of the resource runs. `tests/js/actors/load.js` is their twin, and explains them.

use std::time::{Duration, Instant};

use quaystore::{EnqueueOptions, PermanentError, QueueOptions, Result, Store};
use quaystore_tests::ms;

pub async fn load(store: &Store, duration: Duration) -> Result<u64> {
    let options = QueueOptions::new().result_ttl(ms(2_000)).dead_retention(ms(100));
    let (queue, stream) = (store.queue::<u32>("load")?.with_options(options)?, store.stream::<u32>("load")?);
    queue.configure().max_running_per_key(1).rate_per_key(quaystore::Rate::new(1_000, ms(100))).await?;
    let worker = queue.worker().concurrency(8).spawn(|job| async move {
        if *job.payload() == 0 { Err(PermanentError::new("dead on purpose")) } else { Ok(*job.payload()) }
    });
    let (started, numbers, mut jobs) = (Instant::now(), Vec::from_iter(0..100), 0);
    while started.elapsed() < duration {
        let name = fastrand::u64(..).to_string();
        let (mut listener, mut subscription) = (store.listen(&name).await?, stream.subscribe("c").await?);
        let keyed =
            |n| (n, EnqueueOptions::new().key(&format!("{name} {}", n % 20)).dedupe_key(&format!("{name} {n}")));
        let tx = store.begin().await?;
        let ids = queue.within(&tx).enqueue_each(numbers.iter().map(keyed)).await?;
        let offset = stream.within(&tx).publish(&0).await?;
        store.notify_within(&tx, &name, &0).await?;
        tx.commit().await?;

        listener.next().await.unwrap();
        subscription.next().await.unwrap()?;
        subscription.save().await?;
        stream.trim(offset).await?;
        store.try_lock(&name, ms(50)).await?;
        store.rate_limit(&name, quaystore::Rate::new(1, ms(50))).await?;
        queue.wait_for::<u32>(ids[99], Duration::MAX).await?;
        queue.sweep().await?;
        jobs += 100;
    }
    worker.stop().await;
    Ok(jobs)
}

pub async fn pile(store: &Store, count: u32) -> Result<u32> {
    let (queue, batch) = (store.queue::<u32>("pile")?, [0; 1_000]);
    for _ in 0..count / 1_000 {
        queue.enqueue_many(&batch).await?;
    }
    for _ in 0..5 {
        assert_eq!(queue.ack_many(queue.claim(1_000).await?).await?, 1_000);
        queue.enqueue_many(&batch).await?;
    }
    Ok(count)
}
