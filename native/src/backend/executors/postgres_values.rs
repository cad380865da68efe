//! Values to and from Postgres's wire format: the core's, and those of the caller's own SQL.

use std::error::Error;

use bytes::BytesMut;
use quaystore_core::{postgres::OwnedParam, sql};
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::Value;

type WireResult<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// One of the core's parameters.
#[derive(Debug)]
pub(super) struct Typed<'a>(pub(super) &'a OwnedParam);

impl Typed<'_> {
    pub(super) fn of(&self) -> Type {
        match self.0 {
            OwnedParam::Int(_) => Type::INT8,
            OwnedParam::Text(_) => Type::TEXT,
            OwnedParam::Ints(_) => Type::INT8_ARRAY,
            OwnedParam::Texts(_) => Type::TEXT_ARRAY,
        }
    }
}

impl ToSql for Typed<'_> {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> WireResult<IsNull> {
        match self.0 {
            OwnedParam::Int(int) => int.to_sql(ty, out),
            OwnedParam::Text(text) => text.to_sql(ty, out),
            OwnedParam::Ints(ints) => ints.to_sql(ty, out),
            OwnedParam::Texts(texts) => texts.to_sql(ty, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// One of the core's columns.
pub(super) struct Column(pub(super) sql::Value);

impl FromSql<'_> for Column {
    fn from_sql(ty: &Type, raw: &[u8]) -> WireResult<Self> {
        Ok(Self(match CallerValue::from_sql(ty, raw)?.0 {
            Value::Int(int) => sql::Value::Int(int),
            Value::Bool(flag) => sql::Value::Int(flag.into()),
            Value::Text(text) => sql::Value::Text(text),
            _ => return Err(format!("a column of type {ty} is none of quaystore's").into()),
        }))
    }

    fn from_sql_null(_: &Type) -> WireResult<Self> {
        Ok(Self(sql::Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// A value of the caller's own SQL. It is sent as text, which the server reads as whatever type the
/// statement needs there.
#[derive(Debug)]
pub(crate) struct CallerValue(pub(crate) Value);

impl ToSql for CallerValue {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> WireResult<IsNull> {
        use std::fmt::Write;
        match &self.0 {
            Value::Null => return Ok(IsNull::Yes),
            Value::Bool(flag) => write!(out, "{}", u8::from(*flag))?,
            Value::Int(int) => write!(out, "{int}")?,
            Value::Real(real) => write!(out, "{real}")?,
            Value::Text(text) => out.write_str(text)?,
            Value::Blob(bytes) => {
                out.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
            }
        }
        Ok(IsNull::No)
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for CallerValue {
    fn from_sql(ty: &Type, raw: &[u8]) -> WireResult<Self> {
        let text = |raw: &[u8]| WireResult::Ok(Value::Text(str::from_utf8(raw)?.to_owned()));
        Ok(Self(match *ty {
            Type::INT8 => Value::Int(i64::from_sql(ty, raw)?),
            Type::INT4 => Value::Int(i32::from_sql(ty, raw)?.into()),
            Type::INT2 => Value::Int(i16::from_sql(ty, raw)?.into()),
            Type::BOOL => Value::Bool(bool::from_sql(ty, raw)?),
            Type::FLOAT8 => Value::Real(f64::from_sql(ty, raw)?),
            Type::FLOAT4 => Value::Real(f32::from_sql(ty, raw)?.into()),
            Type::BYTEA => Value::Blob(raw.to_vec()),
            Type::VOID => Value::Null,
            Type::JSON => text(raw)?,
            // The first byte is the format's version.
            Type::JSONB => text(raw.get(1..).unwrap_or_default())?,
            Type::NUMERIC => numeric(raw).ok_or("a numeric value is malformed")?,
            Type::UUID => {
                let hex = format!("{:032x}", u128::from_be_bytes(raw.try_into()?));
                Value::Text([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
            }
            Type::TIMESTAMPTZ => Value::Text(timestamp(i64::from_sql(ty, raw)?)?.to_string()),
            Type::TIMESTAMP => {
                Value::Text(jiff::tz::Offset::UTC.to_datetime(timestamp(i64::from_sql(ty, raw)?)?).to_string())
            }
            Type::DATE => {
                let days = jiff::Span::new().try_days(i32::from_sql(ty, raw)?)?;
                Value::Text(jiff::civil::date(2000, 1, 1).checked_add(days)?.to_string())
            }
            _ if <&str as FromSql>::accepts(ty) || matches!(ty.kind(), Kind::Enum(_)) => text(raw)?,
            _ => return Err(format!("a column of type {ty} has no Value; cast it with ::text").into()),
        }))
    }

    fn from_sql_null(_: &Type) -> WireResult<Self> {
        Ok(Self(Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn timestamp(micros_since_2000: i64) -> Result<jiff::Timestamp, jiff::Error> {
    jiff::Timestamp::from_microsecond(micros_since_2000.saturating_add(946_684_800_000_000))
}

/// A whole number that fits, as `sum()` gives, is an integer. Any other is exact text.
fn numeric(raw: &[u8]) -> Option<Value> {
    let words: Vec<_> = raw.as_chunks().0.iter().map(|pair| i16::from_be_bytes(*pair)).collect();
    let ([_, weight, sign, scale], digits) = words.split_first_chunk()?;
    let sign = match sign.cast_unsigned() {
        0 => "",
        0x4000 => "-",
        0xD000 => return Some(Value::Real(f64::INFINITY)),
        0xF000 => return Some(Value::Real(f64::NEG_INFINITY)),
        _ => return Some(Value::Real(f64::NAN)),
    };
    // Each digit is in base 10,000, and the first stands for 10,000 to the power of `weight`.
    let digit = |power: i32| {
        let index = usize::try_from(i32::from(*weight) - power).ok();
        format!("{:04}", index.and_then(|index| digits.get(index)).unwrap_or(&0))
    };
    let whole: String = (0..=i32::from(*weight)).rev().map(digit).collect();
    let whole = format!("{sign}{:0>1}", whole.trim_start_matches('0'));
    if *scale <= 0 {
        return Some(whole.parse().map_or(Value::Text(whole), Value::Int));
    }
    let fraction: String = (1..=i32::from(*scale) / 4 + 1).map(|place| digit(-place)).collect();
    Some(Value::Text(format!("{whole}.{}", fraction.get(..scale.unsigned_abs().into())?)))
}
