//! Users' data. A reply only points at it, so a shell can redact all of it without knowing any reply's shape.

use serde::Serialize;

use crate::Name;

/// What is shown in place of a text whose redaction has failed. It is JSON, and reads well as plain text too.
pub const HIDDEN: &str = "\"[hidden]\"";

/// What a piece of users' data is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RedactField {
    /// The payload of a job or a schedule, or a run's input.
    Payload,
    /// A job's meta.
    Meta,
    /// A job's progress.
    Progress,
    /// The result of a job, a run or a step. That of a wait is the signal which it took.
    Result,
    /// An error's text.
    Error,
    /// An error's stack.
    Stack,
    /// A key or a dedupe key.
    Key,
}

/// One piece of users' data.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Text {
    /// What it is.
    pub field: RedactField,
    /// The name of its queue, outbox or workflow.
    pub queue: String,
    /// Whether that is an outbox.
    pub outbox: bool,
    /// Whether it is a workflow.
    pub workflow: bool,
    /// The data, exactly as it is stored.
    pub text: String,
    /// Whether that is JSON, and not plain text.
    pub is_json: bool,
    /// Whether only its start is there.
    pub is_cut: bool,
}

/// The place of a [`Text`] among an answer's.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Shown {
    text: usize,
}

/// The texts of one answer.
pub(super) struct Texts {
    pub(super) all: Vec<Text>,
    /// Texts are cut to this size.
    most_bytes: usize,
    is_redacting: bool,
}

impl Texts {
    pub(super) fn new(is_redacting: bool) -> Self {
        Self { all: Vec::new(), most_bytes: usize::MAX, is_redacting }
    }

    /// Has later texts cut, unless they are to be redacted: half a secret may not be known for one.
    pub(super) fn cut_at(&mut self, most_bytes: usize) {
        self.most_bytes = if self.is_redacting { usize::MAX } else { most_bytes };
    }

    pub(super) fn add(&mut self, queue: &Name, field: RedactField, text: Option<String>) -> Option<Shown> {
        let mut text = text?;
        let is_cut = text.len() > self.most_bytes;
        text.truncate(text.floor_char_boundary(self.most_bytes));
        let is_json = !matches!(field, RedactField::Error | RedactField::Stack | RedactField::Key);
        self.all.push(Text {
            field,
            queue: queue.given().to_owned(),
            outbox: queue.is_outbox(),
            workflow: queue.is_workflow(),
            text,
            is_json,
            is_cut,
        });
        Some(Shown { text: self.all.len() - 1 })
    }
}
