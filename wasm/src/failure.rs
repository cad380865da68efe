//! The core's errors as JavaScript's.

use std::error::Error as _;

use quaystore_core::{Error, Payload};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "../runtime/imports.js")]
extern "C" {
    #[wasm_bindgen(js_name = makeError)]
    fn make_error(
        code: &str,
        message: &str,
        is_lasting: bool,
        cause: Option<String>,
        sqlite_code: Option<i32>,
    ) -> JsValue;
}

/// An error on its way out to JavaScript, as a `QuaystoreError`.
pub struct Thrown(pub(crate) JsValue);

impl From<Error> for Thrown {
    fn from(error: Error) -> Self {
        #[cfg(feature = "sqlite")]
        let sqlite_code = error.source().and_then(|cause| cause.downcast_ref()).map(result_code);
        #[cfg(not(feature = "sqlite"))]
        let sqlite_code = None;
        let cause = error.source().map(ToString::to_string);
        Self(make_error(&error.code().to_string(), &error.to_string(), !error.may_be_outage(), cause, sqlite_code))
    }
}

#[cfg(feature = "sqlite")]
impl From<rusqlite::Error> for Thrown {
    fn from(cause: rusqlite::Error) -> Self {
        from_sqlite(cause).into()
    }
}

impl From<Thrown> for JsValue {
    fn from(thrown: Thrown) -> Self {
        thrown.0
    }
}

#[cfg(feature = "sqlite")]
fn result_code(cause: &rusqlite::Error) -> i32 {
    cause.sqlite_error().map_or(rusqlite::ffi::SQLITE_ERROR, |error| error.extended_code.get())
}

#[cfg(feature = "sqlite")]
pub(crate) fn from_sqlite(cause: rusqlite::Error) -> Error {
    Error::from_sqlite(result_code(&cause), &cause.to_string()).caused_by(cause)
}

/// The error for a failure of the host's own SQLite.
#[cfg(feature = "sqlite")]
#[wasm_bindgen(js_name = sqliteFailure)]
pub fn sqlite_failure(result_code: i32, message: &str) -> JsValue {
    Thrown::from(Error::from_sqlite(result_code, message)).0
}

/// The error for a payload that is too large to be worth copying in.
#[wasm_bindgen(js_name = payloadTooLarge)]
pub fn payload_too_large(max_bytes: usize) -> JsValue {
    Thrown::from(Payload::too_large(max_bytes)).0
}
