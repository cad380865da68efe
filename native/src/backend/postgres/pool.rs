//! The pool of connections, and the settings of their sessions.

use deadpool_postgres::{Hook, HookError, Manager, ManagerConfig, Pool, Runtime};

use super::url::Server;
use crate::{
    Error, ErrorCode, Result,
    runtime::{StoreState, clock},
};

/// Planner settings for our own sessions. Every statement is written for an index, and the jobs
/// table swings between empty and huge faster than its statistics do.
pub(super) const PLANNER: [(&str, &str); 8] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("enable_material", "off"),
    ("enable_sort", "off"),
    ("jit", "off"),
];

pub(super) fn lock_timeout_ms(state: &StoreState) -> i64 {
    clock::millis(state.options.lock_timeout).min(i32::MAX.into())
}

pub(super) fn pool(server: Server, state: &StoreState, behind_pooler: bool) -> Result<Pool> {
    let connect_timeout = server.connect_timeout();
    let mut builder = Pool::builder(Manager::from_config(server.config, server.tls, ManagerConfig::default()))
        .runtime(Runtime::Tokio1)
        .max_size(state.options.pool_size.min(10_000))
        .wait_timeout(Some(state.options.lock_timeout))
        .create_timeout(Some(connect_timeout));
    if !behind_pooler {
        let planner: String = PLANNER.iter().map(|(name, value)| format!("SET {name} = {value};")).collect();
        let setup = format!(
            "{planner} SET lock_timeout = {}; SET default_transaction_isolation = 'read committed'",
            lock_timeout_ms(state)
        );
        builder = builder.post_create(Hook::async_fn(move |client, _| {
            let setup = setup.clone();
            Box::pin(async move { client.batch_execute(&setup).await.map_err(HookError::Backend) })
        }));
    }
    builder.build().map_err(|cause| Error::new(ErrorCode::Database, format!("cannot set up the pool: {cause}")))
}
