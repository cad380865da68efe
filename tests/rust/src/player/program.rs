//! A workflow whose input is its program, as tests/contract/README.md describes it. `contract/program.js` is its twin.

use std::sync::{Arc, Mutex};

use futures_util::{
    FutureExt,
    future::{BoxFuture, try_join_all},
};
use quaystore::{PermanentError, Run, StepContext, StepError, StepOptions, Transaction, Workflow};
use serde_json::{Value, json};

use super::convert::{count, int, list, span, text, time};
use crate::Handled;

#[derive(Clone)]
pub struct Interpreter {
    /// Children are its runs too.
    pub workflow: Workflow<Value, Value>,
    /// The name of each call whose body has run.
    pub ran: Arc<Mutex<Vec<Value>>>,
}

impl Interpreter {
    pub fn all<'a>(&'a self, run: &'a Run<Value>, program: &'a Value) -> BoxFuture<'a, Handled<Value>> {
        async move {
            let mut values = Vec::new();
            for call in list(program) {
                values.push(self.one(run, call).await?);
            }
            Ok(values.into())
        }
        .boxed()
    }

    fn attempt(&self, name: &str, call: &Value, attempt: u32) -> Handled {
        self.ran.lock().unwrap().push(name.into());
        if call["permanent"] == true {
            return Err(PermanentError::new("permanent").into());
        }
        if attempt <= call.get("fails").map_or(0, count) {
            return Err(format!("attempt {attempt}").into());
        }
        Ok(())
    }

    async fn step(&self, run: &Run<Value>, name: &str, call: &Value) -> Result<Value, StepError> {
        let body = |context: StepContext| async move {
            self.all(run, &call["nests"]).await?;
            self.attempt(name, call, context.attempt())?;
            Ok(if call["givesKey"] == true { context.idempotency_key().into() } else { call["gives"].clone() })
        };
        run.step_with(name, options(call), body).await
    }

    async fn transaction(&self, run: &Run<Value>, name: &str, call: &Value) -> Result<i64, StepError> {
        let (this, own_name, own_call) = (self.clone(), name.to_owned(), call.clone());
        let body = async move |tx: &Transaction| {
            let number = int(&own_call["inserts"]);
            tx.execute(&format!("INSERT INTO orders VALUES ({number})"), &[]).await?;
            let earlier = this.ran.lock().unwrap().iter().filter(|other| **other == own_name).count();
            this.attempt(&own_name, &own_call, earlier as u32 + 1).map(|()| number)
        };
        run.transaction_with(name, options(call), body).await
    }

    async fn one(&self, run: &Run<Value>, call: &Value) -> Handled<Value> {
        let kinds = ["step", "transaction", "sleep", "wait", "child", "children", "together", "catch", "version"];
        let kind = kinds.into_iter().find(|kind| call.get(kind).is_some()).unwrap_or("throw");
        let name = call[kind].as_str().unwrap_or_default();
        Ok(match kind {
            "step" => self.step(run, name, call).await?,
            "transaction" => self.transaction(run, name, call).await?.into(),
            "sleep" if call["ms"].is_null() => json!(run.sleep_until(name, time(&call["until"])).await),
            "sleep" => json!(run.sleep(name, span(&call["ms"])).await),
            "wait" => wait(run, name, call).await?,
            "child" => run.child(name, &self.workflow, &call["input"]).await?,
            "children" => {
                let shown = |ending: Result<Value, StepError>| match ending {
                    Ok(value) => json!({ "ok": true, "value": value }),
                    Err(error) => json!({ "ok": false, "error": error.message }),
                };
                run.children(name, &self.workflow, list(&call["inputs"])).await.into_iter().map(shown).collect()
            }
            "together" => try_join_all(list(&call[kind]).iter().map(|program| self.all(run, program))).await?.into(),
            "catch" => self.all(run, &call[kind]).await.unwrap_or_else(|error| {
                let error = error.downcast::<StepError>().unwrap();
                json!({ "caught": error.step, "message": error.message })
            }),
            "version" => json!(run.version::<Value>()?),
            _ => return Err(name.into()),
        })
    }
}

fn options(call: &Value) -> StepOptions {
    call.get("maxAttempts").map_or_else(StepOptions::new, |most| StepOptions::new().max_attempts(count(most)))
}

async fn wait(run: &Run<Value>, name: &str, call: &Value) -> Handled<Value> {
    let names: Vec<_> = list(&call["for"]).iter().map(text).collect();
    let signal = match call.get("timeout") {
        Some(timeout) => run.wait_for_within(name, &names, span(timeout)).await,
        None => Some(run.wait_for(name, &names).await),
    };
    let Some(signal) = signal else { return Ok(Value::Null) };
    assert_eq!(serde_json::from_str::<Value>(signal.payload_text())?, signal.payload::<Value>()?);
    Ok(json!({ "name": signal.name(), "payload": signal.payload::<Value>()? }))
}
