//! Bringing back schedules that a clock which was far ahead has moved into the future.
//!
//! Such a clock moves every schedule past its own time. So once it is corrected, the soonest and the latest
//! schedules show it, and only those are examined.

use super::spec::{self, Spec, Zone};
use crate::{
    Context, Executor, Name, Result, Topic, ZoneOffset,
    clock_fault::{self, TOLERANCE_MS},
    number::MAX,
    sql::{Row, params, statement},
};

/// How many schedules are examined at each end.
const SAMPLE: i64 = 16;

statement! {
    LATEST(after, limit)
    both: "
        SELECT name, spec, time_zone, next_at FROM quaystore_schedules {sqlite INDEXED BY quaystore_schedules_due}
        WHERE paused = 0 AND next_at > :after AND next_at < :never ORDER BY next_at DESC LIMIT :limit"
}

statement! {
    SOONEST(after, limit)
    both: "
        SELECT name, spec, time_zone, next_at FROM quaystore_schedules {sqlite INDEXED BY quaystore_schedules_due}
        WHERE paused = 0 AND next_at > :after AND next_at < :never ORDER BY next_at LIMIT :limit"
}

statement! {
    /// `+ 0` makes the planner find it by its name, and not by the index of due schedules.
    BRING_BACK(name, was_at, next_at)
    both: "UPDATE quaystore_schedules SET next_at = :next_at WHERE name = :name AND next_at + 0 = :was_at"
}

/// A schedule's next time, and what it was worked out from.
pub(super) struct Upcoming {
    pub(super) name: Name,
    pub(super) spec: String,
    pub(super) time_zone: String,
    pub(super) next_at: i64,
}

impl Upcoming {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self { name: row.name()?, spec: row.text()?, time_zone: row.text()?, next_at: row.int()? })
    }

    /// When it should next fire, if it has been moved past a boundary that is still far off.
    fn corrected(&self, now: i64, offsets: ZoneOffset) -> Option<i64> {
        let spec = Spec::parse(spec::given(&self.spec), Zone { name: &self.time_zone, offsets }).ok()?;
        let far_boundary = spec.next(self.next_at, now + TOLERANCE_MS)?;
        let was_passed = far_boundary < self.next_at && clock_fault::is_from_the_future(self.next_at, now);
        if was_passed { spec.next(self.next_at, now) } else { None }
    }

    async fn bring_back<E: Executor>(&self, cx: &mut Context<E>, next_at: i64) -> Result<bool> {
        if cx.execute(&BRING_BACK, params![&self.name, self.next_at, next_at]).await? == 0 {
            return Ok(false);
        }
        let detail = "this schedule had been moved far into the future; it goes on from its next boundary";
        cx.report(clock_fault::event(&self.name, detail).delay_ms(self.next_at - next_at));
        cx.wake(Topic::Schedules);
        Ok(true)
    }
}

/// Puts right those of `schedules` that need it, and gives their new times.
///
/// On Postgres an operation reads the time first and its rows later. If it stalled in between, a schedule that others
/// have rightly moved on seems to lie in the future, and bringing it back would fire its boundaries again. So there
/// the operation is cut short, and acts only if its next step, with a fresh time, finds the same.
pub(super) async fn recover<E: Executor>(cx: &mut Context<E>, schedules: &[Upcoming]) -> Result<Vec<i64>> {
    let now = cx.now().await?;
    let offsets = cx.inputs.zone_offset;
    let wrong: Vec<_> = schedules.iter().filter_map(|one| Some((one, one.corrected(now, offsets)?))).collect();
    if cx.on_postgres() && !wrong.is_empty() {
        let checksum = wrong.iter().fold(0, |sum, (schedule, _)| (sum + schedule.next_at) % MAX);
        if cx.effects.progress.seen_in_future.replace(checksum) != Some(checksum) {
            cx.effects.cut_short = true;
            return Ok(Vec::new());
        }
    }
    let mut times = Vec::new();
    for (schedule, next_at) in wrong {
        if schedule.bring_back(cx, next_at).await? {
            times.push(next_at);
        }
    }
    Ok(times)
}

/// Some of the schedules that need to [`recover`].
pub(super) async fn find<E: Executor>(cx: &mut Context<E>) -> Result<Vec<Upcoming>> {
    let now = cx.now().await?;
    let params = params![now + TOLERANCE_MS, SAMPLE];
    let mut sample = cx.query(&LATEST, params).await?.map(Upcoming::read)?;
    if sample.len() as i64 == SAMPLE {
        sample.extend(cx.query(&SOONEST, params).await?.map(Upcoming::read)?);
    }
    sample.retain(|schedule| schedule.corrected(now, cx.inputs.zone_offset).is_some());
    Ok(sample)
}
