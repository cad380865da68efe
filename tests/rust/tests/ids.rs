//! Jobs' ids on SQLite, where a connection that enqueues often reserves them.

use quaystore::{Queue, Store};
use quaystore_tests::{database::Database, on};

on!([File]:
    enqueues_in_a_row_write_two_pages_each,
    ids_rise_whoever_enqueues,
    a_reservation_that_rolled_back_is_not_used,
    a_job_enqueued_after_a_redrive_is_behind_it,
);

fn queue(store: &Store) -> Queue<u32> {
    store.queue("q").unwrap()
}

async fn one_by_one(queue: &Queue<u32>, count: u32) -> Vec<i64> {
    let mut ids = Vec::new();
    for n in 0..count {
        ids.push(queue.enqueue(&n).await.unwrap());
    }
    ids
}

async fn roll_back(store: &Store, count: u32) {
    let tx = store.begin().await.unwrap();
    for n in 0..count {
        queue(store).within(&tx).enqueue(&n).await.unwrap();
    }
    tx.rollback().await.unwrap();
}

async fn enqueues_in_a_row_write_two_pages_each(db: Database) {
    const FRAME_BYTES: u64 = 4096 + 24;
    let pages_written = || std::fs::metadata(format!("{}-wal", db.location)).unwrap().len() / FRAME_BYTES;
    let queue = queue(&db.open().await);
    let mut ids = one_by_one(&queue, 100).await;
    let before = pages_written();
    ids.extend(one_by_one(&queue, 500).await);
    // A few more are written when a page is full.
    let pages = pages_written() - before;
    assert!((1000..1150).contains(&pages), "{pages}");
    assert_eq!(ids, Vec::from_iter(1..=600));
}

async fn ids_rise_whoever_enqueues(db: Database) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut stores = [db.open().await, db.open().await];
    let mut ids = Vec::new();
    for _ in 0..300 {
        let store = &mut stores[random.usize(..2)];
        match random.u8(..8) {
            0 => ids.extend(queue(store).enqueue_many(&[1, 2]).await.unwrap()),
            1 => {
                store.execute("INSERT INTO quaystore_enqueue (queue, payload) VALUES ('q', '1')", &[]).await.unwrap();
                ids.push(store.query("SELECT max(id) FROM quaystore_jobs", &[]).await.unwrap()[0].get(0).unwrap());
            }
            2 => roll_back(store, random.u32(1..70)).await,
            3 => *store = db.open().await,
            4 => drop(store.execute("DELETE FROM quaystore_jobs", &[]).await.unwrap()),
            _ => ids.extend(one_by_one(&queue(store), random.u32(1..70)).await),
        }
    }
    assert!(ids.is_sorted_by(|earlier, later| earlier < later), "{ids:?}");
}

async fn a_reservation_that_rolled_back_is_not_used(db: Database) {
    let (ours, theirs) = (db.open().await, db.open().await);
    roll_back(&ours, 32).await;
    // These take the counter to just where the reservation had put it.
    queue(&theirs).enqueue_many(&[0; 64]).await.unwrap();
    theirs.execute("DELETE FROM quaystore_jobs", &[]).await.unwrap();
    assert_eq!(queue(&ours).enqueue(&0).await.unwrap(), 65);
}

async fn a_job_enqueued_after_a_redrive_is_behind_it(db: Database) {
    let store = db.open().await;
    let line = store.queue::<String>("line").unwrap();
    line.configure().ordered(true).await.unwrap();
    line.enqueue(&"redriven".into()).key("k").await.unwrap();
    line.claim(1).await.unwrap().remove(0).fail("on purpose").await.unwrap();
    one_by_one(&queue(&store), 40).await;
    line.redrive_all().await.unwrap();
    line.enqueue(&"later".into()).key("k").await.unwrap();
    assert_eq!(line.claim(1).await.unwrap()[0].payload_text(), "\"redriven\"");
}
