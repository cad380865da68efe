//! Payloads to and from JSON.

use quaystore_core::Payload;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, ErrorCode, Result};

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, max_bytes: usize) -> Result<Payload> {
    Payload::encoded(to_json("the payload", value)?, max_bytes)
}

pub(crate) fn to_json<T: Serialize + ?Sized>(what: &str, value: &T) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| {
        Error::new(ErrorCode::Codec, format!("{what} cannot be written as JSON: {cause}")).caused_by(cause)
    })
}

pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    from_json("the payload", text)
}

/// The message gives a place and no content, because it may be logged and payloads never are.
pub(crate) fn from_json<T: DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| {
        let wanted = std::any::type_name::<T>();
        let line = cause.line();
        let column = cause.column();
        let message = format!("{what} does not decode as {wanted} at line {line}, column {column}");
        Error::new(ErrorCode::Codec, message).caused_by(cause)
    })
}
