//! Carries new rows of the notification table to the store's listeners.
//!
//! Whichever thread learns of a commit reads them, once for all listeners.

use std::sync::{Arc, Mutex, Weak};

use quaystore_core::{Operation, notify::ReadNotifications, run_ready};
use rusqlite::Connection;

use crate::{
    Result,
    backend::executors::sqlite::context,
    runtime::{StoreState, listeners::Inbox, locked, telemetry},
};

pub(super) struct Feed {
    state: Arc<StoreState>,
    /// The last row delivered. Holding the lock while reading keeps deliveries in order.
    last: Mutex<Option<i64>>,
}

impl Feed {
    pub(super) fn new(state: Arc<StoreState>) -> Self {
        Self { state, last: Mutex::default() }
    }

    /// Adds a listener, once everything committed so far has gone to the others.
    pub(super) fn join(&self, connection: &Connection, inbox: &Weak<Inbox>) -> Result<()> {
        let mut last = locked(&self.last);
        if self.state.listeners.is_empty() {
            *last = None;
        }
        self.catch_up(connection, &mut last)?;
        self.state.listeners.add(inbox);
        Ok(())
    }

    /// A failure loses nothing: the next delivery starts from the same row.
    pub(super) fn deliver(&self, connection: &Connection) {
        let mut last = locked(&self.last);
        if !self.state.listeners.is_empty()
            && let Err(error) = self.catch_up(connection, &mut last)
        {
            telemetry::survived("listen", &error);
        }
    }

    fn catch_up(&self, connection: &Connection, last: &mut Option<i64>) -> Result<()> {
        loop {
            let page =
                run_ready(ReadNotifications { after: *last }.run(&mut context(connection, &self.state.options)))?;
            if page.missed {
                self.state.listeners.tell_all_missed();
            }
            page.notifications.into_iter().for_each(|notification| self.state.listeners.deliver(notification));
            *last = Some(page.last);
            if !page.more {
                return Ok(());
            }
        }
    }
}
