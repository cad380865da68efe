//! Values going into statements and coming out.

use std::borrow::Cow;

use crate::{Error, ErrorCode, Name, Result};

/// A value bound to a statement. A NULL keeps its type, so Postgres never has to be asked for it.
#[derive(Clone, Copy, Debug)]
pub enum Param<'a> {
    /// A 64-bit integer. Booleans are 0 and 1.
    Int(Option<i64>),
    /// Text.
    Text(Option<&'a str>),
    /// A list of integers.
    Ints(&'a [Option<i64>]),
    /// A list of texts.
    Texts(&'a [Option<&'a str>]),
}

/// A [`Param`] as SQLite takes it.
pub enum SqliteValue<'a> {
    /// NULL.
    Null,
    /// An integer.
    Int(i64),
    /// Text.
    Text(Cow<'a, str>),
}

impl<'a> Param<'a> {
    pub(crate) fn list_length(&self) -> Option<usize> {
        match self {
            Self::Ints(list) => Some(list.len()),
            Self::Texts(list) => Some(list.len()),
            Self::Int(_) | Self::Text(_) => None,
        }
    }

    /// One item of a list. Any other value stands for itself.
    pub(crate) fn at(self, index: usize) -> Self {
        match self {
            Self::Ints(list) => Self::Int(list.get(index).copied().flatten()),
            Self::Texts(list) => Self::Text(list.get(index).copied().flatten()),
            single => single,
        }
    }

    /// SQLite has no arrays, so a list becomes JSON for `json_each`.
    pub fn for_sqlite(self) -> Result<SqliteValue<'a>> {
        let json = match self {
            Self::Int(None) | Self::Text(None) => return Ok(SqliteValue::Null),
            Self::Int(Some(value)) => return Ok(SqliteValue::Int(value)),
            Self::Text(Some(text)) => return Ok(SqliteValue::Text(text.into())),
            Self::Ints(list) => serde_json::to_string(list),
            Self::Texts(list) => serde_json::to_string(list),
        };
        let json = json.map_err(|cause| Error::new(ErrorCode::Codec, cause.to_string()))?;
        Ok(SqliteValue::Text(json.into()))
    }
}

macro_rules! param_from {
    ($($type:ty => |$value:ident| $param:expr;)+) => {
        $(impl<'a> From<$type> for Param<'a> {
            fn from($value: $type) -> Self {
                $param
            }
        })+
    };
}

param_from! {
    i64 => |value| Self::Int(Some(value));
    bool => |value| Self::Int(Some(value.into()));
    Option<i64> => |value| Self::Int(value);
    &'a str => |value| Self::Text(Some(value));
    Option<&'a str> => |value| Self::Text(value);
    &'a String => |value| Self::Text(Some(value));
    &'a Name => |value| Self::Text(Some(value));
    &'a Option<Name> => |value| Self::Text(value.as_deref());
    &'a Vec<Option<i64>> => |value| Self::Ints(value);
    &'a [Option<i64>] => |value| Self::Ints(value);
    &'a Vec<Option<&'a str>> => |value| Self::Texts(value);
    &'a [Option<&'a str>] => |value| Self::Texts(value);
}

/// One column of one row.
#[derive(Debug, Default)]
pub enum Value {
    /// NULL.
    #[default]
    Null,
    /// An integer, or a boolean as 0 or 1.
    Int(i64),
    /// Text.
    Text(String),
    /// From a row that came as text: an integer, or text that spells exactly this one.
    Numeral(i64),
    /// From a row that came as text: a boolean, or the text `t` or `f`.
    Letter(bool),
}

impl Value {
    /// A field whose type only its reader knows.
    pub(crate) fn untyped(field: &str) -> Self {
        let has_no_padding = field == "0" || !(field.starts_with(['0', '+']) || field.starts_with("-0"));
        match field.parse() {
            Ok(int) if has_no_padding => Self::Numeral(int),
            _ if field == "t" || field == "f" => Self::Letter(field == "t"),
            _ => Self::Text(field.to_owned()),
        }
    }

    /// Text from SQLite, which lets plain SQL store bytes that are not UTF-8. One such row must not
    /// fail every read that meets it.
    pub fn text(bytes: &[u8]) -> Self {
        Self::Text(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned))
    }
}

/// A statement's rows, laid end to end in one allocation.
#[derive(Debug)]
pub struct Rows {
    width: usize,
    values: Vec<Value>,
}

impl Rows {
    /// Wraps `values`, which hold `width` columns for each row.
    pub fn new(width: usize, values: Vec<Value>) -> Self {
        Self { width: width.max(1), values }
    }

    /// Adds the rows of another run of the same statement.
    pub(crate) fn append(&mut self, more: Self) {
        if !more.values.is_empty() {
            self.width = more.width;
            self.values.extend(more.values);
        }
    }

    pub(crate) fn iter(&mut self) -> impl Iterator<Item = Row<'_>> {
        self.values.chunks_exact_mut(self.width).map(|row| Row(row.iter_mut()))
    }

    pub(crate) fn first(&mut self) -> Option<Row<'_>> {
        self.iter().next()
    }

    pub(crate) fn one(&mut self) -> Result<Row<'_>> {
        self.first().ok_or_else(|| unexpected("a row"))
    }

    pub(crate) fn map<T>(mut self, mut read: impl FnMut(&mut Row<'_>) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::with_capacity(self.values.len() / self.width);
        for mut row in self.iter() {
            all.push(read(&mut row)?);
        }
        Ok(all)
    }

    pub(crate) fn ints(self) -> Result<Vec<i64>> {
        self.map(|row| row.int())
    }
}

/// One row, read from left to right.
pub struct Row<'a>(std::slice::IterMut<'a, Value>);

impl Row<'_> {
    pub(crate) fn maybe_int(&mut self) -> Result<Option<i64>> {
        match self.0.next() {
            Some(Value::Int(value) | Value::Numeral(value)) => Ok(Some(*value)),
            Some(Value::Letter(flag)) => Ok(Some((*flag).into())),
            Some(Value::Null) => Ok(None),
            _ => Err(unexpected("an integer")),
        }
    }

    pub(crate) fn maybe_text(&mut self) -> Result<Option<String>> {
        match self.0.next().map(std::mem::take) {
            Some(Value::Text(text)) => Ok(Some(text)),
            Some(Value::Numeral(int)) => Ok(Some(int.to_string())),
            Some(Value::Letter(flag)) => Ok(Some(if flag { "t" } else { "f" }.to_owned())),
            Some(Value::Null) => Ok(None),
            _ => Err(unexpected("text")),
        }
    }

    pub(crate) fn int(&mut self) -> Result<i64> {
        self.maybe_int()?.ok_or_else(|| unexpected("an integer"))
    }

    pub(crate) fn text(&mut self) -> Result<String> {
        self.maybe_text()?.ok_or_else(|| unexpected("text"))
    }

    pub(crate) fn name(&mut self) -> Result<Name> {
        Ok(Name::stored(&self.text()?))
    }

    /// A boolean. NULL is false.
    pub(crate) fn flag(&mut self) -> Result<bool> {
        Ok(self.maybe_int()?.is_some_and(|value| value != 0))
    }
}

fn unexpected(wanted: &str) -> Error {
    let message = format!("the database did not return {wanted}; were quaystore's tables changed by hand?");
    Error::new(ErrorCode::Database, message)
}

/// Ids as a statement takes them.
pub(crate) fn as_list(ids: &[i64]) -> Vec<Option<i64>> {
    ids.iter().copied().map(Some).collect()
}
