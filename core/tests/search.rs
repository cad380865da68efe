//! Following a cursor to its end gives exactly the jobs that match, however they lie among others.

mod support;

use quaystore_core::{
    Payload,
    queue::{self, Action, EnqueueOptions, Filter, JobStatus, Order, Outcome, Queue, QueueOptions},
};
use support::{Bench, name};

struct Known {
    id: i64,
    status: JobStatus,
    key: &'static str,
    is_marked: bool,
}

/// Runs of the queue's jobs, of lengths on both sides of a step, between runs of another queue's.
fn scatter(bench: &mut Bench, random: &mut fastrand::Rng) -> Vec<Known> {
    let mut known = Vec::new();
    for _ in 0..6 {
        bench.enqueue("other", [1, 999, 1_500][random.usize(..3)], EnqueueOptions::default());
        let count = [1, 7, 500, 1_000][random.usize(..4)];
        let status = [JobStatus::Ready, JobStatus::Delayed, JobStatus::Dead][random.usize(..3)];
        let key = ["a", "b"][random.usize(..2)];
        let is_marked = random.bool();
        // A few of the large ones fill a step.
        let padding = "x".repeat(if count == 7 { 900_000 } else { 0 });
        let text = format!("\"{padding}{}\"", if is_marked { "marked" } else { "" });
        let options = EnqueueOptions {
            key: Some(name(key)),
            delay_ms: (status == JobStatus::Delayed).then_some(9),
            priority: (status == JobStatus::Dead).into(),
            ..Default::default()
        };
        let mut batch = queue::Enqueue::new(Queue::new(name("q"), QueueOptions::default()).unwrap());
        batch.add(vec![Payload::encoded(text, usize::MAX).unwrap(); count], options).unwrap();
        known.extend(bench.run(batch).into_iter().map(|id| Known { id, status, key, is_marked }));
        if status == JobStatus::Dead {
            let claims = bench.claim("q", count as i64);
            bench.settle("q", claims, &[Outcome::Fail(None)]);
        }
    }
    known
}

fn found(bench: &mut Bench, mut filter: Filter, order: Order) -> Vec<i64> {
    let mut ids = Vec::new();
    loop {
        let page = bench.run(queue::Search::new(name("q"), filter.clone(), Some(order), Some(400)).unwrap());
        ids.extend(page.jobs.iter().map(|record| record.job.id));
        filter.cursor = page.cursor;
        if filter.cursor.is_none() {
            return ids;
        }
    }
}

fn acted_on(bench: &mut Bench, mut filter: Filter, action: Action) -> usize {
    let mut count = 0;
    loop {
        let step = bench.run(queue::Where::new(name("q"), filter.clone(), action).unwrap());
        count += step.count as usize;
        filter.cursor = step.cursor;
        if filter.cursor.is_none() {
            return count;
        }
    }
}

#[test]
fn the_steps_of_a_search_add_up_to_its_matches() {
    let mut matched = 0;
    for seed in 0..16 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bench = Bench::new();
        let known = scatter(&mut bench, &mut random);
        let status = [None, Some(JobStatus::Ready), Some(JobStatus::Delayed), Some(JobStatus::Dead)][seed as usize % 4];
        let key = random.bool().then_some("a");
        let only_marked = random.bool();
        let filter = Filter {
            statuses: status.map(|status| vec![status]),
            key: key.map(name),
            payload: only_marked.then(|| "marked".into()),
            all: true,
            ..Default::default()
        };
        let (wanted, others): (Vec<_>, Vec<_>) = known.iter().partition(|job| {
            status.is_none_or(|status| job.status == status)
                && key.is_none_or(|key| job.key == key)
                && (job.is_marked || !only_marked)
        });
        let [wanted, others] = [wanted, others].map(|jobs| Vec::from_iter(jobs.iter().map(|job| job.id)));
        matched += wanted.len();

        assert_eq!(found(&mut bench, filter.clone(), Order::Oldest), wanted, "seed {seed}");
        assert!(found(&mut bench, filter.clone(), Order::Newest).iter().eq(wanted.iter().rev()), "seed {seed}");
        assert_eq!(acted_on(&mut bench, filter.clone(), Action::Count), wanted.len(), "seed {seed}");
        assert_eq!(acted_on(&mut bench, filter, Action::Purge), wanted.len(), "seed {seed}");
        assert_eq!(found(&mut bench, Filter::default(), Order::Oldest), others, "seed {seed}");
    }
    assert!(matched > 3_000, "only {matched} jobs matched");
}
