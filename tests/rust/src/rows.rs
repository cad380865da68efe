//! Reads the notation that `tests/contract/README.md` describes.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

pub const START_MS: i64 = 1_800_000_000_000;

/// What `Infinity` is read as.
pub const INFINITY: i64 = i64::MAX;

pub struct Row {
    pub name: String,
    pub steps: Vec<Step>,
}

pub enum Step {
    Begin,
    End { commits: bool },
    Call(Call),
}

pub struct Call {
    pub line: String,
    pub name: Option<String>,
    pub target: String,
    pub within: bool,
    pub method: String,
    pub args: Value,
    /// A value, or an error's code.
    pub expected: Option<Result<Value, String>>,
}

fn value(text: &str) -> Value {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"("(?:[^"\\]|\\.)*")(?:\*(\d+))?|@([\dT:-]+Z)|\bT\b([+-]\d+)?|([A-Za-z_][\w.]*)(:)?"#).unwrap()
    });
    let json = TOKEN.replace_all(text, |found: &Captures| {
        let part = |index| found.get(index).map(|part| part.as_str());
        match (part(1), part(3), part(5)) {
            (Some(string), ..) => {
                let times = part(2).map_or(1, |times| times.parse().unwrap());
                json!(serde_json::from_str::<String>(string).unwrap().repeat(times)).to_string()
            }
            (_, Some(instant), _) => instant.parse::<jiff::Timestamp>().unwrap().as_millisecond().to_string(),
            (.., None) => (START_MS + part(4).map_or(0, |offset| offset.parse().unwrap())).to_string(),
            (.., Some(word)) if part(6).is_some() => format!("\"{word}\":"),
            (.., Some("Infinity")) => INFINITY.to_string(),
            (.., Some(word @ ("true" | "false" | "null"))) => word.to_owned(),
            (.., Some(word)) => json!({ "$": word }).to_string(),
        }
    });
    serde_json::from_str(&json).unwrap_or_else(|error| panic!("cannot read {text}: {error}"))
}

pub fn step(line: &str) -> Step {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:(\w+) = )?([\w.]+?)(\.within\(tx\))?\.(\w+)\((.*?)\)(?: -> (.*))?$").unwrap()
    });
    match line {
        "transaction" => return Step::Begin,
        "commit" | "rollback" => return Step::End { commits: line == "commit" },
        _ => {}
    }
    let found = CALL.captures(line).unwrap_or_else(|| panic!("cannot read the step: {line}"));
    let part = |index| found.get(index).map(|part| part.as_str());
    Step::Call(Call {
        line: line.to_owned(),
        name: part(1).map(str::to_owned),
        target: found[2].to_owned(),
        within: part(3).is_some(),
        method: found[4].to_owned(),
        args: value(&format!("[{}]", &found[5])),
        expected: part(6)
            .map(|text| text.strip_prefix("throws ").map_or_else(|| Ok(value(text)), |code| Err(code.to_owned()))),
    })
}

pub fn parse(text: &str) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match line.strip_prefix("## ") {
            Some(name) => rows.push(Row { name: name.to_owned(), steps: Vec::new() }),
            None => rows.last_mut().unwrap().steps.push(step(line)),
        }
    }
    rows
}

pub fn matches(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Number(number), Value::Object(bounds)) => match (number.as_i64(), bounds.get("between")) {
            (number, Some(range)) => (range[0].as_i64()..=range[1].as_i64()).contains(&number),
            (number, None) => bounds.get("above").is_some_and(|least| number > least.as_i64()),
        },
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| matches(a, e))
        }
        (Value::Object(actual), Value::Object(expected)) => {
            expected.iter().all(|(key, expected)| actual.get(key).is_some_and(|actual| matches(actual, expected)))
        }
        _ => actual == expected,
    }
}
