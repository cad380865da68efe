//! Another process on a test's database: `actor <location>` obeys one command per line of its
//! standard input, and answers each with a line.

mod churn;
mod load;

use std::time::Duration;

use quaystore::{Listener, Lock, Store, Subscription, Transaction, Worker};
use quaystore_tests::ms;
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
            "churn" => json!(self.workers.push(churn::churn(store, rest).await?)),
            "load" => json!(load::load(&store, ms(rest.parse().unwrap())).await?),
            "pile" => json!(load::pile(&store, rest.parse().unwrap()).await?),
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
