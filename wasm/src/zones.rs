//! Time zones, from JavaScript's `Intl`.

use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "../runtime/imports.js")]
extern "C" {
    #[wasm_bindgen(js_name = zoneOffset)]
    fn intl_zone_offset(zone: &str, at_s: f64) -> Option<i32>;
}

pub(crate) fn zone_offset(zone: &str, at_s: i64) -> Option<i32> {
    intl_zone_offset(zone, at_s as f64)
}
