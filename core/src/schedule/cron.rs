//! Cron as people write it, checked and put in the plain form that the search for a boundary takes.
//!
//! Whatever the common dialects agree on is taken. Where they differ, the refusal names the field and the cure.

use std::result::Result;

use crate::error::quoted;

/// Why a spec cannot be used.
type Refusal = String;

struct Field {
    label: &'static str,
    least: u16,
    most: u16,
    /// After how many values it comes round again.
    period: u16,
    /// The names of its values, from the least.
    names: &'static [&'static str],
}

const fn numbers(label: &'static str, least: u16, most: u16) -> Field {
    Field { label, least, most, period: most - least + 1, names: &[] }
}

const MONTHS: [&str; 12] = [
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];
const WEEKDAYS: [&str; 7] = ["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"];

const FIELDS: [Field; 6] = [
    numbers("second", 0, 59),
    numbers("minute", 0, 59),
    numbers("hour", 0, 23),
    numbers("day of the month", 1, 31),
    Field { names: &MONTHS, ..numbers("month", 1, 12) },
    // Sunday is both 0 and 7.
    Field { names: &WEEKDAYS, period: 7, ..numbers("weekday", 0, 7) },
];
const HOUR: usize = 2;
const DAY: usize = 3;
const WEEKDAY: usize = 5;

/// A cron spec that has been checked.
pub(super) struct Plain {
    /// Six fields, with numbers for names, and with no range that wraps.
    pub(super) text: String,
    /// Whether the hour starts with `*`, or with a step that means the same.
    pub(super) has_any_hour: bool,
    /// What it may have been meant to do, and does not.
    pub(super) doubt: Option<String>,
}

pub(super) fn read(spec: &str) -> Result<Plain, Refusal> {
    let upper = spec.to_ascii_uppercase();
    let written: Vec<_> = upper.split_whitespace().collect();
    let texts = six_fields(&written)?;
    let has_quartz_sign = texts[DAY].contains(['?', 'L', 'W']) || texts[WEEKDAY].contains(['?', 'L', '#']);
    let mut reader = Reader { is_quartz: has_quartz_sign || written.len() == 7, doubt: None };
    let mut plain = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        let in_field = |why| format!("the {} field {} {why}", FIELDS[index].label, quoted(text));
        plain.push(reader.field(index, text).map_err(in_field)?);
    }
    let has_any_hour = plain[HOUR].starts_with('*');
    Ok(Plain { text: plain.join(" "), has_any_hour, doubt: reader.doubt })
}

fn six_fields<'a>(written: &[&'a str]) -> Result<[&'a str; 6], Refusal> {
    let refuse = |why: &str| Err(why.to_owned());
    match *written {
        ["@HOURLY"] => Ok(["0", "0", "*", "*", "*", "*"]),
        ["@DAILY" | "@MIDNIGHT"] => Ok(["0", "0", "0", "*", "*", "*"]),
        ["@WEEKLY"] => Ok(["0", "0", "0", "*", "*", "SUN"]),
        ["@MONTHLY"] => Ok(["0", "0", "0", "1", "*", "*"]),
        ["@YEARLY" | "@ANNUALLY"] => Ok(["0", "0", "0", "1", "1", "*"]),
        [first, ..] if first.starts_with('@') => {
            refuse("write @every <n><s|m|h|d>, @hourly, @daily, @weekly, @monthly or @yearly, and nothing more")
        }
        [first, ..] if first.contains("TZ=") => refuse("give the zone as timeZone, and not in the spec"),
        [_, _, "?", _, _, _] | [_, _, _, _, "?", _] => {
            refuse("it seems to end with a year, as on AWS, but six fields start with the second; drop the last field")
        }
        [minute, hour, day, month, weekday] => Ok(["0", minute, hour, day, month, weekday]),
        [second, minute, hour, day, month, weekday] | [second, minute, hour, day, month, weekday, "*"] => {
            Ok([second, minute, hour, day, month, weekday])
        }
        [_, _, _, _, _, _, _] => refuse("its seventh field, the year, can only be *; for one run, enqueue with runAt"),
        _ => refuse("it has the wrong number of fields; write [second] minute hour day month weekday, or @every 10m"),
    }
}

struct Reader {
    /// Whether it has a sign of Quartz's, which counts weekdays from Sunday = 1.
    is_quartz: bool,
    doubt: Option<String>,
}

