//! The core's rules about SQLite files. Each doubt is an event, or null.

use quaystore_core::{file, postgres};
use wasm_bindgen::prelude::*;

use crate::{convert::to_js, failure::Thrown};

/// See [`file::doubt_about_new_file`].
#[wasm_bindgen(js_name = doubtAboutNewFile)]
pub fn doubt_about_new_file(given: &str, file: &str) -> Result<JsValue, Thrown> {
    Ok(to_js(&file::doubt_about_new_file(given, file))?)
}

/// See [`file::doubt_about_links`].
#[wasm_bindgen(js_name = doubtAboutLinks)]
pub fn doubt_about_links(file: &str, names: u32) -> Result<JsValue, Thrown> {
    Ok(to_js(&file::doubt_about_links(file, names.into()))?)
}

/// See [`file::doubt_about_sqlite`].
#[wasm_bindgen(js_name = doubtAboutSqlite)]
pub fn doubt_about_sqlite(version: &str) -> Result<JsValue, Thrown> {
    Ok(to_js(&file::doubt_about_sqlite(version))?)
}

/// See [`file::inode_socket_names`].
#[wasm_bindgen(js_name = inodeSocketNames)]
pub fn inode_socket_names(device: u64, inode: u64) -> Vec<String> {
    file::inode_socket_names(device, inode).into()
}

/// See [`file::open_under_another_name`].
#[wasm_bindgen(js_name = openUnderAnotherName)]
pub fn open_under_another_name(file: &str) -> JsValue {
    Thrown::from(file::open_under_another_name(file)).0
}

/// See [`postgres::is_keyword_string`].
#[wasm_bindgen(js_name = isKeywordString)]
pub fn is_keyword_string(text: &str) -> bool {
    postgres::is_keyword_string(text)
}
