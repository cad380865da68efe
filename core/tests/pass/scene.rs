//! A run, a pass over it, and a clock that moves only as the test says.

use quaystore_core::{
    ErrorText, Payload,
    queue::QueueOptions,
    worker::Ending,
    workflow::{self, Action, Call, Pass, ReadRun, Replay, Reply, RunDetails, Start, StartOptions, Write},
};
use serde_json::{Value, json};

use crate::support::{
    Bench, name,
    passes::{self, flow_name, payload},
};

pub const LEASE_MS: i64 = 900_000;
pub const NOTHING: [&str; 0] = [];

pub struct Scene {
    pub bench: Bench,
    pub replay: Replay,
    /// Each write so far, as JSON, and whether it could be shared.
    pub writes: Vec<(Value, bool)>,
    /// The writes that are yet to be made, with their calls and when they were sent.
    unanswered: Vec<(Option<usize>, Box<Write>, f64)>,
}

/// A JSON string of this many bytes.
pub fn text_of(bytes: usize) -> Payload {
    Payload::encoded(format!("\"{}\"", "x".repeat(bytes - 2)), usize::MAX).unwrap()
}

impl Scene {
    /// The first pass over a new run, whose function has just been called.
    pub fn new() -> Self {
        Self::with(|pass| pass)
    }

    pub fn with(change: fn(Pass) -> Pass) -> Self {
        let mut bench = Bench::new();
        bench.now = 1_000_000;
        let options = QueueOptions { visibility_ms: Some(LEASE_MS), ..Default::default() };
        let flow = workflow::handle("flow", options, None, None).unwrap();
        let run = StartOptions { id: Some(name("root")), priority: 7, ..Default::default() };
        bench.run(Start::new(flow, vec![(payload(&0), run)]).unwrap());
        Self::on(bench, change)
    }

    pub fn next_pass(self) -> Self {
        Self::on(self.bench, |pass| pass)
    }

    fn on(mut bench: Bench, change: fn(Pass) -> Pass) -> Self {
        let pass = change(passes::claim(&mut bench).expect("no run is ready"));
        let replay = Replay::new(pass, 0, bench.now as f64);
        let mut scene = Self { bench, replay, writes: Vec::new(), unanswered: Vec::new() };
        assert_eq!(scene.go(), ["Load", "begin"]);
        scene
    }

    pub fn now(&self) -> f64 {
        self.bench.now as f64
    }

    /// What the pass does next, in a few words each. A write is told by its kind, and is not yet made.
    pub fn actions(&mut self) -> Vec<String> {
        self.replay.next(self.now()).into_iter().map(|action| self.note(action)).collect()
    }

    fn note(&mut self, action: Action) -> String {
        match action {
            Action::Begin { .. } => "begin".to_owned(),
            Action::RunBody { call, .. } => format!("run {call}"),
            Action::TimeOut { call, .. } => format!("time out {call}"),
            Action::Give { call, .. } => format!("give {call}"),
            Action::Throw { call, .. } => format!("throw {call}"),
            Action::Abort => "abort".to_owned(),
            Action::Report { event } => format!("{:?}", event.kind),
            Action::End { verb } => format!("end {verb:?}"),
            Action::Send { call, write, is_shareable } => {
                let change = json!(write)["change"].take();
                let kind = change.as_str().or_else(|| Some(change.as_object()?.keys().next()?)).unwrap().to_owned();
                self.writes.push((change, is_shareable));
                self.unanswered.push((call, write, self.now()));
                kind
            }
        }
    }

    /// Makes the writes that have been sent, and answers them.
    pub fn answer(&mut self) {
        for (call, write, sent_at) in std::mem::take(&mut self.unanswered) {
            let reply = passes::advance(&mut self.bench, &write, true);
            assert!(!matches!(reply, Reply::Alone));
            self.replay.answered(call, reply, sent_at);
        }
    }

    /// All that the pass does until it waits for the function, a body or a time.
    pub fn go(&mut self) -> Vec<String> {
        let mut all = Vec::new();
        while all.len() < 1_000 {
            self.answer();
            let more = self.actions();
            if more.is_empty() {
                return all;
            }
            all.extend(more);
        }
        panic!("the pass does not come to rest: {:?}", &all[..10]);
    }

    /// The same, once the function is found to have nothing left to do.
    pub fn idle(&mut self) -> Vec<String> {
        let mark = self.replay.idle_mark().expect("the pass does not ask whether the function is idle");
        self.replay.was_idle(mark);
        self.go()
    }

    pub fn call(&mut self, name: &str, call: Call) -> usize {
        self.replay.call(name, Ok(call)).expect("the call is refused")
    }

    pub fn step(&mut self, name: &str) -> usize {
        self.call(name, Call::step(false, None, None).unwrap())
    }

    pub fn wait_for(&mut self, signal: &str) -> usize {
        self.call(signal, Call::wait_for(vec![name(signal)], None).unwrap())
    }

    /// The first attempt of a step returns this.
    pub fn body_gives(&mut self, call: usize, value: Payload) {
        self.replay.body_ended(call, 1, Ending::Returned(Ok(Some(value))), self.now());
    }

    pub fn body_returns(&mut self, call: usize) {
        self.body_gives(call, payload(&1));
    }

    pub fn body_throws(&mut self, call: usize, message: &str) {
        self.replay.body_ended(call, 1, Ending::Permanent(ErrorText::new(message)), self.now());
    }

    pub fn read(&mut self) -> RunDetails {
        self.bench.run(ReadRun { queue: flow_name(), id: name("root") }).unwrap()
    }

    /// The names in the journal, in order.
    pub fn journal(&mut self) -> Vec<String> {
        self.read().steps.iter().map(|step| step.name.to_string()).collect()
    }
}
