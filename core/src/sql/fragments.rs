//! Looks up the fragments of `core/sql/fragments.sql`, and fills in their arguments.

use super::token::{self, Kind, first_word, not_understood};
use crate::Result;

pub(super) const FRAGMENTS: &str = include_str!("../../sql/fragments.sql");

/// The text that a call such as `add_ms(:now, :ttl_ms)` stands for.
pub(super) fn text_of(call: &str) -> Result<String> {
    let name = first_word(call);
    let (params, body) = definition(name).ok_or_else(|| not_understood("an unknown fragment", call))?;
    let arguments = match call[name.len()..].trim_end() {
        "" => Vec::new(),
        list => {
            let list = list.strip_prefix('(').and_then(|list| list.strip_suffix(')'));
            let list = list.ok_or_else(|| not_understood("arguments that are not in parentheses", call))?;
            // A lone argument may be a whole query, whose commas are its own.
            if params.len() == 1 { vec![list] } else { split_at_commas(list)? }
        }
    };
    if arguments.len() != params.len() {
        return Err(not_understood("the wrong number of arguments", call));
    }
    fill_in(body, &params, &arguments)
}

/// A fragment's parameters and its body, which runs to the next empty line.
fn definition(name: &str) -> Option<(Vec<&'static str>, &'static str)> {
    let (_, after_name) = FRAGMENTS.split_once(&format!("\n-- fragment {name}("))?;
    let (params, rest) = after_name.split_once(')')?;
    let body = rest.split("\n\n").next()?.trim();
    Some((params.split_terminator(", ").collect(), body))
}

fn split_at_commas(list: &str) -> Result<Vec<&str>> {
    let mut arguments = Vec::new();
    let mut start = 0;
    let mut at = 0;
    let mut depth = 0;
    while let Some((kind, token)) = token::first(&list[at..])? {
        match (kind, token) {
            (Kind::Symbol, "(") => depth += 1,
            (Kind::Symbol, ")") => depth -= 1,
            (Kind::Symbol, ",") if depth == 0 => {
                arguments.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
        at += token.len();
    }
    arguments.push(list[start..].trim());
    Ok(arguments)
}

/// Replaces each `@param` by its argument. It does so inside strings too, so that a message can name a column.
fn fill_in(body: &str, params: &[&str], arguments: &[&str]) -> Result<String> {
    let mut filled = String::new();
    let mut rest = body;
    while let Some((before, after)) = rest.split_once('@') {
        let name = first_word(after);
        let argument = params.iter().position(|param| *param == name).and_then(|index| arguments.get(index));
        filled.push_str(before);
        filled.push_str(argument.ok_or_else(|| not_understood("an unknown parameter of a fragment", after))?);
        rest = &after[name.len()..];
    }
    Ok(filled + rest)
}
