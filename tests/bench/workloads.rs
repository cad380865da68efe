//! The native workloads, compiled into both benchmark programs. Each checks that every job or event
//! was handled exactly once, and gives one number.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

/// Where a subject's cost hardly changes as it goes, a slow one does less of the work rather than take minutes.
const LONGEST: Duration = Duration::from_millis(1500);

/// About 75 bytes of JSON.
#[derive(Serialize, Deserialize)]
pub struct Email {
    pub n: u32,
    to: String,
    template: String,
}

pub fn email(n: u32) -> Email {
    Email { n, to: "someone@example.com".to_owned(), template: "order-confirmation-v2".to_owned() }
}

/// A queue under test. A subject is only asked for what its table's rows need.
pub trait Subject: Sized + Send + Sync + 'static {
    fn open(location: &str) -> impl Future<Output = Self> + Send;
    fn enqueue(&self, n: u32) -> impl Future<Output = ()> + Send;
    /// In one commit. `delayed` jobs have a higher priority and are due tomorrow.
    fn enqueue_batch(&self, numbers: Range<u32>, delayed: bool) -> impl Future<Output = ()> + Send;
    /// Claims up to `count` jobs, decodes them, acks them, and gives their numbers.
    fn claim_and_ack(&self, count: u32) -> impl Future<Output = Vec<u32>> + Send;
}

