//! What the function and the bodies of its steps do.

use super::state::{Action, Replay, Slot};
use crate::{
    Error, ErrorText, Name, Payload, Result,
    error::quoted,
    queue::backoff,
    worker::Ending,
    workflow::{
        call::{Arguments, Call, MAX_CALLS, MAX_JOURNAL_BYTES, MAX_NAME_BYTES, journal_is_full},
        write::{Change, Entry, EntryState, Record, Write},
    },
};

impl Replay {
    /// The function makes a durable call. Gives its number, unless it is a mistake, which never returns.
    pub fn call(&mut self, name: &str, call: Result<Call>) -> Option<usize> {
        self.activity += 1;
        if !self.is_failing() {
            self.unhandled.clear();
        }
        match self.add_call(name, call) {
            Ok(call) => Some(call),
            Err(message) => {
                self.refuse(message);
                None
            }
        }
    }

    /// The call `name` cannot be made or finished as it is written, for this reason. It never returns.
    pub fn mistake(&mut self, name: &str, reason: &str) {
        self.refuse(mistake(name, reason));
    }

    /// The call `name` was made inside the body of the step `outer`. That body will wait for it for ever, so it is given up.
    pub fn nested_call(&mut self, name: &str, outer: usize) {
        self.mistake(
            name,
            "it is inside the body of a step, which a replay passes over; make it before or after that step",
        );
        self.forget(outer);
        // It may have a transaction open, which must end.
        self.actions
            .push(Action::TimeOut { call: outer, message: "a durable call was made inside this body".to_owned() });
    }

    fn add_call(&mut self, name: &str, call: Result<Call>) -> Result<usize, String> {
        let call = call.map_err(|error| mistake(name, &error.to_string()))?;
        let name = Name::label("name of a call", name).map_err(|error| error.to_string())?;
        if name.len() > MAX_NAME_BYTES {
            return Err(mistake(&name, "its name is over 200 bytes of UTF-8; shorten it"));
        }
        let Err(place_by_name) = self.by_name.binary_search_by(|other| self.slots[*other].name.cmp(&name)) else {
            return Err(mistake(&name, "that name is used twice in this run; in a loop, put the index or an id in it"));
        };
        let recorded =
            self.journal.binary_search_by(|entry| entry.name.cmp(&name)).ok().map(|at| &mut self.journal[at]);
        let recorded = recorded.map(|entry| Entry { text: std::mem::take(&mut entry.text), ..entry.clone() });
        match &recorded {
            Some(entry) if entry.kind != call.0 => {
                let (was, is) = (entry.kind.as_str(), call.0.as_str());
                let reason =
                    format!("this run recorded it as a {was}, and now it is a {is}; give the new call a new name");
                return Err(mistake(&name, &reason));
            }
            Some(_) => {}
            None if self.journal_calls == MAX_CALLS => return Err(journal_is_full(&name)),
            None => {
                self.journal_calls += 1;
                self.journal_bytes += name.len() as i64;
                self.next_place += 1;
            }
        }

        let number = self.slots.len();
        let has_body = matches!(call.1, Arguments::Body(..));
        self.by_name.insert(place_by_name, number);
        self.slots.push(Slot {
            name,
            call,
            place: recorded.as_ref().map_or(self.next_place - 1, |entry| entry.place),
            attempts: 0,
            is_in_journal: false,
            is_forgotten: false,
            running_since: None,
            recording: None,
        });
        match recorded {
            Some(entry) => self.go_by(number, entry, None),
            None if has_body => self.due.push(number),
            None => self.waiting.push(number),
        }
        Ok(number)
    }

    /// Has a call do what its entry in the journal says. `delay_ms` is a step's backoff, if that is known.
    pub(super) fn go_by(&mut self, call: usize, entry: Entry, delay_ms: Option<i64>) {
        let slot = &mut self.slots[call];
        slot.attempts = entry.attempts;
        slot.is_in_journal = true;
        if let Arguments::Runs(_, inputs) = &mut slot.call.1 {
            *inputs = Vec::new();
        }
        let is_forgotten = slot.is_forgotten;
        if entry.state == EntryState::Failed {
            self.unhandled.push(entry.name);
        }
        if is_forgotten {
            return;
        }
        match entry.state {
            EntryState::Waiting if delay_ms.is_some_and(|ms| ms <= 0) => self.due.push(call),
            EntryState::Waiting => {
                self.waiting.push(call);
                self.look_at = f64::NEG_INFINITY;
            }
            _ if self.is_failing() || self.is_aborted => {}
            EntryState::Done => self.actions.push(Action::Give { call, value: entry.text }),
            EntryState::Failed => self.actions.push(Action::Throw { call, message: entry.text }),
        }
        self.activity += 1;
    }

    /// Gives how long the body ran, unless that attempt has ended already.
    pub(super) fn stop_body(&mut self, call: usize, attempt: i64, now: f64) -> Option<i64> {
        let slot = self.slots.get_mut(call).filter(|slot| slot.attempts + 1 == attempt)?;
        let since = slot.running_since.take()?;
        self.bodies_running -= 1;
        self.timeouts.retain(|(other, _)| *other != call);
        Some((now - since) as i64)
    }

    /// A step, or else the function, has returned what cannot be stored, for this reason. The run fails.
    pub fn cannot_store(&mut self, call: Option<usize>, reason: &str) {
        self.refuse(self.unstorable(call, reason));
    }

    fn unstorable(&self, call: Option<usize>, reason: &str) -> String {
        let step = call.and_then(|call| self.slots.get(call));
        let what = step.map_or_else(|| "the workflow".to_owned(), |slot| format!("the step {}", quoted(&slot.name)));
        format!("{what} must return plain JSON that can be stored, but {reason}")
    }

