//! Which process a worker is in.

use std::fmt;

/// A process. As text it stands for a worker that has no name.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// The machine's name, or a page's host.
    pub host: String,
    /// Its id, where there are such.
    pub id: Option<i64>,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id {
            Some(id) => write!(f, "{}:{id}", self.host),
            None => f.write_str(&self.host),
        }
    }
}
