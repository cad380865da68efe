//! What a large backlog does to those who have to get past it.

use std::time::{Duration, Instant, SystemTime};

use quaystore::{EnqueueOptions, ManualClock, QueueOptions, Store};

use crate::workloads::{Email, email};

const MINUTE: Duration = Duration::from_secs(60);

/// While `count` jobs fall due, then expire, and then are deleted, another store enqueues to the same queue every
/// few milliseconds. Gives its slowest enqueue.
pub async fn longest_wait_ms(location: &str, count: u32) -> f64 {
    let clock = ManualClock::new(SystemTime::now());
    let store = Store::builder().clock(clock.clone()).open(location).await.unwrap();
    let queue = store.queue::<Email>("q").unwrap().with_options(QueueOptions::new().dead_retention(MINUTE)).unwrap();
    let emails: Vec<_> = (0..10_000).map(email).collect();
    for _ in 0..count / 10_000 {
        queue.enqueue_many(&emails).delay(MINUTE).expires_in(2 * MINUTE).await.unwrap();
    }

    let other = Store::open(location).await.unwrap().queue::<Email>("q").unwrap();
    let mut longest = Duration::ZERO;
    let write = async {
        loop {
            let started = Instant::now();
            other.enqueue(&email(0)).delay(99 * MINUTE).await.unwrap();
            longest = longest.max(started.elapsed());
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    let work_off = async {
        clock.advance(MINUTE);
        assert!(queue.claim_one().await.unwrap().unwrap().ack().await.unwrap());
        clock.advance(MINUTE);
        assert_eq!(queue.sweep().await.unwrap(), u64::from(count) - 1);
        clock.advance(MINUTE);
        queue.sweep().await.unwrap();
    };
    tokio::select! {
        () = work_off => {}
        () = write => {}
    }
    assert_eq!(store.stats().await.unwrap().queues[0].dead, 0);
    longest.as_secs_f64() * 1e3
}

/// On an ordered queue each of `keys` keys has a delayed head and one job behind it. After them comes one that can run.
pub async fn claim_behind_blocked_keys_ms(location: &str, keys: u32) -> f64 {
    let queue = Store::open(location).await.unwrap().queue::<Email>("q").unwrap();
    queue.configure().ordered(true).await.unwrap();
    let emails: Vec<_> = (0..keys).map(email).collect();
    for delay in [99 * MINUTE, Duration::ZERO] {
        let options = |email: &Email| EnqueueOptions::new().key(&email.n.to_string()).delay(delay);
        queue.enqueue_each(emails.iter().map(|email| (email, options(email)))).await.unwrap();
    }
    let id = queue.enqueue(&email(keys)).key("free").await.unwrap();

    let started = Instant::now();
    assert_eq!(queue.claim_one().await.unwrap().unwrap().id(), id);
    started.elapsed().as_secs_f64() * 1e3
}
