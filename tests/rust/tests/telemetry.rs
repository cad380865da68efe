//! What `tracing` is told.

use std::time::{Duration, SystemTime};

use quaystore::ManualClock;
use quaystore_tests::{Handled, database::Database, logs, ms, on};

on!([File Postgres]: the_life_of_a_job_can_be_read_from_events_that_hold_no_payload);
on!([File]: a_wait_for_another_connections_lock_is_reported);

async fn the_life_of_a_job_can_be_read_from_events_that_hold_no_payload(db: Database) {
    logs::record();
    let (clock, name) = (ManualClock::new(SystemTime::now()), format!("traced\n{}", fastrand::u64(..)));
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let queue = store.queue::<String>(&name).unwrap();
    queue.enqueue(&"card 4111".to_owned()).await.unwrap();
    let stale = queue.claim_one().await.unwrap().unwrap();
    clock.advance(Duration::from_secs(300));
    let job = queue.claim_one().await.unwrap().unwrap();
    stale.ack().await.unwrap();
    job.retry().error("card 4111 declined").delay(ms(0)).await.unwrap();
    let ack_within = async |job: quaystore::Job<String>| {
        let tx = store.begin().await?;
        job.within(&tx).ack().await?;
        Handled::Ok(tx.commit().await?)
    };
    queue.run_once(ack_within).await.unwrap();
    store.begin().await.unwrap().commit().await.unwrap();

    let mut events = logs::events(&name[7..]);
    events.retain(|event| event["name"] == name);
    let kinds: Vec<_> = events.iter().map(|event| event["event"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["claimed", "reclaimed", "claimed", "refused", "retried", "claimed", "acked", "handled"]);
    assert_eq!((&events[2]["delay_ms"], &events[3]["detail"]), (&300_000.into(), &"ack".into()));
    assert!(events[7]["duration_ms"].is_number() && events[7]["detail"] == "ack");
    assert!(logs::events("\"transaction\"").iter().any(|event| event["detail"] == "committed"));
    let operations = logs::events("\"operation\"");
    for name in ["claim", "ack", "retry"] {
        assert!(operations.iter().any(|event| event["name"] == name && event["duration_ms"].is_number()), "{name}");
    }
    assert!(!logs::text().contains("card 4111"));
}

async fn a_wait_for_another_connections_lock_is_reported(db: Database) {
    logs::record();
    let store = db.open_with(|builder| builder.lock_timeout(ms(333))).await;
    let _holder = db.open().await.begin().await.unwrap();
    assert!(store.queue("q").unwrap().enqueue(&1).await.unwrap_err().retryable());
    quaystore_tests::until(async || !logs::events("\"busy\"").is_empty()).await;
}
