//! Reading rows from Postgres's text for records, such as `(1,t,"a ""b""",)(2,f,c,)`.

use crate::{
    Error, ErrorCode, Result,
    sql::{Rows, Value},
};

/// Anything but whole records of one width is an error, so that no row is ever passed over.
pub(super) fn read(cell: &str) -> Result<Rows> {
    let mut values = Vec::new();
    let mut width = None;
    let mut rest = cell;
    while !rest.is_empty() {
        let before = values.len();
        rest = record(rest, &mut values).ok_or_else(unreadable)?;
        let fields = values.len() - before;
        if *width.get_or_insert(fields) != fields {
            return Err(unreadable());
        }
    }
    Ok(Rows::new(width.unwrap_or(0), values))
}

/// Adds one record's fields to `values`, and gives what follows it.
fn record<'a>(text: &'a str, values: &mut Vec<Value>) -> Option<&'a str> {
    let mut rest = text.strip_prefix('(')?;
    loop {
        let (value, after) = if rest.starts_with('"') { quoted(rest)? } else { bare(rest)? };
        values.push(value);
        match after.as_bytes().first()? {
            b',' => rest = &after[1..],
            b')' => return Some(&after[1..]),
            _ => return None,
        }
    }
}

fn bare(text: &str) -> Option<(Value, &str)> {
    let end = text.bytes().position(|byte| byte == b',' || byte == b')')?;
    let (field, after) = text.split_at(end);
    Some((if field.is_empty() { Value::Null } else { Value::untyped(field) }, after))
}

/// Inside the quotes, a quote or a backslash is written twice.
fn quoted(text: &str) -> Option<(Value, &str)> {
    let bytes = text.as_bytes();
    let mut field = String::new();
    let mut copied = 1;
    let mut at = 1;
    loop {
        let byte = *bytes.get(at)?;
        if byte == b'"' || byte == b'\\' {
            field.push_str(&text[copied..at]);
            if bytes.get(at + 1) != Some(&byte) {
                return (byte == b'"').then(|| (Value::Text(field), &text[at + 1..]));
            }
            at += 1;
            copied = at;
        }
        at += 1;
    }
}

fn unreadable() -> Error {
    Error::new(
        ErrorCode::Database,
        "the driver's answer is not the text that Postgres sent; does it transform results?",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_reads_as_the_type_that_is_asked_for() {
        let mut rows = read(r#"(-7,t,f,,"",12,007,t,"é ""b"" \\,)")"#).unwrap();
        let mut row = rows.one().unwrap();
        assert_eq!((row.int().unwrap(), row.flag().unwrap(), row.flag().unwrap()), (-7, true, false));
        let texts: Vec<_> = (0..6).map(|_| row.maybe_text().unwrap()).collect();
        let expected = [None, Some(""), Some("12"), Some("007"), Some("t"), Some(r#"é "b" \,)"#)];
        assert_eq!(texts, expected.map(|text| text.map(str::to_owned)));
    }

    #[test]
    fn what_is_not_records_is_refused() {
        for cell in ["1", "(1", "(1)(1,2)", "(1)x", r#"("a"b)"#, r#"("a\b")"#, r#"("a"#, "[object Object]"] {
            assert!(read(cell).is_err(), "{cell}");
        }
        assert!(read("(1.5)").unwrap().ints().is_err());
        assert_eq!(read("").unwrap().ints().unwrap(), [0; 0]);
    }
}
