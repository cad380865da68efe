//! Drives passes over runs as a shell does, with no threads, so that a test can stop one anywhere.
//!
//! A run's input is its program: stages that follow one another, each of branches that run together, each a list of calls.

use std::collections::BTreeMap;

use quaystore_core::{
    ErrorText, Name, Payload,
    queue::{self, Queue, QueueOptions},
    worker::Ending,
    workflow::{self, Action, Advance, Call, Pass, RecordWithin, Replay, Reply, Start, StartOptions, Write},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Bench, name};

pub type Program = Vec<Vec<Vec<(String, Op)>>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Op {
    /// It gives its name, once it has failed so many times.
    Step(i64),
    /// The same, and it adds its name to the table `effects`.
    Transaction(i64),
    Sleep(i64),
    /// It waits for the signal with its own name, with this timeout.
    Wait(Option<i64>),
    Child(Program),
    Children(Vec<Program>),
    /// The function throws.
    Throw,
}

/// The process has died.
pub struct Crash;

/// What a test does at each point where a process could die.
pub type AtPoint<'a> = &'a mut dyn FnMut(&mut Bench) -> Result<(), Crash>;

pub fn flow() -> Queue {
    workflow::handle("flow", QueueOptions::default(), None, None).unwrap()
}

pub fn flow_name() -> Name {
    Name::workflow("flow").unwrap()
}

pub fn payload(value: &impl Serialize) -> Payload {
    Payload::encoded(serde_json::to_string(value).unwrap(), usize::MAX).unwrap()
}

pub fn start(bench: &mut Bench, id: &str, program: &Program) {
    let options = StartOptions { id: Some(name(id)), ..Default::default() };
    bench.run(Start::new(flow(), vec![(payload(program), options)]).unwrap());
}

/// Its payload is its name.
pub fn signal(bench: &mut Bench, id: &str, signal: &str, dedupe_key: Option<&str>) -> bool {
    let dedupe_key = dedupe_key.map(name);
    bench.run(workflow::Signal {
        queue: flow_name(),
        id: name(id),
        name: name(signal),
        payload: payload(&signal),
        dedupe_key,
    })
}

pub fn advance(bench: &mut Bench, write: &Write, is_alone: bool) -> Reply {
    bench.run(Advance { queue: flow_name(), writes: vec![write.clone()], is_alone }).remove(0)
}

/// Claims a run, if one is ready.
pub fn claim(bench: &mut Bench) -> Option<Pass> {
    let (job, claim) = bench.run(queue::ClaimJobs { queue: flow_name(), worker: None, count: 1 }).pop()?;
    Some(Pass {
        queue: flow_name(),
        claim,
        attempts: job.attempts,
        priority: job.priority,
        backoff_base_ms: job.backoff_base_ms,
        backoff_max_ms: job.backoff_max_ms,
        sees_nested_calls: true,
    })
}

/// One pass, and the function that it runs.
pub struct Driver {
    replay: Replay,
    program: Program,
    stage: usize,
    /// The branch and the call for each number that waits for its outcome.
    open: BTreeMap<usize, (usize, String, Op)>,
    values: BTreeMap<String, Value>,
    /// The last write that it made or was about to.
    pub last_write: Option<Write>,
}

impl Driver {
    /// Begins a pass, if a run is ready.
    pub fn claim(bench: &mut Bench) -> Option<Self> {
        let replay = Replay::new(claim(bench)?, 0, 0.0);
        Some(Self {
            replay,
            program: Vec::new(),
            stage: 0,
            open: BTreeMap::new(),
            values: BTreeMap::new(),
            last_write: None,
        })
    }

    /// Works until no run is ready.
    pub fn drain(bench: &mut Bench) {
        while let Some(mut driver) = Self::claim(bench) {
            let _ = driver.run(bench, &mut fastrand::Rng::with_seed(0), &mut |_| Ok(()));
        }
    }

