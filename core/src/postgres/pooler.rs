//! Finding out whether a transaction pooler lies between us and the server, without changing any session.
//!
//! A pooler opens its server sessions for nobody in particular, so a session that was started under our own name is
//! ours. Otherwise two connections take turns to ask which process serves them. Only a transaction pooler moves one
//! between processes, or gives both the same.

use crate::{Event, EventKind, Name};

/// Gives the process's id, a space, and the name that the session was started under.
pub const WHO_SERVES: &str = "SELECT pg_backend_pid() || ' ' || CASE source WHEN 'client' THEN setting ELSE '' END \
                              FROM pg_settings WHERE name = 'application_name'";

/// A pooler that hands out the session it got back last shows itself in two turns, and one that goes round in three.
/// The rest are for one that is busy with other clients.
const TURNS: usize = 16;

/// How long each answer may take. A pooler may have to wake its server first.
pub const PROBE_WITHIN_MS: i64 = 30_000;

/// What a [`PoolerProbe`] wants next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeStep {
    /// Run [`WHO_SERVES`] on connection 0 or 1, and bring the [answer](PoolerProbe::answer).
    Ask(usize),
    /// Each connection has a session to itself.
    OwnSessions,
    /// Sessions are shared with other clients.
    SharedSessions,
}

/// Starts with a question to connection 0.
pub struct PoolerProbe {
    application_name: String,
    processes: [Option<String>; 2],
    turns: usize,
}

impl PoolerProbe {
    /// `application_name` is what the connections call themselves.
    pub fn new(application_name: &str) -> Self {
        Self { application_name: application_name.to_owned(), processes: [None, None], turns: 0 }
    }

    /// Takes the answer of the connection whose turn it was.
    pub fn answer(&mut self, answer: &str) -> ProbeStep {
        let (process, started_as) = answer.split_once(' ').unwrap_or((answer, ""));
        if !started_as.is_empty() && started_as == self.application_name {
            return ProbeStep::OwnSessions;
        }
        let asked = whose_turn(self.turns);
        let has_moved = self.processes[asked].get_or_insert_with(|| process.to_owned()) != process;
        if has_moved || self.processes[0] == self.processes[1] {
            return ProbeStep::SharedSessions;
        }
        self.turns += 1;
        if self.turns == TURNS { ProbeStep::OwnSessions } else { ProbeStep::Ask(whose_turn(self.turns)) }
    }
}

/// 0, 1, 1, 0, 0, 1 and so on. In strict turns, two sessions that go round would each seem to stay with one client.
fn whose_turn(turn: usize) -> usize {
    turn.div_ceil(2) % 2
}

/// The warning of a store that has found a pooler which nobody mentioned.
pub fn found_pooler() -> Event {
    Event::new(EventKind::Polling, &Name::stored("open")).detail(
        "waiters poll, because LISTEN does not work through a transaction pooler; give a direct URL as listen_url, or \
         add pgbouncer=true to the URL",
    )
}
