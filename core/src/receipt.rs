//! Receipts for writes that arrive by message, as a browser tab's do. SQLite only.
//!
//! A write commits its reply with it. If the owner dies before the reply is delivered, the next one
//! answers the resent request from the receipt instead of doing it again.

use crate::{
    Access, Context, Executor, Name, Operation, Result,
    sql::{params, statement},
};

statement! {
    RECALL(client, request)
    sqlite: "SELECT reply FROM quaystore_receipts WHERE client = :client AND request = :request"
}

statement! {
    KEEP(client, request, reply)
    sqlite: "INSERT INTO quaystore_receipts VALUES (:client, :request, :reply)"
}

statement! {
    DROP_ANSWERED(client, before)
    sqlite: "DELETE FROM quaystore_receipts WHERE client = :client AND request < :before"
}

statement! {
    DROP_GONE(clients)
    sqlite: "DELETE FROM quaystore_receipts WHERE client NOT IN (SELECT value FROM json_each(:clients))"
}

/// Reads the reply to a request, if that request has committed.
pub struct Recall {
    /// Who asked.
    pub client: Name,
    /// The request's number, which rises for each client.
    pub request: i64,
}

impl Operation for Recall {
    type Output = Option<String>;
    const NAME: &'static str = "recall";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<String>> {
        Ok(cx.query(&RECALL, params![&self.client, self.request]).await?.map(|row| row.text())?.pop())
    }
}

/// Keeps a reply, and drops those that the client is known to have received.
pub struct Keep {
    /// Which request it answers.
    pub of: Recall,
    /// The reply.
    pub reply: String,
    /// The client's oldest unanswered request.
    pub oldest_open: i64,
}

impl Operation for Keep {
    type Output = ();
    const NAME: &'static str = "keepReceipt";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        cx.execute(&DROP_ANSWERED, params![&self.of.client, self.oldest_open]).await?;
        cx.execute(&KEEP, params![&self.of.client, self.of.request, self.reply.as_str()]).await.map(drop)
    }
}

/// Drops the receipts of every client but these.
pub struct KeepOnly(pub Vec<String>);

impl Operation for KeepOnly {
    type Output = ();
    const NAME: &'static str = "dropReceipts";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let clients: Vec<_> = self.0.iter().map(|client| Some(client.as_str())).collect();
        cx.execute(&DROP_GONE, params![&clients]).await.map(drop)
    }
}
