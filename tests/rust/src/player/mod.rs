//! Plays contract rows through the public Rust API.

mod calls;
mod convert;
mod fuse;
mod program;
mod workflows;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use quaystore::{Job, Listener, Lock, ManualClock, Queue, Store, Stream, Subscription, Transaction, Worker, Workflow};
use serde_json::{Value, json};

use crate::{
    database::{Database, Engine},
    rows::{Call, Row, START_MS, Step, matches},
};

/// What a name in a row can stand for, besides plain data.
enum Handle {
    Store(Store, String),
    Queue(Queue<Value>),
    Workflow(Workflow<Value, Value>),
    Stream(Stream<Value>),
    Job(Box<Job<Value>>),
    Lock(Lock),
    Listener(Listener),
    Subscription(Subscription<Value>),
    Worker(Worker, Arc<Mutex<Vec<Value>>>),
    /// A job that was settled, or a worker that was stopped.
    Consumed,
}

pub struct Player<'d> {
    database: &'d Database,
    clock: ManualClock,
    /// Data, in which `{"#": 3}` stands for `handles[3]`.
    names: HashMap<String, Value>,
    handles: Vec<Handle>,
    tx: Option<Transaction>,
    has_fuse: bool,
    /// Whether the next call may be made to fail, and is then to be made again.
    may_blow: bool,
}

fn fresh_schema() -> String {
    format!("row_{}", fastrand::u64(..))
}

impl<'d> Player<'d> {
    pub async fn new(database: &'d Database) -> Self {
        Self::at(database, fresh_schema()).await
    }

    /// On the store in `schema`, which on SQLite ends its file's name.
    pub async fn at(database: &'d Database, schema: String) -> Self {
        let clock = ManualClock::new(convert::time(&json!(START_MS)));
        let mut player = Self {
            database,
            clock,
            names: HashMap::new(),
            handles: Vec::new(),
            tx: None,
            has_fuse: false,
            may_blow: false,
        };
        let store = player.open_at(schema, &Value::Null).await.unwrap();
        player.names.insert("store".to_owned(), store);
        for line in [
            r#"store.run("DROP TABLE IF EXISTS orders")"#,
            r#"store.run("CREATE TABLE orders (n INTEGER)")"#,
            r#"q = store.queue("q")"#,
            r#"s = store.stream("s")"#,
        ] {
            player.step(&crate::rows::step(line)).await.unwrap();
        }
        player
    }

    /// Plays one row on a fresh store, and says how it failed.
    pub async fn play(database: &Database, row: &Row) -> Result<(), String> {
        let mut player = Player::new(database).await;
        let result = player.row(row).await;
        player.close().await;
        result
    }

    pub async fn row(&mut self, row: &Row) -> Result<(), String> {
        for step in &row.steps {
            crate::soon(self.step(step)).await.map_err(|failure| format!("{}: {failure:.3000}", row.name))?;
        }
        Ok(())
    }

    pub async fn close(mut self) {
        self.tx = None;
        for handle in &self.handles {
            if let Handle::Store(store, schema) = handle {
                if self.database.is_postgres() {
                    let _ = store.execute(&format!("DROP SCHEMA IF EXISTS {schema} CASCADE"), &[]).await;
                }
                store.close().await;
            }
        }
    }

    pub async fn step(&mut self, step: &Step) -> Result<(), String> {
        let call = match step {
            Step::Call(call) => call,
            Step::Begin => return self.store().0.begin().await.map(|tx| self.tx = Some(tx)).map_err(|e| e.to_string()),
            Step::End { commits: true } => return self.tx.take().unwrap().commit().await.map_err(|e| e.to_string()),
            Step::End { commits: false } => return self.tx.take().unwrap().rollback().await.map_err(|e| e.to_string()),
        };
        let may_blow = std::mem::replace(&mut self.may_blow, call.method == "blow");
        let mut result = self.call(call).await;
        if may_blow {
            self.set_fuse(0).await;
            if result.as_ref().is_err_and(|error| error.to_string().contains("blown")) {
                result = self.call(call).await;
            }
        }
        let passed = match (&result, &call.expected) {
            (Ok(_), None) => true,
            (Ok(actual), Some(Ok(expected))) => matches(actual, &self.filled(expected)),
            (Err(error), Some(Err(code))) => error.code().to_string() == *code,
            _ => false,
        };
        match (result, &call.name) {
            (Ok(value), _) if !passed => Err(format!("{}\n  gave {value}", call.line)),
            (Err(error), _) if !passed => Err(format!("{}\n  failed as {}: {error}", call.line, error.code())),
            (Ok(value), Some(name)) => {
                self.names.insert(name.clone(), value);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    async fn call(&mut self, call: &Call) -> quaystore::Result<Value> {
        let args = self.filled(&call.args);
        match call.target.as_str() {
            "clock" if call.method == "set" => self.clock.set(convert::time(&args[0])),
            "clock" => self.clock.advance(convert::span(&args[0])),
            "tx" => return self.on_transaction(&call.method, &args).await,
            target => return self.on_handle(Self::index(&self.find(target)), call, &args).await,
        }
        Ok(Value::Null)
    }

    async fn open_at(&mut self, schema: String, options: &Value) -> quaystore::Result<Value> {
        let mut builder = self.database.builder().clock(self.clock.clone()).schema(&schema);
        if let Some(bytes) = options["maxPayloadBytes"].as_u64() {
            builder = builder.max_payload_bytes(bytes as usize);
        }
        if let Some(monitoring) = options["monitoring"].as_bool() {
            builder = builder.monitoring(monitoring);
        }
        let store = match self.database.engine {
            Engine::File => builder.open(format!("{}{schema}", self.database.location)).await?,
            _ => self.database.try_open(builder).await?,
        };
        Ok(self.keep(Handle::Store(store, schema), json!({})))
    }

    /// The row's store, and its schema on Postgres.
    pub fn store(&self) -> (&Store, &str) {
        let Handle::Store(store, schema) = &self.handles[Self::index(&self.names["store"])] else { unreachable!() };
        (store, schema)
    }

    fn keep(&mut self, handle: Handle, mut fields: Value) -> Value {
        fields["#"] = self.handles.len().into();
        self.handles.push(handle);
        fields
    }

    fn index(value: &Value) -> usize {
        value["#"].as_u64().unwrap_or_else(|| panic!("{value} is no handle")) as usize
    }

    fn find(&self, path: &str) -> Value {
        let (name, rest) =
            path.split_once('.').map_or((path, String::new()), |(name, rest)| (name, format!("/{rest}")));
        let found = self.names.get(name).and_then(|value| value.pointer(&rest.replace('.', "/")));
        found.unwrap_or_else(|| panic!("{path} is not defined")).clone()
    }

    fn filled(&self, value: &Value) -> Value {
        let nested = |depth: &Value| (1..depth.as_u64().unwrap()).fold(json!([]), |inner, _| json!([inner]));
        match value {
            Value::Array(items) => items.iter().map(|item| self.filled(item)).collect(),
            Value::Object(fields) => match fields.iter().next().map(|(key, value)| (key.as_str(), value)) {
                Some(("$", path)) => self.find(path.as_str().unwrap()),
                Some(("nested", depth)) => nested(depth),
                Some(("nestedText", depth)) => nested(depth).to_string().into(),
                _ => fields.iter().map(|(key, value)| (key.clone(), self.filled(value))).collect(),
            },
            other => other.clone(),
        }
    }
}
