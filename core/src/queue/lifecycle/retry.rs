//! The statements for a claim that ends without an ack: retry, release and fail.

use crate::sql::statement;

statement! {
    pub(super) RETRY(id, token, delay_ms, error)
    sqlite: "
        UPDATE quaystore_jobs SET {make_pending(:delay_ms)}, last_error = coalesce(:error, last_error)
        WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(UPDATE, delay_ms, error)})
        UPDATE quaystore_jobs SET {make_pending(valid.delay_ms)}, last_error = coalesce(valid.error, last_error)
        FROM valid WHERE id = valid.job_id RETURNING id, token"
}

statement! {
    pub(super) RELEASE(id, token, delay_ms, no_text)
    sqlite: "
        UPDATE quaystore_jobs SET {make_pending(:delay_ms)}, attempts = attempts - 1
        WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(UPDATE, delay_ms, no_text)})
        UPDATE quaystore_jobs SET {make_pending(valid.delay_ms)}, attempts = attempts - 1
        FROM valid WHERE id = valid.job_id RETURNING id, token"
}

statement! {
    pub(super) FAIL(id, token, no_ms, error)
    sqlite: "
        UPDATE quaystore_jobs SET {make_dead(:now, coalesce(:error, 'failed'))}
        WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(UPDATE, no_ms, error)})
        UPDATE quaystore_jobs SET {make_dead(:now, coalesce(valid.error, 'failed'))}
        FROM valid WHERE id = valid.job_id RETURNING id, token"
}

statement! {
    /// A retry that has no attempt left to use.
    pub(super) GIVE_UP(id, token, no_ms, error)
    sqlite: "
        UPDATE quaystore_jobs SET {make_dead(:now, coalesce(:error, last_error, 'max attempts exceeded'))}
        WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(UPDATE, no_ms, error)})
        UPDATE quaystore_jobs SET {make_dead(:now, coalesce(valid.error, last_error, 'max attempts exceeded'))}
        FROM valid WHERE id = valid.job_id RETURNING id, token"
}
