//! Processes that do what their workers' steps say, as a shell would, and the checks made along the way.

use std::collections::{BTreeMap, BTreeSet};

use quaystore_core::{
    ErrorText, Topic,
    queue::{self, EnqueueOptions, Queue, QueueOptions},
    worker::{Bundling, Ending, MoreToStart, Now, Options, Planner, Settled, SuspectTurn, Worker, WorkerBatch},
};
use serde_json::json;

use crate::{
    scenario::{FAULTS_END_MS, Handler, MAX_ATTEMPTS, QUEUES, Scenario, TIMEOUT_MS},
    support::{Bench, name, payloads},
};

/// Once the faults have stopped, the fleet gets this many steps for each job, and this much time.
const STEPS_PER_JOB: usize = 400;
const MS_PER_JOB: f64 = 5_000.0;

#[derive(Debug)]
pub struct Record {
    pub handler: Handler,
    takes_ms: f64,
    pub calls: i64,
    pub returns: i64,
}

struct Shell {
    process: usize,
    queue: &'static str,
    worker: Worker,
    step_at: f64,
    next_ticket: u64,
    waiting: BTreeMap<u64, queue::Job>,
    /// By ticket: the job's id, and when its handler ends.
    running: BTreeMap<u64, (i64, f64)>,
    /// The tickets of each call of a handler that has not ended.
    calls: Vec<Vec<u64>>,
    /// The batch under way, and when it reaches the database.
    batch: Option<(WorkerBatch, f64)>,
}

pub struct Fleet {
    pub scenario: Scenario,
    pub records: BTreeMap<i64, Record>,
    /// The kinds of thing that have happened.
    pub seen: BTreeSet<&'static str>,
    bench: Bench,
    now: f64,
    shells: Vec<Shell>,
    enqueued: usize,
    last_process: usize,
    outage_until: f64,
    /// For each ordered line, the job that last started.
    heads: BTreeMap<(&'static str, String), i64>,
}

impl Fleet {
    pub fn new(scenario: Scenario) -> Self {
        let mut bench = Bench::new();
        for (queue, settings) in QUEUES.into_iter().zip(scenario.settings) {
            bench.run(queue::Configure::new(name(queue), settings).unwrap());
        }
        let mut fleet = Self {
            scenario,
            records: BTreeMap::new(),
            seen: BTreeSet::new(),
            bench,
            now: 0.0,
            shells: Vec::new(),
            enqueued: 0,
            last_process: 0,
            outage_until: 0.0,
            heads: BTreeMap::new(),
        };
        (0..fleet.scenario.processes).for_each(|_| fleet.start_process());
        fleet
    }

    fn time(&self) -> Now {
        Now { real: self.now, store: self.now }
    }

    fn start_process(&mut self) {
        self.last_process += 1;
        let options = Options {
            bundling: self.scenario.bundle_size.map(|size| Bundling::new(Some(size), Some(400)).unwrap()),
            timeout_ms: Some(TIMEOUT_MS),
            prefetch: self.scenario.prefetch,
            threads: Some(self.scenario.threads),
            holder: self.scenario.marks_claims.then(|| name(&self.last_process.to_string())),
            suspect_turn: SuspectTurn::default(),
            monitor_id: None,
        };
        for (index, queue) in QUEUES.into_iter().enumerate() {
            let options =
                Options { monitor_id: Some((self.last_process * QUEUES.len() + index) as i64), ..options.clone() };
            // With so slow a safety poll, a lost wake shows as a queue that does not drain in time.
            let planner = Planner::new(name(queue), None, self.scenario.concurrency, 1 << 40).unwrap();
            self.shells.push(Shell {
                process: self.last_process,
                queue,
                worker: Worker::new(planner.with(options).unwrap(), true, self.time()),
                step_at: self.now,
                next_ticket: 0,
                waiting: BTreeMap::new(),
                running: BTreeMap::new(),
                calls: Vec::new(),
                batch: None,
            });
        }
    }

    fn crash(&mut self, process: usize) {
        self.seen.insert("crash");
        self.shells.retain(|shell| shell.process != process);
        self.start_process();
        let live_tabs = Some(self.shells.iter().map(|shell| shell.process.to_string()).collect());
        self.bench.run(queue::LapseAbandoned { live_tabs });
        self.wake(&QUEUES.map(|queue| Topic::Queue(name(queue))));
    }

