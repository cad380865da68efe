//! What a pass does next.

use super::state::{Action, Asked, Replay};
use crate::{
    ErrorText, Event, EventKind,
    limits::{Budget, STEP_ROWS},
    worker::{Ending, Verb},
    workflow::{
        call::{Arguments, MAX_JOURNAL_BYTES},
        write::{Change, Look},
    },
};

/// How long bodies may keep a run from suspending before that is reported, where the cause may be a nested call.
const HELD_UP_MS: f64 = 30_000.0;

impl Replay {
    /// The worker is stopping, so no more bodies start, and the run is given back once the others have ended.
    /// With `is_signalled` they have been told to give up.
    pub fn wind_down(&mut self, is_signalled: bool) {
        self.is_winding_down = true;
        self.is_signalled |= is_signalled;
    }

    /// Gives a mark if what comes next depends on whether the function has anything left to do. The shell then lets it
    /// go as far as it can without waiting, and passes the mark to [`Replay::was_idle`].
    pub fn idle_mark(&self) -> Option<u32> {
        let could_settle = !self.waiting.is_empty() || self.is_winding_down;
        let is_in_doubt = self.is_free() && self.asked.is_none() && self.idle_at != Some(self.activity);
        (could_settle && is_in_doubt && !self.is_over).then_some(self.activity)
    }

    /// The function has had its chance. If it has done nothing since `mark`, it is idle.
    pub fn was_idle(&mut self, mark: u32) {
        self.idle_at = Some(mark);
    }

    /// When to call [`Replay::next`] again if nothing happens first.
    pub fn again_at(&self) -> Option<f64> {
        let looks = !self.is_free() && !self.waiting.is_empty() && self.asked.is_none() && self.goes_on();
        self.timeouts.iter().map(|(_, at)| *at).chain(looks.then_some(self.look_at)).min_by(f64::total_cmp)
    }

    /// What to do now.
    pub fn next(&mut self, now: f64) -> Vec<Action> {
        self.time_out(now);
        if self.is_aborted && self.bodies_running == 0 && !self.is_over {
            self.is_over = true;
            self.actions.push(Action::End { verb: None });
        }
        if self.goes_on() && !self.is_winding_down && matches!(self.asked, None | Some(Asked::Look)) {
            self.start_bodies(now);
        }
        if !self.is_over && !self.is_aborted && self.asked.is_none() {
            if self.is_free() { self.settle() } else { self.watch(now) }
        }
        std::mem::take(&mut self.actions)
    }

    fn goes_on(&self) -> bool {
        !self.is_over && !self.is_aborted && !self.is_failing()
    }

    /// Whether no body is running or being recorded.
    fn is_free(&self) -> bool {
        self.bodies_running == 0 && self.records_under_way == 0
    }

    fn time_out(&mut self, now: f64) {
        while let Some(&(call, _)) = self.timeouts.iter().find(|(_, at)| *at <= now) {
            let slot = &self.slots[call];
            let timeout_ms = if let Arguments::Body(_, Some(ms)) = slot.call.1 { ms } else { 0 };
            let message = format!("the step timed out: it did not finish within {timeout_ms} ms");
            let attempt = slot.attempts + 1;
            self.timeouts.retain(|(other, _)| *other != call);
            self.body_ended(call, attempt, Ending::Threw(ErrorText::new(&message)), now);
            self.actions.push(Action::TimeOut { call, message });
        }
    }

    fn start_bodies(&mut self, now: f64) {
        // After so long a silence the process may have stalled, and another may have taken the run over.
        let is_in_doubt = now - self.confirmed_at > self.pass.claim.lease_ms as f64 / 3.0;
        if is_in_doubt {
            if !self.due.is_empty() && self.asked.is_none() {
                self.ask(Asked::Check, Change::Check);
            }
            return;
        }
        for call in std::mem::take(&mut self.due) {
            let slot = &mut self.slots[call];
            slot.running_since = Some(now);
            self.bodies_running += 1;
            if let Arguments::Body(_, Some(timeout_ms)) = slot.call.1 {
                self.timeouts.push((call, now + timeout_ms as f64));
            }
            let idempotency_key = format!("{}/{}", self.nonce, slot.name);
            self.actions.push(Action::RunBody { call, attempt: slot.attempts + 1, idempotency_key });
        }
    }

    /// While bodies run, the calls that wait beside them are looked at now and then.
    fn watch(&mut self, now: f64) {
        if self.waiting.is_empty() || self.is_failing() {
            self.held_up_since = self.held_up_since.filter(|since| since.is_infinite());
            return;
        }
        if !self.pass.sees_nested_calls && now - *self.held_up_since.get_or_insert(now) >= HELD_UP_MS {
            self.held_up_since = Some(f64::INFINITY);
            let detail =
                "a call waits while a step's body runs, so the run keeps its slot; is the call inside that body?";
            let event = Event::new(EventKind::CannotSuspend, &self.pass.queue).id(self.pass.claim.id).run(&self.id);
            self.actions.push(Action::Report { event: event.detail(detail) });
        }
        if now >= self.look_at || self.waiting.iter().any(|call| !self.slots[*call].is_in_journal) {
            self.look(false);
        }
    }

    /// With no body running, the run may end, suspend or be given back.
    fn settle(&mut self) {
        let is_idle = self.idle_at == Some(self.activity);
        let is_unstarted_child =
            |call: &usize| self.slots[*call].call.0.has_children() && !self.slots[*call].is_in_journal;
        match &self.ending {
            Some(Change::Fail(error, stack, _)) => {
                // A mistake is in the code, so no call's outcome is to blame.
                let calls = if self.is_mistaken { Vec::new() } else { self.unhandled.clone() };
                self.ask(Asked::Settle(Verb::Fail), Change::Fail(error.clone(), stack.clone(), calls));
            }
            _ if !self.due.is_empty() => self.ask(Asked::Settle(Verb::Release), Change::Release),
            Some(_) if self.waiting.iter().any(is_unstarted_child) => self.look(false),
            Some(done) => self.ask(Asked::Settle(Verb::Ack), done.clone()),
            None if is_idle && !self.waiting.is_empty() => self.look(true),
            None if is_idle && self.is_winding_down => self.ask(Asked::Settle(Verb::Release), Change::Release),
            None => {}
        }
    }

    /// One look puts a step's worth of new calls into the journal. The run cannot suspend until it has them all.
    fn look(&mut self, mut may_suspend: bool) {
        let mut budget = Budget::STEP;
        let mut calls = Vec::new();
        for call in &self.waiting {
            let slot = &mut self.slots[*call];
            if slot.is_in_journal {
                calls.push((slot.name.clone(), None, slot.call.clone()));
            } else if budget.is_spent() {
                may_suspend = false;
            } else {
                calls.push((slot.name.clone(), Some(slot.place), slot.call.clone()));
                slot.is_in_journal = true;
                budget.rows -= STEP_ROWS / 100;
                if let Arguments::Runs(_, inputs) = &mut slot.call.1 {
                    for input in std::mem::take(inputs) {
                        budget.take(input.as_str().len() as i64);
                    }
                }
            }
        }
        self.look_at = f64::INFINITY;
        let room = MAX_JOURNAL_BYTES - self.journal_bytes;
        let look = Look { calls, may_suspend, room, nonce: self.nonce.clone(), priority: self.pass.priority };
        self.ask(if may_suspend { Asked::Settle(Verb::Release) } else { Asked::Look }, Change::Look(look));
    }
}
