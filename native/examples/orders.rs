//! A shop that takes orders and emails a receipt for each, without ever losing or inventing one.
//!
//! `cargo run --example orders`

use std::time::{Duration, SystemTime};

use quaystore::{Job, PermanentError, Queue, QueueOptions, Store};
use serde::{Deserialize, Serialize};

type Error = Box<dyn std::error::Error + Send + Sync>;

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Serialize, Deserialize)]
struct Email {
    order: i64,
    to: String,
}

/// The row and its job commit together, or neither does.
async fn place_order(store: &Store, emails: &Queue<Email>, email: &str, total: i64) -> Result<i64, Error> {
    let tx = store.begin().await?;
    let rows = tx.query("INSERT INTO orders (email, total) VALUES ($1, $2) RETURNING id", &[&email, &total]).await?;
    let order = rows[0].get(0)?;
    emails.within(&tx).enqueue(&Email { order, to: email.to_owned() }).await?;
    if total > 1000 {
        return Err("the card was declined".into());
    }
    tx.commit().await?;
    Ok(order)
}

async fn send(job: Job<Email>) -> Result<(), Error> {
    let to = &job.payload().to;
    if to.ends_with("@invalid") {
        return Err(PermanentError::new("no such domain").into());
    }
    if to.ends_with("@busy.example") && job.attempts() == 1 {
        return Err("the mail server is busy".into());
    }
    println!("emailed {to} on attempt {}", job.attempts());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("shop.db");

    let store = Store::open(&file).await?;
    store.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, email TEXT, total INTEGER)", &[]).await?;
    let emails = store.queue("emails")?.with_options(QueueOptions::new().backoff_base(Duration::from_millis(100)))?;

    for (email, total) in [("a@example.com", 42), ("b@example.com", 5000), ("c@busy.example", 7), ("d@invalid", 19)] {
        match place_order(&store, &emails, email, total).await {
            Ok(order) => println!("order {order} placed by {email}"),
            Err(error) => println!("order by {email} rolled back: {error}"),
        }
    }
    emails.enqueue(&Email { order: 1, to: "a@example.com".to_owned() }).delay(7 * DAY).await?;

    let worker = emails.worker().spawn(send);
    // Until only next week's reminder is left.
    while store.next_due_at().await? < Some(SystemTime::now() + DAY) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    worker.stop().await;
    store.close().await;

    let restarted = Store::open(&file).await?;
    for job in restarted.queue::<Email>("emails")?.list().await? {
        let (to, state) = (job.decode::<Email>()?.to, format!("{:?}", job.state()).to_lowercase());
        println!("after a restart, the email to {to} is {state}: {}", job.last_error().unwrap_or("due next week"));
    }
    restarted.close().await;
    Ok(())
}