    fn wake(&mut self, topics: &[Topic]) {
        let now = self.time();
        for shell in self.shells.iter_mut().filter(|shell| topics.contains(&Topic::Queue(name(shell.queue)))) {
            shell.worker.woken(now);
            shell.step_at = now.real;
        }
    }

    fn count(&self, sql: &str) -> i64 {
        self.bench.connection.prepare_cached(sql).unwrap().query_row([], |row| row.get(0)).unwrap()
    }

    /// `None` if the job is gone.
    pub fn error_of_dead(&self, id: i64) -> Option<String> {
        self.bench
            .connection
            .query_row("SELECT last_error FROM quaystore_jobs WHERE id = ?", [id], |row| row.get(0))
            .ok()
    }

    pub fn run_until_drained(&mut self) {
        while self.now < FAULTS_END_MS {
            self.next_event();
        }
        let jobs = self.scenario.jobs.len();
        let mut steps = 0;
        while self.enqueued < jobs || self.count("SELECT count(*) FROM quaystore_jobs WHERE state <> 'dead'") > 0 {
            self.next_event();
            steps += 1;
            assert!(steps < STEPS_PER_JOB * jobs, "the queues have not drained after {steps} steps");
            assert!(self.now < FAULTS_END_MS + MS_PER_JOB * jobs as f64, "the queues have not drained in time");
        }
        if !self.scenario.has_outside_faults {
            assert_eq!(self.count("SELECT count(*) FROM quaystore_claim_marks"), 0, "a mark was left behind");
        }
    }

    fn next_event(&mut self) {
        let next_job = self.scenario.jobs.iter().rev().nth(self.enqueued).cloned();
        let due_at = |shell: &Shell| {
            let ends = shell.running.values().map(|(_, at)| *at);
            ends.chain(shell.batch.as_ref().map(|(_, at)| *at)).fold(shell.step_at, f64::min)
        };
        let (index, at) = self.shells.iter().map(due_at).enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        let next_job = next_job.filter(|job| job.at <= at);
        self.now = self.now.max(next_job.as_ref().map_or(at, |job| job.at));
        self.bench.now = self.now as i64;
        self.bench.commits.clear();

        if let Some(job) = next_job {
            let mut batch = queue::Enqueue::new(Queue::new(name(job.queue), QueueOptions::default()).unwrap());
            let options =
                EnqueueOptions { key: job.key.as_deref().map(name), delay_ms: job.delay_ms, ..Default::default() };
            batch.add(payloads(1), options).unwrap();
            let record = Record { handler: job.handler, takes_ms: job.takes_ms, calls: 0, returns: 0 };
            self.records.insert(self.bench.run(batch)[0], record);
            self.enqueued += 1;
            return self.wake(&[Topic::Queue(name(job.queue))]);
        }
        if self.is_faulty(0.002) {
            return self.crash(self.shells[index].process);
        }
        let now = self.now;
        let shell = &mut self.shells[index];
        if let Some((batch, _)) = shell.batch.take_if(|(_, at)| *at <= now) {
            self.answer(index, batch);
        } else if let Some((ticket, (id, _))) = shell.running.extract_if(.., |_, (_, at)| *at <= now).next() {
            if self.records[&id].handler == Handler::Kills {
                return self.crash(self.shells[index].process);
            }
            self.finish(index, ticket, id);
        }
        self.step(index);
    }

    fn is_faulty(&mut self, chance: f64) -> bool {
        self.scenario.has_outside_faults && self.now < FAULTS_END_MS && self.scenario.random.f64() < chance
    }

    fn finish(&mut self, index: usize, ticket: u64, id: i64) {
        let now = self.time();
        let record = self.records.get_mut(&id).unwrap();
        let throws = record.handler == Handler::Throws || (record.handler == Handler::ThrowsOnce && record.calls == 1);
        record.returns += i64::from(!throws);
        let ending = if throws { Ending::Threw(ErrorText::new("thrown")) } else { Ending::Returned(Ok(None)) };
        self.shells[index].worker.finished(ticket, ending, Settled::No, now);
    }

