//! The second step of rendering, which resolves placeholders and the names of tables.

use super::{
    dialect::{Flavour, Target},
    expand::expand,
    token::{self, Kind, not_understood},
};
use crate::{Result, limits::STEP_ROWS, number::MAX};

/// What the placeholders of one text stand for.
struct Placeholders<'a> {
    target: Target<'a>,
    params: &'a [&'a str],
    now: &'static str,
    skips_locked: bool,
}

/// Expands a statement and puts it on one line, since drivers hash and copy its text on every use.
pub(super) fn one_line(text: &str, flavour: Flavour) -> Result<String> {
    let expanded = expand(text, flavour)?;
    let mut line = String::with_capacity(expanded.len());
    let mut rest = expanded.as_str();
    while let Some((kind, token)) = token::first(rest)? {
        if !matches!(kind, Kind::Space | Kind::Comment) {
            line.push_str(token);
        } else if !line.ends_with(' ') {
            line.push(' ');
        }
        rest = &rest[token.len()..];
    }
    Ok(line.trim().to_owned())
}

/// Renders what [`one_line`] gave. The time is the first value bound, and `params` follow it.
pub(super) fn statement(line: &str, target: Target<'_>, params: &[&str], skips_locked: bool) -> Result<String> {
    // Unlike `now()`, `statement_timestamp()` moves inside a transaction. Unlike
    // `clock_timestamp()`, it can bound an index scan.
    let now = match target {
        Target::Sqlite => "+?1",
        Target::Postgres(_) => "coalesce($1, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint)",
    };
    Placeholders { target, params, now, skips_locked }.resolve(line)
}

/// Renders DDL, where nothing is bound and `:now` is the engine's own clock.
pub(crate) fn script(text: &str, target: Target<'_>) -> Result<String> {
    let now = match target {
        Target::Sqlite => "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
        Target::Postgres(_) => "floor(date_part('epoch', clock_timestamp()) * 1000)::bigint",
    };
    let flavour = Flavour { dialect: target.dialect(), has_additions: true };
    Placeholders { target, params: &[], now, skips_locked: true }.resolve(&expand(text, flavour)?)
}

impl Placeholders<'_> {
    fn resolve(&self, text: &str) -> Result<String> {
        let mut sql = String::with_capacity(text.len());
        let mut rest = text;
        while let Some((kind, token)) = token::first(rest)? {
            match (kind, self.target) {
                (Kind::Placeholder, _) => {
                    let value = self.value_of(token).ok_or_else(|| not_understood("an unknown placeholder", rest))?;
                    sql.push_str(&value);
                }
                (Kind::Word, Target::Postgres(schema)) if token.starts_with("quaystore_") => {
                    sql.push_str(&schema.identifier());
                    sql.push('.');
                    sql.push_str(token.trim_start_matches("quaystore_"));
                }
                (Kind::Symbol, _) if matches!(token, "}" | "@" | "?") => {
                    return Err(not_understood("a stray character", rest));
                }
                _ => sql.push_str(token),
            }
            rest = &rest[token.len()..];
        }
        Ok(sql)
    }

    fn value_of(&self, placeholder: &str) -> Option<String> {
        let name = placeholder.strip_prefix(':')?;
        if let Some(index) = self.params.iter().position(|param| *param == name) {
            return Some(match self.target {
                // SQLite peeks at a bare value in a `LIMIT`, or anywhere after an `ANALYZE`, and then compiles
                // the statement afresh each time it is bound. The sign changes no value, and hides it.
                Target::Sqlite => format!("+?{}", index + 2),
                Target::Postgres(_) => format!("${}", index + 2),
            });
        }
        match (name, self.target) {
            ("now", _) => Some(self.now.to_owned()),
            ("never", _) => Some(MAX.to_string()),
            ("step_rows", _) => Some(STEP_ROWS.to_string()),
            ("schema", Target::Postgres(schema)) => Some(schema.identifier()),
            ("channel", Target::Postgres(schema)) => Some(schema.literal()),
            ("skip_locked", Target::Postgres(_)) if self.skips_locked => Some("SKIP LOCKED".to_owned()),
            ("skip_locked", Target::Postgres(_)) => Some(String::new()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::{Dialect, SchemaName};

    fn on_sqlite(text: &str) -> Result<String> {
        statement(
            &one_line(text, Flavour { dialect: Dialect::Sqlite, has_additions: true })?,
            Target::Sqlite,
            &["id"],
            true,
        )
    }

    #[test]
    fn what_is_not_understood_is_refused() {
        for (text, complaint) in [
            ("SELECT {", "a { that is never closed"),
            ("SELECT {sqlite 1", "a { that is never closed"),
            ("SELECT 1}", "a stray character"),
            ("SELECT @id", "a stray character"),
            ("SELECT ?", "a stray character"),
            ("SELECT {}", "an unknown fragment"),
            ("SELECT {sqlit 1}", "an unknown fragment"),
            ("SELECT {add_ms(1)}", "the wrong number of arguments"),
            ("SELECT {add_ms}", "the wrong number of arguments"),
            ("SELECT {add_ms 1, 2}", "arguments that are not in parentheses"),
            ("SELECT :idd", "an unknown placeholder"),
            ("SELECT :schema", "an unknown placeholder"),
            ("SELECT : id", "an unknown placeholder"),
            ("SELECT 'open", "a string that never ends"),
            (&format!("{}{}", "{sqlite ".repeat(9), "}".repeat(9)), "braces that nest too deep"),
        ] {
            let error = on_sqlite(text).expect_err(text).to_string();
            assert!(error.contains(complaint), "{text} gave {error}");
        }
    }

    #[test]
    fn strings_and_comments_hold_no_notation() {
        let text = "SELECT '{ :id  }', -- it's {not} :read\n  {sqlite '}'}{postgres 2}, :id";
        assert_eq!(on_sqlite(text).unwrap(), "SELECT '{ :id  }', '}', +?2");
    }

    #[test]
    fn a_comma_inside_an_argument_does_not_split_it() {
        let sql = on_sqlite("{claim_is_valid(max(1, 2), ',')}").unwrap();
        assert!(sql.starts_with("id = max(1, 2) AND token = ',' AND"), "{sql}");
    }

    #[test]
    fn postgres_gets_its_schema_and_keeps_its_casts() {
        let schema = SchemaName::new("app").unwrap();
        let text = "SELECT :id::int, 'quaystore_jobs', :channel FROM quaystore_jobs FOR UPDATE :skip_locked";
        let waiting = statement(text, Target::Postgres(&schema), &["id"], false).unwrap();
        assert_eq!(waiting, r#"SELECT $2::int, 'quaystore_jobs', 'app' FROM "app".jobs FOR UPDATE "#);
        let skipping = statement(text, Target::Postgres(&schema), &["id"], true).unwrap();
        assert_eq!(skipping, waiting + "SKIP LOCKED");
    }
}