    /// What to record of a value, if it can be kept. If not, the run fails.
    fn entry_of_value(&mut self, call: usize, value: Result<Option<Payload>>) -> Result<Entry> {
        let name = self.slots[call].name.clone();
        let refusal = match value.map(|value| value.map_or_else(|| "null".to_owned(), Payload::into_text)) {
            Ok(text) if self.journal_bytes + text.len() as i64 <= MAX_JOURNAL_BYTES => {
                return Ok(self.entry(call, EntryState::Done, text));
            }
            Ok(_) => journal_is_full(&name),
            Err(error) => self.unstorable(Some(call), &error.to_string()),
        };
        self.refuse(refusal.clone());
        Err(Error::invalid(refusal))
    }

    fn entry(&mut self, call: usize, state: EntryState, text: String) -> Entry {
        if state != EntryState::Waiting {
            self.journal_bytes += text.len() as i64;
        }
        let Slot { name, call, place, attempts, .. } = &self.slots[call];
        Entry { name: name.clone(), place: *place, kind: call.0, state, attempts: attempts + 1, text }
    }

    /// An attempt of a step has ended. With [`Ending::NotRun`] nothing is recorded.
    pub fn body_ended(&mut self, call: usize, attempt: i64, ending: Ending, now: f64) {
        let Some(took_ms) = self.stop_body(call, attempt, now).filter(|_| !self.is_aborted) else { return };
        if self.is_mistaken && !matches!(ending, Ending::Returned(_)) {
            // Its error may be that very mistake, which is no outcome to record.
            return;
        }
        let may_retry = matches!(self.slots[call].call.1, Arguments::Body(max_attempts, _) if attempt < max_attempts);
        let (entry, stack) = match ending {
            Ending::Returned(value) => match self.entry_of_value(call, value) {
                Ok(entry) => (entry, None),
                Err(_) => return,
            },
            // A body that is signalled may fail for that reason alone, so the next pass makes the attempt again.
            Ending::Threw(_) | Ending::Permanent(_) if self.is_signalled => return self.due.push(call),
            Ending::NotRun => return self.due.push(call),
            Ending::Threw(error) if may_retry => self.failure(call, EntryState::Waiting, &error),
            Ending::Threw(error) | Ending::Permanent(error) => self.failure(call, EntryState::Failed, &error),
        };
        if self.journal_bytes > MAX_JOURNAL_BYTES {
            return self.refuse(journal_is_full(&entry.name));
        }
        let longest_ms = backoff::longest_delay_ms(attempt, self.pass.backoff_base_ms, self.pass.backoff_max_ms);
        let delay_ms = (entry.state == EntryState::Waiting).then(|| backoff::jittered_ms(longest_ms, &mut self.random));
        self.slots[call].recording = Some((entry.clone(), delay_ms));
        self.records_under_way += 1;
        self.send(Some(call), Change::Record(Record { entry, stack, took_ms, delay_ms }));
    }

    fn failure(&mut self, call: usize, state: EntryState, error: &ErrorText) -> (Entry, Option<String>) {
        (self.entry(call, state, error.as_str().to_owned()), error.stack().map(str::to_owned))
    }

    /// The body of a `transaction` has returned. Gives the write to make in that transaction. Once it has committed,
    /// tell [`Replay::committed`], and otherwise [`Replay::body_ended`].
    pub fn record_within(&mut self, call: usize, value: Result<Option<Payload>>, now: f64) -> Result<Write> {
        let since = self.slots.get(call).and_then(|slot| slot.running_since);
        let since = since.ok_or_else(|| Error::invalid("the step is not running"))?;
        let entry = self.entry_of_value(call, value)?;
        self.slots[call].recording = Some((entry.clone(), None));
        Ok(self.write(Change::Record(Record { entry, stack: None, took_ms: (now - since) as i64, delay_ms: None })))
    }

    /// A `transaction` has committed with its record. It had begun by `began_at`.
    pub fn committed(&mut self, call: usize, attempt: i64, began_at: f64) {
        if self.stop_body(call, attempt, began_at).is_some()
            && let Some((entry, _)) = self.slots[call].recording.take()
        {
            self.confirmed_at = self.confirmed_at.max(began_at);
            self.pass.attempts = 1;
            self.go_by(call, entry, None);
        }
    }

    /// The function has dropped a call, and its body if that was running.
    pub fn forget(&mut self, call: usize) {
        let Some(slot) = self.slots.get_mut(call) else { return };
        slot.is_forgotten = true;
        let attempt = slot.attempts + 1;
        self.stop_body(call, attempt, 0.0);
        self.due.retain(|other| *other != call);
        self.waiting.retain(|other| *other != call);
        self.activity += 1;
    }

    /// The function has returned.
    pub fn returned(&mut self, result: Result<Option<Payload>>) {
        match result {
            _ if self.ending.is_some() => {}
            Ok(result) => {
                self.ending = Some(Change::Done(result.map_or_else(|| "null".to_owned(), Payload::into_text)))
            }
            Err(error) => self.cannot_store(None, &error.to_string()),
        }
    }

    /// An error has left the function. `step` names the call, if it is or was caused by a step's error.
    pub fn threw(&mut self, error: &ErrorText, step: Option<&str>) {
        if !self.is_failing() {
            self.unhandled.extend(step.and_then(|step| Name::label("step", step).ok()));
            self.ending = Some(Change::Fail(error.as_str().to_owned(), error.stack().map(str::to_owned), Vec::new()));
        }
    }
}

fn mistake(name: &str, reason: &str) -> String {
    format!("the call {} cannot be made: {reason}", quoted(name))
}
