//! Values in and out of the caller's own SQL, the same on both engines.

use std::sync::Arc;

use crate::{Error, ErrorCode, Result};

/// A parameter or a column of your own SQL.
///
/// On Postgres, text binds to any type that can be written as text, such as `uuid`, `numeric`,
/// `jsonb` or `timestamptz`. To read a type that has no variant here, cast it: `total::text`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// NULL.
    Null,
    /// A boolean. SQLite stores it, and returns it, as an integer.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A floating-point number.
    Real(f64),
    /// Text.
    Text(String),
    /// Bytes.
    Blob(Vec<u8>),
}

/// A type that can be a parameter of your own SQL.
pub trait ToSql: Sync {
    /// The value to bind, or `None` if it is out of range.
    fn to_sql(&self) -> Option<Value>;
}

/// A type that a column of your own SQL can be read as.
pub trait FromSql: Sized {
    /// The column's value, or `None` if it is of another type or out of range.
    fn from_sql(value: &Value) -> Option<Self>;
}

macro_rules! to_sql {
    ($($variant:ident: $($type:ty),+;)+) => {
        $($(impl ToSql for $type {
            #[allow(clippy::unnecessary_fallible_conversions, reason = "some of the types can fail")]
            fn to_sql(&self) -> Option<Value> {
                self.to_owned().try_into().ok().map(Value::$variant)
            }
        })+)+
    };
}

to_sql! {
    Bool: bool;
    Int: i8, i16, i32, i64, u8, u16, u32, u64, usize;
    Real: f32, f64;
    Text: str, String;
    Blob: [u8], Vec<u8>;
}

impl ToSql for Value {
    fn to_sql(&self) -> Option<Value> {
        Some(self.clone())
    }
}

impl<T: ToSql> ToSql for Option<T> {
    fn to_sql(&self) -> Option<Value> {
        self.as_ref().map_or(Some(Value::Null), T::to_sql)
    }
}

impl<T: ToSql + ?Sized> ToSql for &T {
    fn to_sql(&self) -> Option<Value> {
        T::to_sql(self)
    }
}

macro_rules! from_sql {
    ($($($type:ty),+ => $arms:tt)+) => {
        $($(from_sql!(@one $type, $arms);)+)+
    };
    (@one $type:ty, { $($pattern:pat => $result:expr),+ }) => {
        impl FromSql for $type {
            fn from_sql(value: &Value) -> Option<Self> {
                match value {
                    $($pattern => $result,)+
                    _ => None,
                }
            }
        }
    };
}

from_sql! {
    i16, i32, u32, u64, usize => { Value::Int(int) => Self::try_from(*int).ok() }
    i64 => { Value::Int(int) => Some(*int) }
    f64 => { Value::Real(real) => Some(*real), Value::Int(int) => Some(*int as f64) }
    bool => { Value::Bool(flag) => Some(*flag), Value::Int(int) => Some(*int != 0) }
    String => { Value::Text(text) => Some(text.clone()) }
    Vec<u8> => { Value::Blob(bytes) => Some(bytes.clone()) }
}

impl FromSql for Value {
    fn from_sql(value: &Value) -> Option<Self> {
        Some(value.clone())
    }
}

impl<T: FromSql> FromSql for Option<T> {
    fn from_sql(value: &Value) -> Option<Self> {
        if *value == Value::Null { Some(None) } else { T::from_sql(value).map(Some) }
    }
}

/// One row of your own query.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub(crate) columns: Arc<[String]>,
    pub(crate) values: Vec<Value>,
}

impl Row {
    /// The columns' names.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The column at `index`, counting from 0.
    pub fn get<T: FromSql>(&self, index: usize) -> Result<T> {
        let value = self
            .values
            .get(index)
            .ok_or_else(|| Error::invalid(format!("there is no column {index}; the row has {}", self.values.len())))?;
        T::from_sql(value).ok_or_else(|| {
            let wanted = std::any::type_name::<T>();
            Error::new(
                ErrorCode::Codec,
                format!("column {index} cannot be read as {wanted}; read it as a Value to see"),
            )
        })
    }

    /// The first column called `name`.
    pub fn get_named<T: FromSql>(&self, name: &str) -> Result<T> {
        let index = self.columns.iter().position(|column| column == name);
        self.get(index.ok_or_else(|| Error::invalid(format!("there is no column {name:?} in {:?}", self.columns)))?)
    }
}

/// A caller's statement with its values.
pub(crate) struct CallerSql {
    pub(crate) text: String,
    pub(crate) values: Vec<Value>,
}

impl CallerSql {
    pub(crate) fn new(text: &str, params: &[&dyn ToSql]) -> Result<Self> {
        // SQLite would stop reading at it, and run what came before.
        if text.contains('\0') {
            return Err(Error::invalid("the SQL holds a NUL character; bind such text as a value"));
        }
        let out_of_range = |number: usize| Error::invalid(format!("${number} is out of range; bind it as text"));
        let values = params.iter().zip(1..).map(|(param, number)| param.to_sql().ok_or_else(|| out_of_range(number)));
        Ok(Self { text: text.to_owned(), values: values.collect::<Result<_>>()? })
    }
}
