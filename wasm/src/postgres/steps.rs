//! The core's step machine.

use js_sys::Array;
use quaystore_core::{
    Error,
    postgres::{Answer, Next, Step, StepMachine},
};
use wasm_bindgen::prelude::*;

use crate::{failure::Thrown, work::Running};

/// A machine whose output is a reply.
#[wasm_bindgen]
pub struct Steps(pub(super) StepMachine<Running<'static, JsValue>>);

#[wasm_bindgen]
impl Steps {
    /// Gives `["statement", sql, values, name]`, `["script", sql]`, `["cleanUp", sql]` or `["done", reply]`.
    pub fn advance(&mut self) -> Result<Array, Thrown> {
        Ok(match self.0.advance() {
            Next::Done(reply) => Array::of2(&"done".into(), &reply?),
            Next::Send(Step::Script(sql)) => Array::of2(&"script".into(), &sql.into()),
            Next::Send(Step::CleanUp(sql)) => Array::of2(&"cleanUp".into(), &sql.into()),
            Next::Send(Step::Text(query)) => {
                let values: Array =
                    query.values.iter().map(|value| value.as_deref().map_or(JsValue::NULL, Into::into)).collect();
                Array::of4(&"statement".into(), &(*query.sql).into(), &values, &query.name.as_deref().into())
            }
            Next::Send(Step::Typed(_)) => return Err(Error::invalid("JavaScript's drivers take only text").into()),
        })
    }

    /// The step has been carried out. `cell` is what a statement gave.
    pub fn answered(&mut self, cell: Option<String>) {
        self.0.answer(Ok(cell.map_or(Answer::Done, Answer::Cell)));
    }

    /// The step has failed. It has a SQLSTATE if the server answered.
    pub fn failed(&mut self, sqlstate: Option<String>, message: &str) {
        self.0.answer(Err(Error::from_postgres(sqlstate.as_deref(), message)));
    }
}