/// A subject that can also notify and listen.
pub trait Notifier: Subject {
    fn notify(&self) -> impl Future<Output = ()> + Send;
    /// Starts listening, and calls `heard` for each notification.
    fn listen(&self, heard: impl Fn() + Send + Sync + 'static) -> impl Future<Output = ()> + Send;
}

/// A subject that also has streams.
pub trait Log: Subject {
    fn publish(&self, n: u32) -> impl Future<Output = ()> + Send;
    fn read(&self, after: u32, limit: u32) -> impl Future<Output = Vec<u32>> + Send;
}

pub fn rate(count: u32, since: Instant) -> f64 {
    f64::from(count) / since.elapsed().as_secs_f64()
}

pub fn assert_each_once(mut handled: Vec<u32>, count: u32) {
    handled.sort_unstable();
    assert!(handled.into_iter().eq(0..count), "not every job was handled exactly once");
}

pub async fn fill<S: Subject>(subject: &S, count: u32, delayed: bool) {
    for start in (0..count).step_by(1000) {
        subject.enqueue_batch(start..count.min(start + 1000), delayed).await;
    }
}

/// Takes the jobs that are left, and checks the lot.
async fn finish<S: Subject>(subject: &S, mut handled: Vec<u32>, count: u32) {
    while let more @ [_, ..] = &subject.claim_and_ack(5000).await[..] {
        handled.extend(more);
    }
    assert_each_once(handled, count);
}

async fn enqueue<S: Subject>(subject: S, tasks: u32, each: u32) -> f64 {
    let (subject, started) = (Arc::new(subject), Instant::now());
    let mut running = tokio::task::JoinSet::new();
    for task in 0..tasks {
        let subject = subject.clone();
        running.spawn(async move {
            for n in task * each..(task + 1) * each {
                subject.enqueue(n).await;
            }
        });
    }
    running.join_all().await;
    let rate = rate(tasks * each, started);
    finish(&*subject, Vec::new(), tasks * each).await;
    rate
}

async fn enqueue_batches<S: Subject>(subject: S) -> f64 {
    let (mut count, started) = (0, Instant::now());
    while count < 50_000 && started.elapsed() < LONGEST {
        subject.enqueue_batch(count..count + 1000, false).await;
        count += 1000;
    }
    let rate = rate(count, started);
    finish(&subject, Vec::new(), count).await;
    rate
}

async fn claim<S: Subject>(subject: S, by: u32, waiting: u32, delayed: u32, longest: Duration) -> f64 {
    fill(&subject, delayed, true).await;
    fill(&subject, waiting, false).await;
    let (mut handled, started) = (Vec::new(), Instant::now());
    while handled.len() < waiting as usize && started.elapsed() < longest {
        handled.extend(subject.claim_and_ack(by).await);
    }
    let rate = rate(handled.len() as u32, started);
    finish(&subject, handled, waiting).await;
    rate
}

pub async fn queue<S: Subject>(case: &str, location: &str) -> f64 {
    let (subject, on_postgres) = (S::open(location).await, location.starts_with("postgres"));
    match case {
        "enqueue" => enqueue(subject, 1, if on_postgres { 2_000 } else { 10_000 }).await,
        "enqueue-32" => enqueue(subject, 32, 500).await,
        "enqueue-64" => enqueue(subject, 64, 150).await,
        "enqueue-batch" => enqueue_batches(subject).await,
        "claim" if on_postgres => claim(subject, 1, 10_000, 0, LONGEST).await,
        // Some claims get cheaper as the backlog shrinks, so all go to its end.
        "claim" => claim(subject, 1, 10_000, 0, Duration::MAX).await,
        "claim-128" => claim(subject, 128, 50_000, 0, Duration::MAX).await,
        "claim-128-large" => claim(subject, 128, 500_000, 0, Duration::MAX).await,
        "drain" => claim(subject, 1_000, 50_000, 0, Duration::MAX).await,
        "behind-100k" => claim(subject, 1, 10_000, 100_000, LONGEST).await,
        "behind-1m" => claim(subject, 1, 10_000, 1_000_000, LONGEST).await,
        _ => panic!("no case {case}"),
    }
}

/// The median time, in milliseconds, from the start of `send` to the arrival of its echo.
pub async fn median_latency<F: Future<Output = ()>>(
    mut arrivals: tokio::sync::mpsc::UnboundedReceiver<Instant>,
    send: impl Fn() -> F,
) -> f64 {
    let mut latencies = Vec::new();
    for round in 0..200 {
        // Uneven, so that sends do not fall in step with anyone's polling.
        tokio::task::spawn_blocking(move || std::thread::sleep(Duration::from_micros(12_000 + round * 377 % 1_100)))
            .await
            .unwrap();
        while arrivals.try_recv().is_ok() {}
        let sent = Instant::now();
        send().await;
        latencies.push((arrivals.recv().await.unwrap() - sent).as_secs_f64() * 1e3);
    }
    latencies.sort_by(f64::total_cmp);
    latencies[latencies.len() / 2]
}

fn cpu_seconds() -> f64 {
    let on_cpu_ns = |thread: std::fs::DirEntry| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    std::fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(on_cpu_ns).sum::<f64>() / 1e9
}

pub async fn wakes<S: Notifier>(case: &str, location: &str) -> f64 {
    let (listener, (arrived, arrivals)) = (S::open(location).await, tokio::sync::mpsc::unbounded_channel());
    listener.listen(move || _ = arrived.send(Instant::now())).await;
    match case {
        "wake" => median_latency(arrivals, || listener.notify()).await,
        "wake-other" => {
            let other = S::open(location).await;
            median_latency(arrivals, || other.notify()).await
        }
        _ => {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let before = cpu_seconds();
            tokio::time::sleep(Duration::from_secs(2)).await;
            (cpu_seconds() - before) / 2.0 * 100.0
        }
    }
}

pub async fn stream<S: Log>(case: &str, location: &str) -> f64 {
    let (subject, count, started) = (S::open(location).await, 10_000, Instant::now());
    for n in 0..count {
        subject.publish(n).await;
    }
    let (publishing, started) = (rate(count, started), Instant::now());
    for _ in 0..10 {
        let mut read = Vec::new();
        while read.len() < count as usize {
            read.extend(subject.read(read.len() as u32, 1000).await);
        }
        assert_each_once(read, count);
    }
    if case == "publish" { publishing } else { rate(10 * count, started) }
}

/// Runs `measure(subject, case, location)` as a task, where a server's code would run, and prints its number.
pub fn main<F: Future<Output = f64> + Send + 'static>(measure: fn(String, String, String) -> F) {
    let [subject, case, location] =
        [1, 2, 3].map(|index| std::env::args().nth(index).expect("usage: subject case location"));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    println!("{}", runtime.block_on(runtime.spawn(measure(subject, case, location))).unwrap());
    std::process::exit(0);
}