impl Reader {
    fn field(&mut self, index: usize, text: &str) -> Result<String, Refusal> {
        if text == "?" && matches!(index, DAY | WEEKDAY) {
            return Ok("*".to_owned());
        }
        let entries: Result<Vec<_>, _> = text.split(',').map(|entry| self.entry(index, entry)).collect();
        Ok(entries?.join(","))
    }

    fn entry(&mut self, index: usize, text: &str) -> Result<String, Refusal> {
        match index {
            DAY if matches!(text, "L" | "LW") => Ok(text.to_owned()),
            DAY if let Some(day) = text.strip_suffix('W') => Ok(format!("{}W", self.value(DAY, day)?)),
            WEEKDAY if let Some((day, nth)) = text.split_once('#') => {
                if !matches!(nth, "1" | "2" | "3" | "4" | "5" | "L") {
                    return Err("must have 1 to 5 after #, or L for the last".to_owned());
                }
                Ok(format!("{}#{nth}", self.value(WEEKDAY, day)?))
            }
            WEEKDAY if let Some(day) = text.strip_suffix('L') => Ok(format!("{}#L", self.value(WEEKDAY, day)?)),
            _ => self.range(index, text),
        }
    }

    fn range(&mut self, index: usize, text: &str) -> Result<String, Refusal> {
        let field = &FIELDS[index];
        let (range, step) = match text.split_once('/') {
            Some((range, step)) => (range, Some(self.step(field, step)?)),
            None => (text, None),
        };
        let (first, last) = match (range, range.split_once('-'), step) {
            ("*", _, None) => return Ok("*".to_owned()),
            ("*" | "", _, Some(step)) => return Ok(format!("*/{step}")),
            ("0", _, Some(step)) if index == HOUR => return Ok(format!("*/{step}")),
            (_, None, None) => return Ok(self.value(index, range)?.to_string()),
            (_, None, Some(_)) if index == WEEKDAY => {
                return Err(
                    "has a step with no end, and dialects differ on where the week ends; list the days".to_owned()
                );
            }
            (_, None, Some(_)) => (self.value(index, range)?, field.most),
            (_, Some((first, last)), _) => self.ends(index, first, last)?,
        };
        if first <= last {
            return Ok(format!("{first}-{last}/{}", step.unwrap_or(1)));
        }
        if index == DAY && step.is_some_and(|step| step > 1) {
            return Err("steps over the end of the month, whose length varies; list the days".to_owned());
        }
        let values = (first..=last + field.period).step_by(step.unwrap_or(1).into());
        let values: Vec<_> =
            values.map(|value| ((value - field.least) % field.period + field.least).to_string()).collect();
        Ok(values.join(","))
    }

    fn ends(&self, index: usize, first: &str, last: &str) -> Result<(u16, u16), Refusal> {
        // `MON-SUN` ends on day 7, and so does `0-SUN`, which version 0.1 read as the whole week.
        let ends_the_week = index == WEEKDAY && last.starts_with("SUN") && !first.starts_with("SUN");
        let (first, last) = (self.value(index, first)?, self.value(index, last)?);
        Ok((first, if ends_the_week { 7 } else { last }))
    }

    fn step(&mut self, field: &Field, text: &str) -> Result<u16, Refusal> {
        let step = number(text).filter(|step| *step > 0).ok_or("must have a whole number above zero after /")?;
        if step > field.period {
            self.doubt = Some(format!(
                "a step counts within its field and then starts again, so /{step} in the {} field fires only at its \
                 first value; for a longer interval write @every <n><s|m|h|d>",
                field.label
            ));
        }
        Ok(step)
    }

    fn value(&self, index: usize, text: &str) -> Result<u16, Refusal> {
        let Field { least, most, names, .. } = FIELDS[index];
        let named = (least..).zip(names).find(|(_, name)| text.len() >= 3 && name.starts_with(text));
        match (named, number(text)) {
            (Some((value, _)), _) => Ok(value),
            (_, Some(_)) if index == WEEKDAY && self.is_quartz => {
                Err("has a number, but with ?, L, W, # or a year it is Quartz's form, which counts from Sunday = 1; \
                 write the day's name, such as MON"
                    .to_owned())
            }
            (_, Some(value)) if (least..=most).contains(&value) => Ok(value),
            _ => {
                let or_names = names.get(1).map(|name| format!(" or names such as {}", &name[..3])).unwrap_or_default();
                Err(format!("must hold numbers from {least} to {most}{or_names}, in lists, ranges and steps"))
            }
        }
    }
}

fn number(text: &str) -> Option<u16> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}
