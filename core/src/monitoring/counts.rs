//! What a worker has done since it last checked in.

use serde::{Deserialize, Serialize};

use crate::{Event, EventKind, number::saturate};

/// Some spans of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spans {
    pub(crate) count: i64,
    pub(crate) total_ms: i64,
    pub(crate) longest_ms: i64,
}

impl Spans {
    pub(crate) fn add(&mut self, more: Self) {
        self.count += more.count;
        self.total_ms = saturate(self.total_ms + more.total_ms);
        self.longest_ms = self.longest_ms.max(more.longest_ms);
    }

    pub(crate) fn add_one(&mut self, ms: i64) {
        self.add(Self { count: 1, total_ms: ms.max(0), longest_ms: ms });
    }
}

/// In JSON it is an array, in the order of the columns of `totals`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[i64; 9]", into = "[i64; 9]")]
pub(crate) struct Counts {
    pub(crate) done: i64,
    /// Attempts that failed, whether or not they were their jobs' last.
    pub(crate) failed: i64,
    pub(crate) dead: i64,
    pub(crate) waits: Spans,
    pub(crate) runs: Spans,
}

impl Counts {
    /// What the events of a batch tell.
    pub(crate) fn of(events: &[Event]) -> Self {
        let mut counts = Self::default();
        for event in events {
            let count = event.count.map_or(1, |count| count as i64);
            match event.kind {
                EventKind::Acked => counts.done += count,
                EventKind::Retried | EventKind::Reclaimed => counts.failed += count,
                EventKind::Superseded if event.detail.as_deref() == Some("failed") => counts.failed += count,
                EventKind::Died => {
                    counts.dead += count;
                    // Jobs that expired had no attempt to fail, and their event has no id.
                    counts.failed += i64::from(event.id.is_some());
                }
                _ => {}
            }
        }
        counts
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.done += more.done;
        self.failed += more.failed;
        self.dead += more.dead;
        self.waits.add(more.waits);
        self.runs.add(more.runs);
    }
}

impl From<[i64; 9]> for Counts {
    fn from([done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms]: [i64; 9]) -> Self {
        let waits = Spans { count: waits, total_ms: wait_ms, longest_ms: longest_wait_ms };
        let runs = Spans { count: runs, total_ms: run_ms, longest_ms: longest_run_ms };
        Self { done, failed, dead, waits, runs }
    }
}

impl From<Counts> for [i64; 9] {
    fn from(Counts { done, failed, dead, waits, runs }: Counts) -> Self {
        [done, failed, dead, waits.count, waits.total_ms, waits.longest_ms, runs.count, runs.total_ms, runs.longest_ms]
    }
}
