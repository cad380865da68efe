//! Users' text on its way into the database: JSON payloads and error messages.

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, Result};

/// The payload limit of a store that sets none.
pub const DEFAULT_MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// `serde_json` decodes no deeper, so a deeper payload could be stored but never read from Rust.
const MAX_DEPTH: usize = 127;
pub(crate) const MAX_ERROR_BYTES: usize = 16 << 10;
const MAX_STACK_BYTES: usize = 8 << 10;

/// JSON text within the limits, kept byte for byte.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload(String);

impl Payload {
    /// Checks text that is known to be JSON, as an encoder's output is.
    pub fn encoded(text: String, max_bytes: usize) -> Result<Self> {
        if text.len() > max_bytes {
            return Err(Self::too_large(max_bytes));
        }
        if is_too_deep(&text) {
            return Err(Self::too_deep());
        }
        Ok(Self(text))
    }

    /// The error for a payload over `max_bytes`.
    pub fn too_large(max_bytes: usize) -> Error {
        let message =
            format!("the payload is over the limit of {max_bytes} bytes; store the data elsewhere and send its id");
        Error::new(ErrorCode::PayloadTooLarge, message)
    }

    fn too_deep() -> Error {
        Error::new(ErrorCode::Codec, format!("the payload nests deeper than {MAX_DEPTH} levels; flatten it"))
    }

    pub(crate) fn into_text(self) -> String {
        self.0
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn is_too_deep(json: &str) -> bool {
    if json.len() <= 2 * MAX_DEPTH {
        return false;
    }
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' if !in_string && depth == MAX_DEPTH => return true,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// A handler's error message, and perhaps its stack, made storable. Building one never fails.
///
/// In JSON it is only the message, as version 0.1 has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ErrorText {
    text: String,
    #[serde(skip)]
    stack: Option<Box<str>>,
}

/// Replaces NUL, which Postgres cannot store, and cuts the text at `max_bytes`.
fn storable(text: &str, max_bytes: usize) -> String {
    let cut = |text: &str| text[..text.floor_char_boundary(max_bytes)].to_owned();
    cut(&cut(text).replace('\0', "\u{FFFD}"))
}

impl ErrorText {
    /// Cuts the text at 16 KiB.
    pub fn new(text: &str) -> Self {
        Self { text: storable(text, MAX_ERROR_BYTES), stack: None }
    }

    /// Adds where it was thrown, cut at 8 KiB.
    pub fn with_stack(self, stack: Option<&str>) -> Self {
        Self { stack: stack.map(|stack| storable(stack, MAX_STACK_BYTES).into()), ..self }
    }

    /// The cleaned text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn stack(&self) -> Option<&str> {
        self.stack.as_deref()
    }
}
