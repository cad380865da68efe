//! Names of queues, streams, channels, locks, schedules, consumers and keys.

use std::{fmt, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, Result, error::quoted};

const MAX_BYTES: usize = 255;
const RESERVED: &str = "__quaystore_";
const OUTBOX: &str = "__quaystore_outbox:";
const WORKFLOW: &str = "__quaystore_workflow:";

/// A checked name. Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name(Arc<str>);

impl Name {
    /// Checks the name of a queue, stream, channel, lock or schedule. `what` says which.
    pub fn new(what: &str, text: &str) -> Result<Self> {
        let name = Self::label(what, text)?;
        if text.starts_with(RESERVED) {
            let message = format!("the {what} {} starts with {RESERVED}; choose another", quoted(text));
            return Err(Error::new(ErrorCode::ReservedName, message));
        }
        Ok(name)
    }

    /// Checks a key or a worker, owner or consumer name. These may use the reserved prefix.
    pub fn label(what: &str, text: &str) -> Result<Self> {
        let problem = if text.len() > MAX_BYTES {
            "is over 255 bytes of UTF-8; shorten it"
        } else if text.trim().is_empty() {
            "is blank; give it some text"
        } else if text.contains('\0') {
            "holds a NUL character; remove it"
        } else {
            return Ok(Self(text.into()));
        };
        Err(Error::new(ErrorCode::InvalidName, format!("the {what} {} {problem}", quoted(text))))
    }

    /// The name of the queue behind an outbox.
    pub fn outbox(text: &str) -> Result<Self> {
        Ok(Self(format!("{OUTBOX}{}", Self::new("outbox name", text)?).into()))
    }

    /// The name of the queue behind a workflow.
    pub fn workflow(text: &str) -> Result<Self> {
        Ok(Self(format!("{WORKFLOW}{}", Self::new("workflow name", text)?).into()))
    }

    /// A name read back from the database.
    pub(crate) fn stored(text: &str) -> Self {
        Self(text.into())
    }

    /// The name as the user gave it, without an outbox's or a workflow's prefix.
    pub fn given(&self) -> &str {
        self.0.strip_prefix(OUTBOX).or(self.0.strip_prefix(WORKFLOW)).unwrap_or(&self.0)
    }

    /// Whether this names the queue behind an outbox.
    pub fn is_outbox(&self) -> bool {
        self.0.starts_with(OUTBOX)
    }

    /// Whether this names the queue behind a workflow.
    pub fn is_workflow(&self) -> bool {
        self.0.starts_with(WORKFLOW)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}
