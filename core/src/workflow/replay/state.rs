//! What a pass remembers.

use serde::{Deserialize, Serialize};

use crate::{
    Event, Name,
    queue::Claim,
    worker::Verb,
    workflow::{
        call::Call,
        write::{Change, Entry, Write},
    },
};

/// What a pass is made from: the claim on the run's job, and some of that job's fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "they are the job's")]
pub struct Pass {
    pub queue: Name,
    pub claim: Claim,
    pub attempts: i64,
    pub priority: i64,
    pub backoff_base_ms: i64,
    pub backoff_max_ms: i64,
    /// Whether the shell can always tell a call that is made inside a step's body.
    pub sees_nested_calls: bool,
}

/// What the shell is to do. A `call` is the number that [`Replay::call`] gave.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Action {
    /// Call the function. Its input and version are JSON text.
    Begin { id: String, input: String, version: Option<String> },
    /// Run the body of a step, and tell [`Replay::body_ended`].
    RunBody { call: usize, attempt: i64, idempotency_key: String },
    /// Signal a body, and do not wait for it.
    TimeOut { call: usize, message: String },
    /// Have the call return this JSON text.
    Give { call: usize, value: String },
    /// Have it throw a step's error.
    Throw { call: usize, message: String },
    /// Send this, and tell [`Replay::answered`] with the same `call`.
    Send { call: Option<usize>, write: Box<Write>, is_shareable: bool },
    /// Signal every running body, because the pass cannot go on.
    Abort,
    /// Report this.
    Report { event: Event },
    /// The pass is over. It has settled its job in this way, unless it lost its claim or a write failed.
    End { verb: Option<Verb> },
}

/// One call of this pass.
#[derive(Debug)]
pub(super) struct Slot {
    pub(super) name: Name,
    pub(super) call: Call,
    pub(super) place: i64,
    /// How many attempts of its body have ended.
    pub(super) attempts: i64,
    pub(super) is_in_journal: bool,
    /// Whether the function has dropped it.
    pub(super) is_forgotten: bool,
    /// When its running body began.
    pub(super) running_since: Option<f64>,
    /// The record that is on its way, and its backoff.
    pub(super) recording: Option<(Entry, Option<i64>)>,
}

/// The write of the pass's own that is under way. Records go beside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Asked {
    Load,
    Check,
    Look,
    /// A look that may suspend the run, or a write that ends its claim. No body starts meanwhile.
    Settle(Verb),
}

/// One pass. `replay/mod.rs` says how to drive it.
#[derive(Debug)]
pub struct Replay {
    pub(super) pass: Pass,
    pub(super) random: fastrand::Rng,
    pub(super) id: String,
    pub(super) nonce: String,
    pub(super) parent: Option<i64>,
    pub(super) actions: Vec<Action>,

    /// The journal as it was loaded, by name. A call takes its entry's text.
    pub(super) journal: Vec<Entry>,
    /// The journal's size, with what this pass has added or is about to.
    pub(super) journal_calls: usize,
    pub(super) journal_bytes: i64,
    pub(super) next_place: i64,

    pub(super) slots: Vec<Slot>,
    /// The slots, by name.
    pub(super) by_name: Vec<usize>,
    /// The steps whose next attempt may start.
    pub(super) due: Vec<usize>,
    /// The calls that wait for a time, a signal or children.
    pub(super) waiting: Vec<usize>,
    pub(super) timeouts: Vec<(usize, f64)>,
    pub(super) bodies_running: usize,
    pub(super) records_under_way: usize,
    /// The calls that have failed since the function last made one. If it throws, a retry makes them afresh.
    pub(super) unhandled: Vec<Name>,

    /// It rises whenever the function does something or is given something.
    pub(super) activity: u32,
    /// The `activity` at which the function was found to have nothing to do.
    pub(super) idle_at: Option<u32>,
    pub(super) asked: Option<Asked>,
    /// When the latest write that found the claim valid was sent.
    pub(super) confirmed_at: f64,
    pub(super) look_at: f64,
    /// Since when running bodies have kept the run from suspending. It is infinite once that has been reported.
    pub(super) held_up_since: Option<f64>,
    /// How the run is to end, once no body is running.
    pub(super) ending: Option<Change>,
    pub(super) is_mistaken: bool,
    pub(super) is_winding_down: bool,
    pub(super) is_signalled: bool,
    pub(super) is_aborted: bool,
    pub(super) is_over: bool,
}

impl Replay {
    /// Its first action is to load the run.
    pub fn new(pass: Pass, seed: u64, now: f64) -> Self {
        let mut replay = Self {
            pass,
            random: fastrand::Rng::with_seed(seed),
            id: String::new(),
            nonce: String::new(),
            parent: None,
            actions: Vec::new(),
            journal: Vec::new(),
            journal_calls: 0,
            journal_bytes: 0,
            next_place: 0,
            slots: Vec::new(),
            by_name: Vec::new(),
            due: Vec::new(),
            waiting: Vec::new(),
            timeouts: Vec::new(),
            bodies_running: 0,
            records_under_way: 0,
            unhandled: Vec::new(),
            activity: 0,
            idle_at: None,
            asked: None,
            confirmed_at: now,
            look_at: now,
            held_up_since: None,
            ending: None,
            is_mistaken: false,
            is_winding_down: false,
            is_signalled: false,
            is_aborted: false,
            is_over: false,
        };
        replay.ask(Asked::Load, Change::Load);
        replay
    }

    pub(super) fn write(&self, change: Change) -> Write {
        let has_crashed = self.pass.attempts > 1;
        Write { claim: self.pass.claim, id: self.id.clone(), parent: self.parent, has_crashed, change }
    }

    pub(super) fn send(&mut self, call: Option<usize>, change: Change) {
        let write = Box::new(self.write(change));
        self.actions.push(Action::Send { call, is_shareable: write.is_shareable(), write });
    }

    pub(super) fn ask(&mut self, asked: Asked, change: Change) {
        debug_assert!(self.asked.is_none(), "a write is under way already");
        self.asked = Some(asked);
        self.send(None, change);
    }

    /// Fails the run for a mistake in its code. The function cannot catch that, and gets nothing more.
    pub(super) fn refuse(&mut self, message: String) {
        self.is_mistaken = true;
        if !self.is_failing() {
            self.ending = Some(Change::Fail(message, None, Vec::new()));
        }
    }

    pub(super) fn is_failing(&self) -> bool {
        matches!(self.ending, Some(Change::Fail(..)))
    }
}
