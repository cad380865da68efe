//! Installing or migrating the tables when a store opens.

use super::{
    format::{Format, ReadFormat},
    scripts::{VERSION, script},
};
use crate::{
    Access, Context, Error, ErrorCode, Executor, Operation, Result,
    sql::{SchemaName, Target, statement},
};

statement! {
    LOCK_OUT_OTHER_INSTALLERS()
    postgres: "SELECT 1 FROM pg_advisory_xact_lock(hashtextextended(:channel, 0))"
}

/// Installs or migrates the schema, and gives the format that it then has. A current one is only read.
///
/// If it fails, a shell tries once more without `migrate`. A database that only lacks the additions then opens,
/// although the role has no right to change it, or it is read-only or locked.
pub struct Install {
    /// Where the tables go on Postgres.
    pub schema: SchemaName,
    /// If false, nothing is changed, and a schema that lacks more than the additions is an error.
    pub migrate: bool,
}

impl Operation for Install {
    type Output = Format;
    const NAME: &'static str = "install";

    fn access(&self) -> Access {
        Access::LookFirst
    }

    async fn look<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<Format>> {
        let format = ReadFormat.run(cx).await?;
        let message = match format.version {
            _ if self.migrate && format.outdated().is_some() => return Ok(None),
            VERSION => return Ok(Some(format)),
            0 => "the database has no quaystore tables; migrate it first".to_owned(),
            old => format!("the database has quaystore format {old}, not {VERSION}; migrate it first"),
        };
        Err(Error::new(ErrorCode::Database, message))
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Format> {
        if let Some(format) = self.look(cx).await? {
            return Ok(format);
        }
        let mut target = Target::Sqlite;
        if cx.on_postgres() {
            target = Target::Postgres(&self.schema);
            cx.executor.begin().await?;
            cx.query(&LOCK_OUT_OTHER_INSTALLERS, &[]).await?;
        }
        if let Some(from) = ReadFormat.run(cx).await?.outdated() {
            cx.executor.script(&script(target, from)?).await?;
        }
        ReadFormat.run(cx).await
    }
}
