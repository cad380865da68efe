//! The calls of workflows.

use quaystore_core::{
    queue::{self, EnqueueOptions},
    schedule, workflow,
};

use crate::{
    scene::{DAY, small},
    support::{
        Bench, name,
        passes::{self, Driver, Op, flow, flow_name},
    },
};

/// Runs that wait in every way, fail, are retried, are cancelled and expire.
pub fn live_runs(bench: &mut Bench) {
    let in_turn = |ops: Vec<Op>| vec![vec![ops.into_iter().enumerate().map(|(n, op)| (n.to_string(), op)).collect()]];
    let waits = in_turn(vec![Op::Wait(None)]);
    let children = Op::Children(vec![in_turn(vec![Op::Throw]), waits.clone()]);
    passes::start(bench, "r", &in_turn(vec![Op::Wait(None), Op::Wait(None), Op::Sleep(0), Op::Step(0), children]));
    passes::start(bench, "fails", &in_turn(vec![Op::Child(in_turn(vec![Op::Throw])), Op::Throw]));
    passes::start(bench, "step", &in_turn(vec![Op::Step(9), Op::Throw]));
    passes::start(bench, "parent", &in_turn(vec![Op::Child(waits)]));
    // A pass that crashes.
    Driver::claim(bench);
    let began_at = bench.now;
    for (signal, dedupe_key) in [("0", None), ("1", Some("d")), ("2", None), ("3", None)] {
        bench.now += DAY / 24;
        Driver::drain(bench);
        passes::signal(bench, "r", signal, dedupe_key);
    }
    let of = |id: &str| (flow_name(), name(id));
    let run = bench.run(workflow::ReadRun { queue: flow_name(), id: name("r") }).unwrap();
    let child = &run.steps[4].children.as_ref().unwrap().ids[0];
    for (queue, id) in [child, "fails", "step"].map(of) {
        bench.run(workflow::ReadRun { queue: queue.clone(), id: id.clone() });
        let _ = bench.try_run(workflow::ReadRunResult { queue: queue.clone(), id: id.clone() });
        assert!(bench.run(workflow::RetryRun { queue, id }));
    }
    Driver::drain(bench);
    bench.run(workflow::CancelRun { queue: flow_name(), id: name("parent") });
    bench.run(queue::FindEnded { queue: flow_name(), ids: None });
    let of_runs = schedule::Definition {
        spec: "@every 1h".to_owned(),
        time_zone: None,
        missed: schedule::Missed::Once,
        queue: flow(),
        payload: small(),
        job: EnqueueOptions::default(),
    };
    bench.run(schedule::Register::new(name("runs"), of_runs, |_, _| Some(0)).unwrap());
    let fired = bench.run(schedule::Fire(name("runs"))).unwrap();
    bench.run(queue::ReadJob(fired));
    bench.run(schedule::Unschedule(name("runs")));
    bench.now += 99 * DAY;
    bench.run(queue::Sweep(flow_name()));
    bench.now = began_at;
}
