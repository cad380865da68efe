//! An error's chain of causes.

use std::error::Error;

use quaystore_core::{
    ErrorText,
    worker::{MAX_CAUSES, describe_error},
};

/// The error, and then its sources.
pub(crate) fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source()).take(MAX_CAUSES)
}

/// The text to store as a job's last error.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> ErrorText {
    let text = describe_error(chain(error).map(ToString::to_string));
    // An error whose `Display` says nothing still has a type and fields.
    if text.as_str().trim().is_empty() { ErrorText::new(&format!("{error:?}")) } else { text }
}
