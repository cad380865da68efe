//! `quaystore-bench <quaystore|bare> <case> <location>`, with the store's default settings.

mod backlogs;
mod bare;
mod workflows;
#[path = "../../workloads.rs"]
mod workloads;

use std::{
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use quaystore::{EnqueueOptions, Queue, Store, Stream, tokio_postgres};
use workloads::{Email, Log, Notifier, Subject, email};

fn main() {
    workloads::main(|subject, case, location| async move {
        let (case, location) = (case.as_str(), location.as_str());
        match (subject.as_str(), case) {
            ("bare", _) if location.starts_with("postgres") => workloads::queue::<bare::Postgres>(case, location).await,
            ("bare", _) => workloads::queue::<bare::Sqlite>(case, location).await,
            (_, "publish" | "replay") => workloads::stream::<Ours>(case, location).await,
            (_, "wake" | "wake-other" | "idle") => workloads::wakes::<Ours>(case, location).await,
            (_, "wake-worker") => Ours::open(location).await.wake_a_worker().await,
            (_, "drain") => Ours::open(location).await.drain_plain(50_000, 1).await,
            (_, "drain-configured") => {
                let ours = Ours::open(location).await;
                ours.queue.configure().max_attempts(5).await.unwrap();
                ours.store.queue::<()>("other").unwrap().configure().ordered(true).await.unwrap();
                ours.drain_plain(50_000, 1).await
            }
            (_, "drain-history") => {
                let ours = Ours::open(location).await;
                ours.queue.configure().history(Duration::from_secs(86_400)).await.unwrap();
                ours.drain_plain(50_000, 1).await
            }
            (_, "drain-fair-10") => Ours::open(location).await.drain_fair(50_000, 10).await,
            (_, "drain-fair-100k") => Ours::open(location).await.drain_fair(100_000, 100_000).await,
            (_, "make-fair") => Ours::open(location).await.make_fair_ms(1_000_000).await,
            (_, "drain-256") => Ours::open(location).await.drain_plain(50_000, 256).await,
            (_, "drain-large") => Ours::open(location).await.drain_plain(500_000, 1).await,
            (_, "drain-limited") => Ours::open(location).await.drain_limited().await,
            (_, "memory-100k") => Ours::open(location).await.peak_megabytes(100_000).await,
            (_, "memory-1m") => Ours::open(location).await.peak_megabytes(1_000_000).await,
            (_, "wait-100k") => backlogs::longest_wait_ms(location, 100_000).await,
            (_, "wait-1m") => backlogs::longest_wait_ms(location, 1_000_000).await,
            (_, "blocked-3k") => backlogs::claim_behind_blocked_keys_ms(location, 3_000).await,
            (_, "blocked-30k") => backlogs::claim_behind_blocked_keys_ms(location, 30_000).await,
            (_, "steps") => workflows::steps_per_second(location, 320, 32).await,
            (_, "steps-1") => workflows::steps_per_second(location, 100, 1).await,
            (_, "held-10") => Ours::open(location).await.claim_past_held(10, 1).await,
            (_, "held-100k") => Ours::open(location).await.claim_past_held(100_000, 1).await,
            (_, "keys-100k") => Ours::open(location).await.claim_past_held(100_000, 100_000).await,
            _ => workloads::queue::<Ours>(case, location).await,
        }
    });
}

struct Ours {
    location: String,
    store: Store,
    queue: Queue<Email>,
    stream: Stream<Email>,
}

impl Subject for Ours {
    async fn open(location: &str) -> Self {
        let store = Store::open(location).await.unwrap();
        Self {
            queue: store.queue("q").unwrap(),
            stream: store.stream("s").unwrap(),
            store,
            location: location.to_owned(),
        }
    }

    async fn enqueue(&self, n: u32) {
        self.queue.enqueue(&email(n)).await.unwrap();
    }

    async fn enqueue_batch(&self, numbers: Range<u32>, delayed: bool) {
        let batch = self.queue.enqueue_many(&numbers.map(email).collect::<Vec<_>>());
        if delayed { batch.delay(Duration::from_secs(86_400)).priority(1) } else { batch }.await.unwrap();
    }

    async fn claim_and_ack(&self, count: u32) -> Vec<u32> {
        let jobs = self.queue.claim(count).await.unwrap();
        let numbers: Vec<_> = jobs.iter().map(|job| job.payload().n).collect();
        assert_eq!(self.queue.ack_many(jobs).await.unwrap(), numbers.len() as u64);
        numbers
    }
}

impl Notifier for Ours {
    async fn notify(&self) {
        self.store.notify("c", &()).await.unwrap();
    }

    async fn listen(&self, heard: impl Fn() + Send + Sync + 'static) {
        let mut listener = self.store.listen("c").await.unwrap();
        tokio::spawn(async move {
            while listener.next().await.is_some() {
                heard();
            }
        });
    }
}

impl Log for Ours {
    async fn publish(&self, n: u32) {
        self.stream.publish(&email(n)).await.unwrap();
    }

    async fn read(&self, after: u32, limit: u32) -> Vec<u32> {
        self.stream.read(after.into(), limit).await.unwrap().iter().map(|event| event.payload().unwrap().n).collect()
    }
}

impl Ours {
    /// Until the last ack has committed.
    async fn drain(&self, count: u32, concurrency: u32) -> f64 {
        let (handled, started) = (Arc::new(Mutex::new(Vec::new())), Instant::now());
        let log = handled.clone();
        let _worker = self.queue.worker().concurrency(concurrency).auto_start(false).spawn(move |job| {
            log.lock().unwrap().push(job.payload().n);
            std::future::ready(std::io::Result::Ok(()))
        });
        self.store.run_due_within(Duration::MAX).await.unwrap();
        let rate = workloads::rate(count, started);
        workloads::assert_each_once(std::mem::take(&mut handled.lock().unwrap()), count);
        rate
    }

    async fn drain_plain(&self, count: u32, concurrency: u32) -> f64 {
        workloads::fill(self, count, false).await;
        self.drain(count, concurrency).await
    }

    async fn enqueue_keyed(&self, count: u32, key: impl Fn(u32) -> String) {
        let emails: Vec<_> = (0..count).map(email).collect();
        for batch in emails.chunks(10_000) {
            self.queue
                .enqueue_each(batch.iter().map(|email| (email, EnqueueOptions::new().key(&key(email.n)))))
                .await
                .unwrap();
        }
    }

    /// Leaves `held` jobs behind a running one of their key, over `keys` keys. The claims that
    /// first meet them set them aside, once, and are not timed.
    async fn hold_back(&self, held: u32, keys: u32) {
        self.queue.configure().max_running_per_key(1).await.unwrap();
        self.enqueue_keyed(held + keys, |n| format!("held {}", n % keys)).await;
        while !self.queue.claim(10_000).await.unwrap().is_empty() {}
        // Autovacuum would do this within a minute.
        if self.location.starts_with("postgres") {
            let (client, connection) = tokio_postgres::connect(&self.location, tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(connection);
            client.batch_execute("VACUUM quaystore.jobs").await.unwrap();
        }
    }

    async fn drain_fair(&self, count: u32, keys: u32) -> f64 {
        self.queue.configure().fair(true).await.unwrap();
        self.enqueue_keyed(count, |n| (n % keys).to_string()).await;
        self.drain(count, 1).await
    }

    async fn make_fair_ms(&self, waiting: u32) -> f64 {
        workloads::fill(self, waiting, false).await;
        let started = Instant::now();
        self.queue.configure().fair(true).await.unwrap();
        started.elapsed().as_secs_f64() * 1e3
    }

    async fn drain_limited(&self) -> f64 {
        self.hold_back(100_000, 1).await;
        self.enqueue_keyed(50_000, |n| (n % 1000).to_string()).await;
        self.drain(50_000, 256).await
    }

    async fn claim_past_held(&self, held: u32, keys: u32) -> f64 {
        self.hold_back(held, keys).await;
        let count = if self.location.starts_with("postgres") { 1000 } else { 10_000 };
        self.enqueue_keyed(count, |n| (n % 10).to_string()).await;
        let (mut handled, started) = (Vec::new(), Instant::now());
        while handled.len() < count as usize {
            handled.extend(self.claim_and_ack(1).await);
        }
        let rate = workloads::rate(count, started);
        workloads::assert_each_once(handled, count);
        rate
    }

    async fn peak_megabytes(&self, count: u32) -> f64 {
        self.drain_plain(count, 1).await;
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok())
            .unwrap()
            / 1e3
    }

    async fn wake_a_worker(&self) -> f64 {
        let (arrived, arrivals) = tokio::sync::mpsc::unbounded_channel();
        let _worker = self.queue.worker().spawn(move |_| std::future::ready(arrived.send(Instant::now())));
        workloads::median_latency(arrivals, || self.enqueue(0)).await
    }
}
