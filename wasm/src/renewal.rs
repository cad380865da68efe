//! The core's rule for renewals, for the TypeScript that waits and calls.

use wasm_bindgen::prelude::*;

/// See the core's `Renewal`.
#[wasm_bindgen]
pub struct Renewal(quaystore_core::Renewal);

#[wasm_bindgen]
impl Renewal {
    /// For a lease that was granted by a request made at `asked_at`.
    #[wasm_bindgen(constructor)]
    pub fn new(lease_ms: f64, asked_at: f64) -> Self {
        Self(quaystore_core::Renewal::new(lease_ms as i64, asked_at))
    }

    /// When to ask for the next renewal.
    #[wasm_bindgen(js_name = askAt)]
    pub fn ask_at(&self) -> f64 {
        self.0.ask_at()
    }

    /// How long a request made `now` may take.
    pub fn patience(&self, now: f64) -> f64 {
        self.0.patience_ms(now)
    }

    /// A request made at `asked_at` has renewed the lease.
    pub fn landed(&mut self, asked_at: f64) {
        self.0.landed(asked_at);
    }

    /// A request has failed. Gives whether there is time for another.
    pub fn failed(&mut self, now: f64) -> bool {
        self.0.failed(now)
    }
}
