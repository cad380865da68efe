//! What one seed stands for.

use quaystore_core::{queue::Settings, rate::Rate};

pub const MAX_ATTEMPTS: i64 = 3;
pub const QUEUES: [&str; 2] = ["a", "b"];
/// Jobs are enqueued, and faults come from outside, only until then.
pub const FAULTS_END_MS: f64 = 20_000.0;
pub const TIMEOUT_MS: i64 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handler {
    Returns,
    ThrowsOnce,
    Throws,
    /// It ignores its signal too.
    Hangs,
    Kills,
    CannotBeAcked,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub at: f64,
    pub queue: &'static str,
    pub key: Option<String>,
    pub delay_ms: Option<i64>,
    pub handler: Handler,
    pub takes_ms: f64,
}

pub struct Scenario {
    pub random: fastrand::Rng,
    pub has_outside_faults: bool,
    pub processes: usize,
    pub concurrency: i64,
    pub prefetch: Option<i64>,
    pub threads: usize,
    /// Set if handlers take bundles. Each job of one still ends in its own way and time.
    pub bundle_size: Option<i64>,
    /// Whether a process's end is known at once, as a tab's is.
    pub marks_claims: bool,
    pub settings: [Settings; 2],
    /// The latest first.
    pub jobs: Vec<Job>,
}

impl Scenario {
    pub fn draw(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let slow_share = [0.0, 0.05, 0.5][random.usize(..3)];
        let mut jobs: Vec<_> = (0..random.usize(20..200)).map(|_| draw_job(&mut random, slow_share)).collect();
        // Two that kill could share a crash before either is a suspect, so there is at most one.
        if random.bool() {
            jobs[0].handler = Handler::Kills;
        }
        jobs.sort_by(|a, b| b.at.total_cmp(&a.at));
        Self {
            has_outside_faults: random.bool(),
            processes: random.usize(1..=3),
            concurrency: [1, 2, 8][random.usize(..3)],
            prefetch: [None, Some(0), Some(5)][random.usize(..3)],
            threads: random.usize(1..=2),
            bundle_size: seed.is_multiple_of(4).then_some(5),
            marks_claims: random.bool(),
            settings: [draw_settings(&mut random), draw_settings(&mut random)],
            jobs,
            random,
        }
    }
}

fn draw_job(random: &mut fastrand::Rng, slow_share: f64) -> Job {
    let handler = match random.u32(..100) {
        0..4 => Handler::ThrowsOnce,
        4..6 => Handler::Throws,
        6..8 => Handler::Hangs,
        8..10 => Handler::CannotBeAcked,
        _ => Handler::Returns,
    };
    Job {
        // Most come in two bursts, so that there is a backlog.
        at: [0.0, 9_000.0, random.f64() * FAULTS_END_MS][random.usize(..3)],
        queue: QUEUES[random.usize(..2)],
        key: random.bool().then(|| random.u8(..4).to_string()),
        delay_ms: (random.u8(..5) == 0).then(|| random.i64(1..3_000)),
        handler,
        takes_ms: if random.f64() < slow_share { random.f64() * 3_000.0 } else { random.f64() * 2.0 },
    }
}

fn draw_settings(random: &mut fastrand::Rng) -> Settings {
    let plain = Settings {
        max_attempts: Some(Some(MAX_ATTEMPTS)),
        visibility_ms: Some(Some([1_000, 10_000][random.usize(..2)])),
        backoff_base_ms: Some(Some(200)),
        ..Settings::default()
    };
    match random.u8(..8) {
        0 => Settings { ordered: Some(true), ..plain },
        1 => Settings { max_running_per_key: Some(Some(2)), ..plain },
        2 => Settings { max_running: Some(Some(3)), ..plain },
        3 => Settings { rate_per_key: Some(Rate::new(3, 500).ok()), ..plain },
        _ => plain,
    }
}