    /// Carries out the actions in a random order, until the pass ends or crashes.
    pub fn run(&mut self, bench: &mut Bench, random: &mut fastrand::Rng, at_point: AtPoint) -> Result<(), Crash> {
        let mut actions = Vec::new();
        loop {
            actions.extend(self.replay.next(0.0));
            if actions.is_empty() {
                let mark = self.replay.idle_mark().expect("the pass is stuck");
                self.replay.was_idle(mark);
                continue;
            }
            match actions.swap_remove(random.usize(..actions.len())) {
                Action::Begin { input, .. } => {
                    self.program = serde_json::from_str(&input).unwrap();
                    self.begin_stage();
                }
                Action::Give { call, value } => self.go_on(call, serde_json::from_str(&value).unwrap()),
                Action::Throw { call, message } => self.go_on(call, json!({ "caught": message })),
                Action::RunBody { call, attempt, .. } => self.run_body(bench, call, attempt, at_point)?,
                Action::Send { call, write, is_shareable } => {
                    self.last_write = Some((*write).clone());
                    at_point(bench)?;
                    let mut reply = advance(bench, &write, !is_shareable);
                    if matches!(reply, Reply::Alone) {
                        reply = advance(bench, &write, true);
                    }
                    at_point(bench)?;
                    self.replay.answered(call, reply, 0.0);
                }
                Action::End { .. } => return Ok(()),
                Action::TimeOut { .. } | Action::Abort | Action::Report { .. } => {}
            }
        }
    }

    fn run_body(&mut self, bench: &mut Bench, call: usize, attempt: i64, at_point: AtPoint) -> Result<(), Crash> {
        at_point(bench)?;
        let (_, called, op) = &self.open[&call];
        let value = Ok(Some(payload(called)));
        match op {
            Op::Step(fails) | Op::Transaction(fails) if attempt <= *fails => {
                self.replay.body_ended(
                    call,
                    attempt,
                    Ending::Threw(ErrorText::new(&format!("attempt {attempt}"))),
                    0.0,
                );
            }
            Op::Transaction(_) => {
                let write = self.replay.record_within(call, value, 0.0).unwrap();
                if bench.try_run(RecordWithin { queue: flow_name(), write }).is_ok() {
                    bench.connection.execute("INSERT INTO effects VALUES (?)", [called]).unwrap();
                    at_point(bench)?;
                    self.replay.committed(call, attempt, 0.0);
                } else {
                    self.replay.body_ended(call, attempt, Ending::Threw(ErrorText::new("lost")), 0.0);
                }
            }
            _ => self.replay.body_ended(call, attempt, Ending::Returned(value), 0.0),
        }
        Ok(())
    }

    fn begin_stage(&mut self) {
        let Some(branches) = self.program.get(self.stage) else {
            return self.replay.returned(Ok(Some(payload(&self.values))));
        };
        (0..branches.len()).for_each(|branch| self.call_next(branch));
    }

    fn go_on(&mut self, call: usize, value: Value) {
        let (branch, called, _) = self.open.remove(&call).unwrap();
        self.values.insert(called, value);
        self.call_next(branch);
        if self.open.is_empty() && self.program[self.stage].iter().all(Vec::is_empty) {
            self.stage += 1;
            self.begin_stage();
        }
    }

    fn call_next(&mut self, branch: usize) {
        let calls = &mut self.program[self.stage][branch];
        if calls.is_empty() {
            return;
        }
        let (called, op) = calls.remove(0);
        let call = match &op {
            Op::Step(_) | Op::Transaction(_) => Call::step(matches!(op, Op::Transaction(_)), None, None),
            Op::Sleep(ms) => Ok(Call::sleep(*ms)),
            Op::Wait(timeout_ms) => Call::wait_for(vec![name(&called)], *timeout_ms),
            Op::Child(program) => Ok(Call::child(flow(), payload(program))),
            Op::Children(programs) => Call::children(flow(), programs.iter().map(payload).collect()),
            Op::Throw => return self.replay.threw(&ErrorText::new("thrown"), None),
        };
        // A mistake never returns, so it stays open under a number that no call has.
        self.open.insert(self.replay.call(&called, call).unwrap_or(usize::MAX), (branch, called, op));
    }
}
