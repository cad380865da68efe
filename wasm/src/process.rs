//! Which process this is, as the host tells.

use quaystore_core::Process;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "../runtime/imports.js")]
extern "C" {
    #[wasm_bindgen(js_name = hostName)]
    fn host_name() -> String;

    #[wasm_bindgen(js_name = processId)]
    fn process_id() -> Option<u32>;
}

pub(crate) fn this_process() -> Process {
    Process { host: host_name(), id: process_id().map(i64::from) }
}
