//! Claims that need not wait out their leases, because their holder is provably gone. SQLite only.
//!
//! A worker in a browser tab, or in the process that owns its file, marks what each batch claims as that *holder's*.
//! It takes the mark away when it has settled those jobs. Whoever learns that a holder is gone lets its claims lapse.

use super::claim_guard::{Claim, ClaimId};
use crate::{
    Access, Context, Error, ErrorCode, Executor, Name, Operation, Result, Topic,
    sql::{params, statement},
};

statement! {
    /// A mark goes by the first of its claims.
    MARK(id, token, holder, queue, claims)
    sqlite: "
        INSERT OR REPLACE INTO quaystore_claim_marks (job_id, token, holder, queue, claims)
        VALUES (:id, :token, :holder, :queue, :claims)"
}

statement! {
    UNMARK(id, token)
    sqlite: "DELETE FROM quaystore_claim_marks WHERE job_id = :id AND token = :token"
}

statement! {
    /// The holder `owner` is a process that had the file to itself, so whoever else has the file knows it to be gone.
    ABANDONED(knows_tabs, live_tabs)
    sqlite: "
        SELECT job_id, token, queue, claims FROM quaystore_claim_marks
        WHERE holder = 'owner' OR :knows_tabs = 1 AND holder NOT IN (SELECT value FROM json_each(:live_tabs))
        LIMIT 1"
}

statement! {
    LAPSE_NOW(id, token)
    sqlite: "UPDATE quaystore_jobs SET due_at = :now WHERE {claim_is_valid(:id, :token)}"
}

/// Marks one batch's claims, if the database has a place for that.
pub(crate) async fn mark<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    holder: &Name,
    claims: &[Claim],
) -> Result<()> {
    let Some(first) = claims.first().filter(|_| cx.inputs.has_additions) else { return Ok(()) };
    let ids: Vec<_> = claims.iter().map(Claim::claim_id).collect();
    let list = serde_json::to_string(&ids).map_err(|cause| Error::new(ErrorCode::Codec, cause.to_string()))?;
    cx.execute(&MARK, params![first.id, first.token, holder, queue, list.as_str()]).await.map(drop)
}

/// Takes away the marks whose first claims these are.
pub(crate) async fn unmark<E: Executor>(cx: &mut Context<E>, marks: &[ClaimId]) -> Result<()> {
    if cx.inputs.has_additions {
        for &(id, token) in marks {
            cx.execute(&UNMARK, params![id, token]).await?;
        }
    }
    Ok(())
}

/// Lets the marked claims of holders that are gone lapse now. Their attempts stay spent.
/// Only a store that has just taken a file over, or the tabs' owner, may run it.
pub struct LapseAbandoned {
    /// The ids of the tabs that still live. With `None`, nothing is known of tabs, and their claims stand.
    pub live_tabs: Option<Vec<String>>,
}

struct Mark {
    first: ClaimId,
    queue: Name,
    claims: Vec<ClaimId>,
}

impl LapseAbandoned {
    async fn next<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<Mark>> {
        if !cx.inputs.has_additions {
            return Ok(None);
        }
        let live: Vec<_> = self.live_tabs.iter().flatten().map(|tab| Some(tab.as_str())).collect();
        let marks = cx.query(&ABANDONED, params![self.live_tabs.is_some(), &live]).await?.map(|row| {
            let first = (row.int()?, row.int()?);
            let queue = row.name()?;
            // The claims of a mark that cannot be read wait out their leases.
            Ok(Mark { first, queue, claims: serde_json::from_str(&row.text()?).unwrap_or_default() })
        });
        Ok(marks?.pop())
    }
}

impl Operation for LapseAbandoned {
    type Output = ();
    const NAME: &'static str = "lapseAbandoned";
    const REPEATS: bool = true;

    fn access(&self) -> Access {
        Access::LookFirst
    }

    async fn look<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<()>> {
        Ok(self.next(cx).await?.is_none().then_some(()))
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let Some(mark) = self.next(cx).await? else { return Ok(()) };
        for (id, token) in mark.claims {
            cx.execute(&LAPSE_NOW, params![id, token]).await?;
        }
        unmark(cx, &[mark.first]).await?;
        cx.wake(Topic::Queue(mark.queue));
        cx.effects.cut_short = true;
        Ok(())
    }
}
