//! Payloads, which the command passes on without decoding them.

use serde_json::value::RawValue;

/// JSON text, kept as it was written.
pub type Payload = Box<RawValue>;

/// A stored payload, to be set in a line of JSON. In valid JSON, raw line ends and tabs can only be
/// spacing. Text that plain SQL stored unchecked becomes a string.
pub fn embed(payload_text: &str) -> Payload {
    serde_json::from_str::<&RawValue>(payload_text)
        .and_then(|valid| RawValue::from_string(valid.get().replace(['\n', '\r', '\t'], " ")))
        .or_else(|_| serde_json::value::to_raw_value(payload_text))
        .unwrap_or_default()
}

/// Reads JSON that is given as an argument.
pub fn parse(text: &str) -> Result<Payload, String> {
    serde_json::from_str(text).map_err(|cause| format!("it is not JSON: {cause}"))
}
