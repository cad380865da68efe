//! A checkout that waits a day for its payment, and refunds the charge if none comes. A manual clock makes the day pass.
//!
//! `cargo run --example checkout`

use std::time::{Duration, SystemTime};

use quaystore::{HandlerResult, ManualClock, Run, Store};
use serde::{Deserialize, Serialize};

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Serialize, Deserialize)]
struct Order {
    total: u32,
}

async fn check_out(run: Run<Order>) -> HandlerResult<String> {
    let id = run.id();
    let total = run.input().total;
    let charge = run.step("charge", |_step| async move {
        // A real payment service would be given `_step.idempotency_key()`, since a crash can repeat a step.
        println!("charging {total} for {id}");
        Ok(format!("charge of {id}"))
    });
    let charge = &charge.await?;

    let event = run.wait_for_within("payment", &["paid", "declined"], DAY).await;
    let is_paid = event.is_some_and(|signal| signal.name() == "paid");
    if !is_paid {
        let refund = run.step("refund", |_| async move {
            println!("refunding the {charge}");
            Ok(())
        });
        refund.await?;
    }

    let state = if is_paid { "paid" } else { "refunded" }.to_owned();
    let record = run.transaction("record", async |tx| {
        tx.execute("UPDATE orders SET state = $1 WHERE id = $2", &[&state, &id]).await?;
        Ok(())
    });
    record.await?;
    Ok(state)
}

#[tokio::main]
async fn main() -> HandlerResult {
    let clock = ManualClock::new(SystemTime::now());
    let store = Store::builder().clock(clock.clone()).open(":memory:").await?;
    store.execute("CREATE TABLE orders (id TEXT PRIMARY KEY, state TEXT NOT NULL)", &[]).await?;
    let checkout = store.workflow::<Order, String>("checkout")?;
    let _worker = checkout.worker().spawn(check_out);

    for (id, total) in [("order-1", 42), ("order-2", 7)] {
        // The row and its run commit together, or neither does.
        let tx = store.begin().await?;
        tx.execute("INSERT INTO orders VALUES ($1, 'open')", &[&id]).await?;
        checkout.within(&tx).start(&Order { total }).id(id).await?;
        tx.commit().await?;
    }
    store.run_due().await?;

    // This is what the payment service's webhook would do.
    checkout.signal("order-1", "paid", &()).await?;
    store.run_due().await?;

    clock.advance(DAY);
    store.run_due().await?;

    for row in store.query("SELECT id, state FROM orders ORDER BY id", &[]).await? {
        println!("{} is {}", row.get::<String>(0)?, row.get::<String>(1)?);
    }
    store.close().await;
    Ok(())
}
