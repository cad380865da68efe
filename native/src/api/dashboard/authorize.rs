//! What a user's `authorize` may give.

use axum::{http::StatusCode, response::IntoResponse};

pub(super) use self::sealed::Verdict;

/// What the `authorize` of [`Store::dashboard`](crate::Store::dashboard) may give.
///
/// - `true` lets the request in, and `false` refuses it.
/// - `Ok(())` lets it in. An `Err` is sent as the response, so it can lead to your sign-in page. If its status is
///   one of success, as that of a bare text is, it becomes 403.
pub trait Authorization: sealed::Sealed {}

mod sealed {
    pub enum Verdict {
        LetIn,
        Refuse,
        Respond(axum::response::Response),
    }

    pub trait Sealed {
        fn verdict(self) -> Verdict;
    }
}

impl Authorization for bool {}

impl sealed::Sealed for bool {
    fn verdict(self) -> Verdict {
        if self { Verdict::LetIn } else { Verdict::Refuse }
    }
}

impl<R: IntoResponse> Authorization for Result<(), R> {}

impl<R: IntoResponse> sealed::Sealed for Result<(), R> {
    fn verdict(self) -> Verdict {
        let Err(refusal) = self else { return Verdict::LetIn };
        let mut response = refusal.into_response();
        if response.status().is_success() {
            *response.status_mut() = StatusCode::FORBIDDEN;
        }
        Verdict::Respond(response)
    }
}

pub(super) fn verdict_of(authorization: impl Authorization) -> Verdict {
    authorization.verdict()
}
