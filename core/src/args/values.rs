//! Reads a user's arguments, with errors that name the one at fault.

use serde_json::{Map, Value};

use crate::{Error, Name, Result, number::MAX};

/// Named arguments. Each is taken once, and [`Args::all`] refuses what is left.
#[derive(Default)]
pub struct Args(Map<String, Value>);

/// The error for an argument that is not what is `wanted`.
pub fn wrong(name: &str, wanted: &str, value: &Value) -> Error {
    let found = match value {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => format!("{:?}", &text[..text.floor_char_boundary(40)]),
        Value::Array(_) => "an array".to_owned(),
        Value::Object(_) => "an object".to_owned(),
    };
    Error::invalid(format!("{name} must be {wanted}, not {found}"))
}

/// A whole number. One out of range saturates, so `Infinity` is one.
pub fn whole(name: &str, value: Value) -> Result<i64> {
    let number = value.as_f64().filter(|number| number.fract() == 0.0);
    number.map(|number| number as i64).ok_or_else(|| wrong(name, "a whole number", &value))
}

/// A duration or an instant, rounded up to whole milliseconds.
pub fn millis(name: &str, value: Value) -> Result<i64> {
    let number = value.as_f64().ok_or_else(|| wrong(name, "a number of milliseconds", &value))?;
    Ok((number.ceil() as i64).clamp(-MAX, MAX))
}

/// A boolean.
pub fn flag(name: &str, value: Value) -> Result<bool> {
    value.as_bool().ok_or_else(|| wrong(name, "true or false", &value))
}

/// A string.
pub fn text(name: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        other => Err(wrong(name, "a string", &other)),
    }
}

/// A key, an id or the like.
pub fn label(name: &str, value: Value) -> Result<Name> {
    Name::label(name, &text(name, value)?)
}

/// An array.
pub fn list(name: &str, value: Value) -> Result<Vec<Value>> {
    match value {
        Value::Array(items) => Ok(items),
        other => Err(wrong(name, "an array", &other)),
    }
}

/// An object, or null for an empty one.
pub fn object(name: &str, value: Value) -> Result<Args> {
    match value {
        Value::Object(fields) => Ok(Args(fields)),
        Value::Null => Ok(Args::default()),
        other => Err(wrong(name, "an object", &other)),
    }
}

/// One of two words.
pub fn either<T>(name: &str, value: Value, words: [(&str, T); 2]) -> Result<T> {
    let wanted = format!("{:?} or {:?}", words[0].0, words[1].0);
    let found = words.into_iter().find(|(word, _)| value.as_str() == Some(word));
    found.map(|(_, meaning)| meaning).ok_or_else(|| wrong(name, &wanted, &value))
}

type Read<T> = fn(&str, Value) -> Result<T>;

impl Args {
    /// An object as JSON text, or no text for an empty one.
    pub fn from_json(json: &str) -> Result<Self> {
        if json.is_empty() {
            return Ok(Self::default());
        }
        let value = serde_json::from_str(json)
            .map_err(|cause| Error::invalid(format!("the arguments are not JSON: {cause}")))?;
        object("the options", value)
    }

    /// `None` if it is absent, and `Some(None)` if it is null.
    pub fn clearable<T>(&mut self, name: &str, read: Read<T>) -> Result<Option<Option<T>>> {
        self.0.remove(name).map(|value| (!value.is_null()).then(|| read(name, value)).transpose()).transpose()
    }

    /// `None` if it is absent or null.
    pub fn maybe<T>(&mut self, name: &str, read: Read<T>) -> Result<Option<T>> {
        Ok(self.clearable(name, read)?.flatten())
    }

    /// An argument that must be there.
    pub fn need<T>(&mut self, name: &str, read: Read<T>) -> Result<T> {
        self.maybe(name, read)?.ok_or_else(|| Error::invalid(format!("{name} is missing")))
    }

    /// Reads the user's options object, which travels under `options`, to its end.
    pub fn options<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.maybe("options", object)?.unwrap_or_default().all(read)
    }

    /// Reads them, and refuses any that `read` has left.
    pub fn all<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = read(&mut self)?;
        self.finish().map(|()| value)
    }

    fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(name) => Err(Error::invalid(format!(
                "{:?} is not an option here; check its spelling",
                &name[..name.floor_char_boundary(40)]
            ))),
            None => Ok(()),
        }
    }
}
