//! What a worker and its handler share about one job.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use quaystore_core::worker::Settled;
use tokio_util::sync::CancellationToken;

#[derive(Debug, Default)]
pub(crate) struct Handling {
    /// Tells the handler to give up.
    pub(super) signal: CancellationToken,
    tried_to_settle: AtomicBool,
    got_an_answer: AtomicBool,
}

impl Handling {
    pub(super) fn note_attempt_to_settle(&self) {
        self.tried_to_settle.store(true, SeqCst);
    }

    pub(super) fn note_answer(&self) {
        self.got_an_answer.store(true, SeqCst);
    }

    pub(crate) fn settled(&self) -> Settled {
        if self.got_an_answer.load(SeqCst) {
            Settled::Yes
        } else if self.tried_to_settle.load(SeqCst) {
            Settled::Maybe
        } else {
            Settled::No
        }
    }

    /// A claim that the handler itself ended is not lost.
    pub(crate) fn lose(&self) {
        if self.settled() == Settled::No {
            self.signal.cancel();
        }
    }

    pub(crate) fn abandon(&self) {
        self.signal.cancel();
    }
}
