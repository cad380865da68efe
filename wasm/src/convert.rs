//! How structured values cross between JavaScript and WASM.
//!
//! Most cross as objects. JSON text is kept for payloads, and for requests and replies, which tabs of different
//! versions send to each other and receipts store.

use quaystore_core::{
    Error, ErrorCode, Result,
    args::{Args, object},
};
use serde::{Serialize, de::DeserializeOwned};
use wasm_bindgen::JsValue;

/// Gives maps as plain objects, and `None` as null.
pub(crate) fn to_js<T: Serialize>(value: &T) -> Result<JsValue> {
    let serializer = serde_wasm_bindgen::Serializer::json_compatible();
    value.serialize(&serializer).map_err(|cause| Error::new(ErrorCode::Codec, cause.to_string()))
}

pub(crate) fn from_js<T: DeserializeOwned>(value: JsValue) -> Result<T> {
    serde_wasm_bindgen::from_value(value).map_err(unreadable)
}

pub(crate) fn to_json<T: Serialize>(value: &T) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| Error::new(ErrorCode::Codec, cause.to_string()))
}

/// Reads JSON that this module wrote, or that the TypeScript did from nothing of a user's.
pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(unreadable)
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the arguments cannot be read: {cause}"))
}

/// A user's options object.
pub(crate) fn options_from_js(options: JsValue) -> Result<Args> {
    object("the options", from_js(options)?)
}
