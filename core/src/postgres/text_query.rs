//! Statements that take only text and give only text.
//!
//! Drivers send no types, differ on `bigint` and arrays, and let the application replace their parsers. Some give no
//! count of changed rows, or cannot read a `void`. A statement in this form meets none of that.

use std::{
    fmt::Write,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use crate::{
    Result,
    sql::{
        Bound, Param, SchemaName,
        token::{self, Kind, not_understood},
    },
};

/// In the message of the failure with which a [fenced](Wanted::is_fenced) statement undoes itself.
pub(super) const OUTSIDE_THE_FENCE: &str = "is not the transaction that quaystore was given";

/// What a statement is to give.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// Its rows, or else their count.
    pub(super) rows: bool,
    /// Whether the cell starts with a stamp of its transaction. The statement then takes one more value, and fails if
    /// that is any other stamp.
    pub(super) is_fenced: bool,
}

/// What decides a statement's text besides its key: the types of its values, and what is wanted of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape(u128);

impl Shape {
    pub(super) fn of(bound: Bound<'_>, wanted: Wanted) -> Self {
        debug_assert!(bound.values().count() < 64, "each value takes two bits");
        let two_bits = |param| match param {
            Param::Int(_) => 0,
            Param::Text(_) => 1,
            Param::Ints(_) => 2,
            Param::Texts(_) => 3,
        };
        let flags = u128::from(wanted.rows) << 1 | u128::from(wanted.is_fenced);
        Self(bound.values().fold(flags, |shape, param| shape << 2 | two_bits(param)))
    }
}

#[derive(Debug)]
pub(super) struct TextStatement {
    pub(super) sql: Arc<str>,
    /// It is made from the text, because a pooler may hand us a session in which another client has prepared it.
    pub(super) name: Arc<str>,
    /// For each of its placeholders, which of the bound values that stands for.
    used: Vec<usize>,
}

impl TextStatement {
    pub(super) fn new(bound: Bound<'_>, schema: &SchemaName, wanted: Wanted) -> Result<Self> {
        let params: Vec<_> = bound.values().collect();
        let (sql, used) = with_casts(&bound.postgres(schema)?, &params)?;
        let fence = if wanted.is_fenced { fence(used.len() + 1) } else { String::new() };
        let sql = giving_one_cell(&sql, wanted.rows, &fence)?;
        let mut hasher = DefaultHasher::new();
        sql.hash(&mut hasher);
        Ok(Self { sql: sql.into(), name: format!("quaystore_{:x}", hasher.finish()).into(), used })
    }

    pub(super) fn values(&self, bound: Bound<'_>) -> Vec<Option<String>> {
        let params: Vec<_> = bound.values().collect();
        self.used.iter().map(|index| params.get(*index).copied().and_then(as_text)).collect()
    }
}

