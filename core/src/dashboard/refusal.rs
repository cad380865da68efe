//! The responses that say why a request was not served.

use serde::Serialize;

/// A response that says why not. Its body is the message, as plain text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Refusal {
    /// The HTTP status.
    pub status: u16,
    /// For a person to read.
    pub message: String,
}

impl Refusal {
    pub(super) fn new(status: u16, message: &str) -> Self {
        Self { status, message: message.to_owned() }
    }

    /// For a request that `authorize` did not let in.
    pub fn unauthorized() -> Self {
        Self::new(403, "you are not authorized to use this dashboard; sign in to the application, and load it again")
    }

    /// For a body over the limit.
    pub fn too_large() -> Self {
        Self::new(413, "the request is over the limit of 2 MiB")
    }

    /// For an error of the store's, by the name of its code.
    pub fn of_failure(code: &str, message: &str) -> Self {
        match code {
            "InvalidName" | "ReservedName" | "InvalidArgument" | "Codec" => Self::new(400, message),
            "PayloadTooLarge" => Self::new(413, message),
            "Locked" => Self::new(
                503,
                "another process owns the database file, so only that process can read it; mount the dashboard's \
                 handler there, or have it open the file with { shared: true }",
            ),
            _ => Self::new(503, message),
        }
    }
}