    fn answer(&mut self, index: usize, batch: WorkerBatch) {
        let now = self.time();
        if self.is_faulty(0.01) {
            self.seen.insert("outage");
            self.outage_until = self.now + self.scenario.random.f64() * 3_000.0;
        }
        let is_refused = |settlement: &serde_json::Value| {
            let id = settlement[0][0].as_i64().unwrap();
            settlement[1].get("Ack").is_some() && self.records[&id].handler == Handler::CannotBeAcked
        };
        if json!(batch)["settle"].as_array().unwrap().iter().any(is_refused) {
            return self.shells[index].worker.failed("a trigger refuses", now);
        }
        if self.now < self.outage_until {
            return self.shells[index].worker.failed("the database is down", now);
        }

        let slots = json!(batch)["slots"].as_u64().unwrap();
        let (report, jobs) = self.bench.run(batch);
        let effects = std::mem::take(&mut self.bench.effects);
        self.seen.extend(effects.events.iter().map(|event| event.kind.as_str()));
        self.seen.extend((jobs.len() as u64 > slots).then_some("prefetched"));
        self.seen.extend((json!(report)["met_suspect"] == true && !jobs.is_empty()).then_some("ran alone"));
        self.check_controls(self.shells[index].queue, &jobs);
        if self.is_faulty(0.01) {
            self.shells[index].worker.failed("the answer was lost", now);
        } else {
            let shell = &mut self.shells[index];
            for job in jobs {
                shell.waiting.insert(shell.next_ticket, job);
                shell.next_ticket += 1;
            }
            shell.worker.reported(&report, now);
        }
        self.wake(&effects.wakes);
    }

    fn check_controls(&mut self, queue: &'static str, claimed: &[queue::Job]) {
        let settings = self.scenario.settings[usize::from(queue == QUEUES[1])];
        let running = format!("FROM quaystore_jobs WHERE queue = '{queue}' AND state = 'running'");
        if let Some(most) = settings.max_running.flatten() {
            assert!(self.count(&format!("SELECT count(*) {running}")) <= most);
        }
        if let Some(most) = settings.ordered.map(i64::from).or(settings.max_running_per_key.flatten()) {
            let fullest = format!("SELECT coalesce(max(n), 0) FROM (SELECT count(key) AS n {running} GROUP BY key)");
            assert!(self.count(&fullest) <= most);
        }
        for job in claimed.iter().filter(|job| settings.ordered.is_some() && job.key.is_some()) {
            let before = self.heads.insert((queue, job.key.clone().unwrap()), job.id);
            assert!(before <= Some(job.id), "job {} started after job {before:?} of its line", job.id);
        }
    }

    fn step(&mut self, index: usize) {
        let now = self.time();
        let shell = &mut self.shells[index];
        let step = shell.worker.step(now);
        let plan = step.plan;
        self.seen.extend(plan.events.iter().map(|event| event.kind.as_str()));
        for ticket in plan.discard {
            shell.waiting.remove(&ticket).unwrap();
        }
        for ticket in plan.timed_out {
            shell.running.remove(&ticket).unwrap();
        }
        assert!(plan.signal.is_empty() || self.scenario.has_outside_faults, "a claim was lost with nothing wrong");
        let most = self.scenario.bundle_size.unwrap_or(1) as usize;
        shell.calls.retain(|call| call.iter().any(|ticket| shell.running.contains_key(ticket)));
        shell.calls.extend(plan.start.chunks(most).map(<[u64]>::to_vec));
        assert!(most == 1 || plan.start.len() <= most, "two bundles were started as one");
        self.seen.extend((most > 1 && plan.start.len() == most).then_some("full bundle"));
        for ticket in plan.start {
            let job = shell.waiting.remove(&ticket).unwrap();
            assert!(job.attempts <= MAX_ATTEMPTS);
            let record = self.records.get_mut(&job.id).unwrap();
            record.calls += 1;
            let takes_ms = if record.handler == Handler::Hangs { f64::INFINITY } else { record.takes_ms };
            shell.running.insert(ticket, (job.id, now.real + takes_ms));
        }
        assert!(shell.calls.len() as i64 <= self.scenario.concurrency);
        if let Some(batch) = plan.batch {
            shell.batch = Some((batch, now.real + 0.1 + self.scenario.random.f64() * 3.0));
        }
        // A moment late, as a real timer is.
        shell.step_at = step.again_at.map_or(f64::INFINITY, |at| at.max(now.real) + 0.001);
        if plan.more_to_start != MoreToStart::No {
            shell.worker.resume_starts();
            shell.step_at = now.real + 0.01;
        }
    }
}
