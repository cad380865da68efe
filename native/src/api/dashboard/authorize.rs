//! What a user's `authorize` may give.

use axum::response::IntoResponse;

pub(super) use self::sealed::Verdict;

/// What the `authorize` of [`Store::dashboard`](crate::Store::dashboard) may give.
///
/// - `true` lets the request in, and `false` refuses it.
/// - `Ok(())` lets it in. An `Err` is sent as the response, so it can lead to your sign-in page.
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
        match self {
            Ok(()) => Verdict::LetIn,
            Err(response) => Verdict::Respond(response.into_response()),
        }
    }
}

pub(super) fn verdict_of(authorization: impl Authorization) -> Verdict {
    authorization.verdict()
}
