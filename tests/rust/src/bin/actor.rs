//! Another process on a test's database: `actor <location>` obeys one command per line of its
//! standard input, and answers each with a line.

use std::{
    error::Error,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use quaystore::{ErrorCode, Job, Listener, Lock, QueueOptions, Store, Subscription, Transaction, Worker};
use quaystore_tests::{Handled, ms};
use serde_json::{Value, json};

#[derive(Default)]
struct Actor {
    location: String,
    store: Option<Store>,
    tx: Option<Transaction>,
    lock: Option<Lock>,
    workers: Vec<Worker>,
    listeners: Vec<Listener>,
    subscription: Option<Subscription<Value>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut actor = Actor { location: std::env::args().nth(1).unwrap(), ..Actor::default() };
    while let Some(Ok(line)) = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await.unwrap() {
        let (command, rest) = line.split_once(' ').unwrap_or((&line, ""));
        match actor.obey(command, rest).await {
            Ok(answer) => println!("{answer}"),
            Err(error) => println!("{}: {error}", error.code()),
        }
    }
}

impl Actor {
    async fn obey(&mut self, command: &str, rest: &str) -> quaystore::Result<Value> {
        if command == "open" {
            let builder = Store::builder().safety_poll(Duration::from_secs(60));
            let builder = builder.lock_timeout(rest.parse().map_or(quaystore_tests::PATIENCE, ms));
            self.store = Some(builder.open(&self.location).await?);
            return Ok(json!("ok"));
        }
        let store = self.store.clone().unwrap();
        Ok(match command {
            "close" => json!(store.close().await),
            "drop" => json!(self.store.take().is_some()),
            "listen" => {
                self.listeners =
                    futures_util::future::try_join_all((0..rest.parse().unwrap()).map(|_| store.listen("c"))).await?;
                json!(self.listeners.len())
            }
            "next" => {
                let subscription = match &mut self.subscription {
                    Some(subscription) => subscription,
                    none => none.insert(store.stream("s")?.subscribe("c").await?),
                };
                json!(subscription.next().await.unwrap()?.offset())
            }
            "begin" => json!(self.tx.replace(store.begin().await?).is_none()),
            "commit" => json!(self.tx.take().unwrap().commit().await?),
            "enqueue" => json!(store.queue("q")?.enqueue(&rest).await?),
            "fill" => json!(fill(&store).await?),
            "cancel" => json!(store.queue::<Value>("q")?.cancel(rest.parse().unwrap()).await?),
            "publish" => json!(store.stream("s")?.publish(&rest).await?),
            "notify" => json!(store.notify("c", rest).await?),
            "lock" => {
                self.lock = store.try_lock("l", Duration::from_secs(600)).await?;
                json!(self.lock.as_ref().map(Lock::token))
            }
            "unlock" => json!(self.lock.take().unwrap().release().await?),
            "count" => json!(read_then_write(&store, rest.parse().unwrap()).await?),
            "relay" => json!(self.workers.push(relay(&store)?)),
            "query" => store
                .query(rest, &[])
                .await?
                .iter()
                .map(|row| (0..row.columns().len()).map(|i| cell(row, i)).collect::<Value>())
                .collect(),
            "churn" => json!(self.workers.push(churn(store, rest).await?)),
            other => panic!("no command {other}"),
        })
    }
}

fn cell(row: &quaystore::Row, index: usize) -> Value {
    row.get::<i64>(index).map_or_else(|_| json!(row.get::<Option<String>>(index).unwrap()), Value::from)
}

/// Enqueues until that fails, and prints how many went in.
async fn fill(store: &Store) -> quaystore::Result<()> {
    for count in 0..10_000 {
        store.queue("q")?.enqueue(&"x".repeat(10_000)).await.inspect_err(|_| println!("{count}"))?;
    }
    Ok(())
}

async fn read_then_write(store: &Store, times: u32) -> quaystore::Result<()> {
    for _ in 0..times {
        let tx = store.begin().await?;
        let read: i64 = tx.query("SELECT n FROM counter", &[]).await?[0].get(0)?;
        tx.execute("UPDATE counter SET n = $1", &[&(read + 1)]).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// Works the queue `to rust`, and passes each payload on to `from rust`.
fn relay(store: &Store) -> quaystore::Result<Worker> {
    let back = store.queue::<Value>("from rust")?;
    Ok(store.queue::<Value>("to rust")?.worker().spawn(move |job| back.enqueue(job.payload()).into_future()))
}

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

/// The workload of the crash tests. `tests/js/actors/churn.js` is its twin, and explains it.
async fn churn(store: Store, role: &str) -> quaystore::Result<Worker> {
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
    let (from, until) = (job.claimed_at().map(epoch_ms), job.claim_expires_at().map(epoch_ms));
    println!("{}", json!({ "claim": claim, "id": job.id(), "key": job.key(), "from": from, "until": until }));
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
    stream.within(&tx).save_offset_from("projection", after, last.offset()).await?;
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
