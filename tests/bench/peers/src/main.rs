//! `peers-bench <honker|alkstore> <case> <location>`, with each peer's default settings.

#[path = "../../workloads.rs"]
mod workloads;

use std::ops::Range;

use workloads::{Email, Log, Notifier, Subject, email};

fn main() {
    workloads::main(|subject, case, location| async move {
        match (subject.as_str(), case.as_str()) {
            ("honker", "publish" | "replay") => workloads::stream::<Honker>(&case, &location).await,
            ("honker", _) => workloads::queue::<Honker>(&case, &location).await,
            (_, "wake" | "wake-other" | "idle") => workloads::wakes::<Alkstore>(&case, &location).await,
            _ => workloads::queue::<Alkstore>(&case, &location).await,
        }
    });
}

struct Honker {
    database: honker::Database,
    queue: honker::Queue,
    stream: honker::Stream,
}

impl Subject for Honker {
    async fn open(location: &str) -> Self {
        let database = honker::Database::open(location).unwrap();
        Self { queue: database.queue("q", Default::default()), stream: database.stream("s"), database }
    }

    async fn enqueue(&self, n: u32) {
        self.queue.enqueue(&email(n), Default::default()).unwrap();
    }

    async fn enqueue_batch(&self, numbers: Range<u32>, delayed: bool) {
        let tx = self.database.transaction().unwrap();
        for n in numbers {
            let options = honker::EnqueueOpts {
                delay: delayed.then_some(86_400),
                priority: delayed.into(),
                ..Default::default()
            };
            self.queue.enqueue_tx(&tx, &email(n), options).unwrap();
        }
        tx.commit().unwrap();
    }

    async fn claim_and_ack(&self, count: u32) -> Vec<u32> {
        let jobs = self.queue.claim_batch("w", count.into()).unwrap();
        match &jobs[..] {
            [only] => assert!(only.ack().unwrap()),
            _ => _ = self.queue.ack_batch(&jobs.iter().map(|job| job.id).collect::<Vec<_>>(), "w").unwrap(),
        }
        jobs.iter().map(|job| job.payload_as::<Email>().unwrap().n).collect()
    }
}

impl Log for Honker {
    async fn publish(&self, n: u32) {
        self.stream.publish(&email(n)).unwrap();
    }

    async fn read(&self, after: u32, limit: u32) -> Vec<u32> {
        let events = self.stream.read_since(after.into(), limit.into()).unwrap();
        events.iter().map(|event| event.payload_as::<Email>().unwrap().n).collect()
    }
}

struct Alkstore {
    store: Box<dyn alkstore::Store>,
    queue: Box<dyn alkstore::Queue>,
}

impl Subject for Alkstore {
    async fn open(location: &str) -> Self {
        let store = match location.starts_with("postgres") {
            true => alkstore_postgres::open(location, Default::default()).await.unwrap(),
            false => alkstore_sqlite::open(location, Default::default()).unwrap(),
        };
        Self { queue: store.queue("q", Default::default()).await.unwrap(), store }
    }

    async fn enqueue(&self, n: u32) {
        self.queue.enqueue(serde_json::to_value(email(n)).unwrap(), Default::default()).await.unwrap();
    }

    async fn enqueue_batch(&self, numbers: Range<u32>, delayed: bool) {
        let mut tx = self.store.begin_tx().await.unwrap();
        for n in numbers {
            let options = alkstore::EnqueueOpts {
                delay: delayed.then_some(86_400),
                priority: delayed.into(),
                ..Default::default()
            };
            tx.enqueue_tx("q", options, serde_json::to_value(email(n)).unwrap()).await.unwrap();
        }
        tx.commit().await.unwrap();
    }

    async fn claim_and_ack(&self, count: u32) -> Vec<u32> {
        let mut jobs = self.queue.claim_batch("w", count.into()).await.unwrap();
        let numbers = jobs.iter().map(|job| serde_json::from_slice::<Email>(&job.job().payload).unwrap().n).collect();
        let ids: Vec<_> = jobs.iter().map(|job| job.job().id).collect();
        match ids[..] {
            [_] => assert!(jobs.remove(0).ack().await.unwrap()),
            _ => _ = self.queue.ack_batch(&ids).await.unwrap(),
        }
        numbers
    }
}

impl Notifier for Alkstore {
    async fn notify(&self) {
        self.store.notify("c", serde_json::Value::Null).await.unwrap();
    }

    async fn listen(&self, heard: impl Fn() + Send + Sync + 'static) {
        let mut wakes = self.store.listen("c").await.unwrap();
        tokio::spawn(async move {
            while wakes.recv().await.is_some() {
                heard();
            }
        });
    }
}