/// Casts each placeholder from text, and numbers them without gaps: Postgres can find no type for one that is unused.
fn with_casts(sql: &str, params: &[Param<'_>]) -> Result<(String, Vec<usize>)> {
    let mut cast = String::with_capacity(sql.len());
    let mut used = Vec::new();
    let mut rest = sql;
    while let Some((_, token)) = token::first(rest)? {
        rest = &rest[token.len()..];
        if token != "$" {
            cast.push_str(token);
            continue;
        }
        let digits = token::first_word(rest);
        let index = digits.parse::<usize>().map_or(usize::MAX, |number| number.wrapping_sub(1));
        let param = params.get(index).ok_or_else(|| not_understood("a placeholder with no value", rest))?;
        rest = &rest[digits.len()..];
        if !used.contains(&index) {
            used.push(index);
        }
        let number = 1 + used.iter().take_while(|other| **other != index).count();
        // The subquery has a list read once, and not again for each row.
        let _ = match param {
            Param::Int(_) => write!(cast, "${number}::text::bigint"),
            Param::Text(_) => write!(cast, "${number}::text"),
            Param::Ints(_) => write!(cast, "(SELECT ${number}::text::bigint[])::bigint[]"),
            Param::Texts(_) => write!(cast, "(SELECT ${number}::text::text[])::text[]"),
        };
    }
    Ok((cast, used))
}

/// Has the statement give its rows, or their count, as records laid end to end.
fn giving_one_cell(sql: &str, wants_rows: bool, fence: &str) -> Result<String> {
    let words = outermost_words(sql)?;
    let is_verb = |(_, word): &&(usize, &str)| matches!(*word, "SELECT" | "INSERT" | "UPDATE" | "DELETE");
    let (start, verb) = words.iter().find(is_verb).ok_or_else(|| not_understood("no verb", sql))?;
    // A `WITH` that changes rows must stay outermost, so the statement joins it as one more query.
    let (earlier, main) = sql.split_at(*start);
    let with = if earlier.is_empty() { "WITH".to_owned() } else { format!("{},", earlier.trim_end()) };
    let gives_rows = *verb == "SELECT" || words.iter().any(|(_, word)| *word == "RETURNING");
    let returning = if gives_rows { "" } else { " RETURNING 1" };
    let cell = if wants_rows { "coalesce(string_agg(each_row::text, ''), '')" } else { "ROW(count(*))::text" };
    Ok(format!("{with} each_row AS MATERIALIZED ({main}{returning}) SELECT {fence}{cell} AS cell FROM each_row"))
}

/// Plain SQL has no `RAISE`, so it fails by reading words as a number.
fn fence(number: usize) -> String {
    let stamp = "(date_part('epoch', now()) * 1000000)::bigint";
    format!(
        "CASE WHEN ${number}::text <> {stamp}::text THEN ({stamp} || ' {OUTSIDE_THE_FENCE}')::bigint ELSE {stamp} END || "
    )
}

/// The words that are inside no parentheses, each with its place.
fn outermost_words(sql: &str) -> Result<Vec<(usize, &str)>> {
    let mut words = Vec::new();
    let mut depth = 0;
    let mut at = 0;
    while let Some((kind, token)) = token::first(&sql[at..])? {
        match token {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if kind == Kind::Word && depth == 0 => words.push((at, token)),
            _ => {}
        }
        at += token.len();
    }
    Ok(words)
}

fn as_text(param: Param<'_>) -> Option<String> {
    match param {
        Param::Int(int) => int.map(|int| int.to_string()),
        Param::Text(text) => text.map(str::to_owned),
        Param::Ints(ints) => Some(array(ints, |out, int| out.push_str(&int.to_string()))),
        Param::Texts(texts) => Some(array(texts, push_quoted)),
    }
}

fn array<T: Copy>(items: &[Option<T>], push: fn(&mut String, T)) -> String {
    let mut out = String::from("{");
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        match item {
            Some(item) => push(&mut out, *item),
            None => out.push_str("NULL"),
        }
    }
    out + "}"
}

fn push_quoted(out: &mut String, text: &str) {
    out.reserve(text.len() + 3);
    out.push('"');
    let mut copied = 0;
    for (at, byte) in text.bytes().enumerate() {
        if byte == b'"' || byte == b'\\' {
            out.push_str(&text[copied..at]);
            out.push('\\');
            copied = at;
        }
    }
    out.push_str(&text[copied..]);
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_cast_and_numbered_without_gaps() {
        let params = [Param::Int(None), Param::Text(None), Param::Int(None), Param::Ints(&[])];
        let (sql, used) = with_casts("SELECT $4, '$1', $2, $4", &params).unwrap();
        let list = "(SELECT $1::text::bigint[])::bigint[]";
        assert_eq!((sql, used), (format!("SELECT {list}, '$1', $2::text, {list}"), vec![3, 1]));
    }

    #[test]
    fn the_main_statement_becomes_the_last_query_of_its_with() {
        assert_eq!(
            giving_one_cell("WITH a AS (DELETE FROM t RETURNING id) INSERT INTO u SELECT id FROM a", false, "")
                .unwrap(),
            "WITH a AS (DELETE FROM t RETURNING id), each_row AS MATERIALIZED (INSERT INTO u SELECT id FROM a \
             RETURNING 1) SELECT ROW(count(*))::text AS cell FROM each_row"
        );
    }

    #[test]
    fn a_list_keeps_its_texts_apart_from_its_nulls() {
        let list = as_text(Param::Texts(&[Some("NULL"), None, Some(r#"é"\,}"#), Some("")]));
        assert_eq!(list.unwrap(), r#"{"NULL",NULL,"é\"\\,}",""}"#);
    }
}
