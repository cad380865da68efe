//! How long a job waits before its next attempt.

/// `min(base * 2^(attempts - 1), max)`.
pub(crate) fn longest_delay_ms(attempts: i64, base_ms: i64, max_ms: i64) -> i64 {
    let doublings = (attempts - 1).clamp(0, 62);
    base_ms.saturating_mul(1 << doublings).min(max_ms)
}

/// A uniform draw from the upper half of the longest delay, so that jobs which failed together run apart.
pub(crate) fn jittered_ms(longest_ms: i64, random: &mut fastrand::Rng) -> i64 {
    let longest_ms = longest_ms.max(0);
    random.i64(longest_ms - longest_ms / 2..=longest_ms)
}
