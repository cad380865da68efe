//! Passing optional arguments on to a builder.

/// Calls `setter` if there is a value.
pub fn set<O, T>(options: O, value: Option<T>, setter: impl FnOnce(O, T) -> O) -> O {
    match value {
        Some(value) => setter(options, value),
        None => options,
    }
}
