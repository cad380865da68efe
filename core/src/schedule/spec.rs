//! When a schedule fires: `@every` intervals, and cron in a time zone.

use std::cmp::Ordering;

use croner::{
    Cron,
    errors::CronError,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
    time::{CivilDate, CivilDateTime, CivilTime, CronDateTime, Resolution, Weekday},
};
use jiff::{Timestamp, civil, tz::Offset};

use super::{cron, zone_names};
use crate::{Error, ErrorCode, Result, ZoneOffset, error::quoted, number::MAX};

const MAX_SPEC_BYTES: usize = 1_024;
const DAY_S: i64 = 86_400;

/// Comes before the stored spec of a schedule that has a key or a dedupe key. Version 0.1 would enqueue without them.
/// It cannot read such a spec, and so passes the schedule over. Without the mark, those two columns mean nothing.
pub(super) const KEYED: &str = "@keyed ";

/// A stored spec as its user gave it.
pub(crate) fn given(stored: &str) -> &str {
    stored.strip_prefix(KEYED).unwrap_or(stored)
}

/// A parsed spec.
pub(super) enum Spec<'a> {
    Every { interval_ms: i64 },
    Cron { cron: Box<Cron>, zone: Zone<'a>, doubt: Option<String> },
}

impl<'a> Spec<'a> {
    pub(super) fn parse(text: &str, zone: Zone<'a>) -> Result<Self> {
        if zone.offset_s(0).is_none() {
            return Err(zone_names::refusal(zone.name, zone.offsets));
        }
        if text.len() > MAX_SPEC_BYTES || text.contains('\0') {
            return Err(invalid(text, "it is too long or holds a NUL"));
        }
        if let ["@every", interval] = text.split_whitespace().collect::<Vec<_>>()[..] {
            let cure = "the interval must be one whole number above zero, with one unit of s, m, h or d, such as 90m";
            return parse_interval(interval).ok_or_else(|| invalid(text, cure));
        }
        let plain = cron::read(text).map_err(|why| invalid(text, &why))?;
        // Across a daylight-saving change, a wildcard hour follows real time and any other fires once.
        let rule = if plain.has_any_hour { FixedTimeRule::SingleValue } else { FixedTimeRule::All };
        let parser = CronParser::builder().seconds(Seconds::Required).year(Year::Disallowed).fixed_time_rule(rule);
        let cron = parser.build().parse(&plain.text).map_err(|cause| invalid(text, &cause.to_string()))?;
        Ok(Self::Cron { cron: Box::new(cron), zone, doubt: plain.doubt })
    }

    /// What it may have been meant to do, and does not.
    pub(super) fn doubt(self) -> Option<String> {
        match self {
            Self::Every { .. } => None,
            Self::Cron { doubt, .. } => doubt,
        }
    }

    /// The first boundary after `after`, if there is one. An interval counts from `boundary`, which
    /// is any earlier one.
    pub(super) fn next(&self, boundary: i64, after: i64) -> Option<i64> {
        match self {
            Self::Every { interval_ms } => {
                let steps = (after - boundary).div_euclid(*interval_ms) + 1;
                Some(boundary + steps * interval_ms).filter(|next| *next < MAX)
            }
            Self::Cron { cron, zone, .. } => {
                let start = Local::at(*zone, after.div_euclid(1_000))?;
                Some(cron.find_next_occurrence(&start, false).ok()?.epoch_s * 1_000)
            }
        }
    }
}

pub(super) fn invalid(spec: &str, why: &str) -> Error {
    Error::new(ErrorCode::InvalidSpec, format!("the spec {} cannot be used: {why}", quoted(spec)))
}

fn parse_interval(text: &str) -> Option<Spec<'static>> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit_ms = match unit {
        "s" => 1_000,
        "m" => 60_000,
        "h" => 3_600_000,
        "d" => DAY_S * 1_000,
        _ => return None,
    };
    let count: i64 = digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())??;
    let interval_ms = count.checked_mul(unit_ms).filter(|ms| (1..MAX).contains(ms))?;
    Some(Spec::Every { interval_ms })
}

/// A time zone, known only by its offsets. The host supplies them, so WASM ships no zone database.
#[derive(Clone, Copy)]
pub(super) struct Zone<'a> {
    pub(super) name: &'a str,
    pub(super) offsets: ZoneOffset,
}

impl Zone<'_> {
    fn offset_s(self, at_s: i64) -> Option<i64> {
        match self.name {
            "UTC" => Some(0),
            // Some hosts take bare offsets such as +02:00, and a schedule must read the same on all.
            name if name.starts_with(|c: char| c.is_ascii_alphabetic()) => (self.offsets)(name, at_s).map(i64::from),
            _ => None,
        }
    }
}

/// An instant with its wall clock time, as the cron search needs it.
#[derive(Clone)]
struct Local<'a> {
    zone: Zone<'a>,
    epoch_s: i64,
    wall: civil::DateTime,
}

impl<'a> Local<'a> {
    fn at(zone: Zone<'a>, epoch_s: i64) -> Option<Self> {
        let wall = Offset::UTC.to_datetime(Timestamp::from_second(epoch_s + zone.offset_s(epoch_s)?).ok()?);
        Some(Self { zone, epoch_s, wall })
    }

    fn resolve(&self, wall: CivilDateTime) -> Option<Resolution<Self>> {
        let part = |value: u32| i8::try_from(value).ok();
        let date = civil::Date::new(i16::try_from(wall.year()).ok()?, part(wall.month())?, part(wall.day())?).ok()?;
        let wall =
            date.to_datetime(civil::Time::new(part(wall.hour())?, part(wall.minute())?, part(wall.second())?, 0).ok()?);
        let as_utc = Offset::UTC.to_timestamp(wall).ok()?.as_second();
        // The offsets a day to either side are the only two that can apply.
        let under_offset_at =
            |at_s| Self::at(self.zone, as_utc - self.zone.offset_s(at_s)?).filter(|local| local.wall == wall);
        Some(match (under_offset_at(as_utc - DAY_S), under_offset_at(as_utc + DAY_S)) {
            (Some(first), Some(second)) if first.epoch_s != second.epoch_s => Resolution::Ambiguous(first, second),
            (Some(only), _) | (_, Some(only)) => Resolution::Single(only),
            (None, None) => Resolution::Gap,
        })
    }
}

impl CronDateTime for Local<'_> {
    fn to_civil(&self) -> CivilDateTime {
        let wall = self.wall;
        let part = |value: i8| u32::from(value.unsigned_abs());
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(wall.year().into(), part(wall.month()), part(wall.day())),
            CivilTime::from_parts_unchecked(part(wall.hour()), part(wall.minute()), part(wall.second())),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.wall.weekday().to_sunday_zero_offset().unsigned_abs().into())
    }

    fn resolve_civil(&self, wall: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        self.resolve(wall).ok_or(CronError::InvalidDate)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        Self::at(self.zone, self.epoch_s.checked_add(seconds)?)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.epoch_s.cmp(&other.epoch_s)
    }
}
