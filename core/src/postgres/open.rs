//! Opening a store.

use super::session::Session;
use crate::{
    Error, Inputs, Result,
    schema::{Format, Install},
};

/// A database that can be used.
pub struct Opened {
    /// What it has.
    pub format: Format,
    /// Why it could not be migrated, if it is used as it is.
    pub refusal: Option<Error>,
}

/// Migrates the database if `migrate`. If the server refuses that, the database opens as it is, where it can.
pub async fn open(session: &mut Session, migrate: bool, inputs: Inputs) -> Result<Opened> {
    let schema = session.setup().schema.clone();
    let refusal = match session.perform(&Install { schema: schema.clone(), migrate }, inputs).await {
        Ok((format, _)) => return Ok(Opened { format, refusal: None }),
        Err(error) if migrate && error.is_refusal() && !session.is_broken => error,
        Err(error) => return Err(error),
    };
    match session.perform(&Install { schema, migrate: false }, inputs).await {
        Ok((format, _)) => Ok(Opened { format, refusal: Some(refusal) }),
        Err(_) => Err(refusal),
    }
}
