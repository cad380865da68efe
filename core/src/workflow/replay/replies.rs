//! What the database answers.

use super::state::{Action, Asked, Replay};
use crate::{
    sort,
    workflow::write::{Entry, EntryState, Loaded, Reply},
};

/// How often a pass that cannot suspend, because a body is running, looks at the calls that wait.
const LOOK_EVERY_MS: f64 = 1_000.0;

impl Replay {
    /// A write that was sent at `sent_at` has been answered, and not with [`Reply::Alone`].
    pub fn answered(&mut self, call: Option<usize>, reply: Reply, sent_at: f64) {
        debug_assert!(!matches!(reply, Reply::Alone), "the shell sends that again");
        let asked = if call.is_none() { self.asked.take() } else { None };
        if asked != Some(Asked::Load) {
            self.confirmed_at = self.confirmed_at.max(sent_at);
        }
        match (reply, call) {
            (Reply::Lost | Reply::Alone, _) => self.abort(),
            (reply, Some(call)) => self.recorded(call, reply),
            (Reply::Loaded(loaded), _) => self.begin(*loaded),
            (Reply::Refused(reason), _) => self.refuse(reason),
            (Reply::Entries(entries, due_in_ms), _) => self.looked(entries, due_in_ms, sent_at),
            (Reply::Landed, _) => {
                if let Some(Asked::Settle(verb)) = asked {
                    self.is_over = true;
                    self.actions.push(Action::End { verb: Some(verb) });
                }
            }
        }
    }

    /// The claim is lost, or a write has failed for good. The pass ends once its bodies have.
    pub fn abort(&mut self) {
        if !std::mem::replace(&mut self.is_aborted, true) {
            self.actions.push(Action::Abort);
        }
    }

    fn begin(&mut self, Loaded { id, nonce, parent, version, input, mut journal }: Loaded) {
        sort::by_key(&mut journal, |entry| entry.name.clone());
        for entry in &journal {
            self.journal_bytes += entry.name.len() as i64;
            if entry.state != EntryState::Waiting {
                self.journal_bytes += entry.text.len() as i64;
            }
            self.next_place = self.next_place.max(entry.place + 1);
        }
        self.journal_calls = journal.len();
        self.journal = journal;
        self.id.clone_from(&id);
        self.nonce = nonce;
        self.parent = parent;
        self.actions.push(Action::Begin { id, input, version });
    }

    fn recorded(&mut self, call: usize, reply: Reply) {
        let Some((sent, delay_ms)) = self.slots.get_mut(call).and_then(|slot| slot.recording.take()) else { return };
        self.records_under_way -= 1;
        // The database has forgotten the run's crashes.
        self.pass.attempts = 1;
        match reply {
            Reply::Entries(mut stored, _) => self.go_by(call, stored.pop().unwrap_or(sent), None),
            _ => self.go_by(call, sent, delay_ms),
        }
    }

    fn looked(&mut self, entries: Vec<Entry>, due_in_ms: Option<i64>, sent_at: f64) {
        // A call that has begun to wait since then has set it back.
        self.look_at = self.look_at.min(sent_at + due_in_ms.map_or(LOOK_EVERY_MS, |ms| LOOK_EVERY_MS.min(ms as f64)));
        for entry in entries {
            let Some(at) = self.waiting.iter().position(|call| self.slots[*call].name == entry.name) else { continue };
            let call = self.waiting.remove(at);
            if entry.state != EntryState::Waiting {
                self.journal_bytes += entry.text.len() as i64;
            }
            self.go_by(call, entry, Some(0));
        }
    }
}
