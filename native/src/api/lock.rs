//! Locks.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use futures_util::future::BoxFuture;
use quaystore_core::{
    Name, Topic,
    lock::{self as rules, Holder},
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{call::Call, renewal, store::Store};
use crate::{
    Error, Result,
    runtime::{
        clock::{self, millis},
        outage::Outage,
        telemetry,
    },
};

impl Store {
    /// Takes the lock `name` for `ttl`. Gives `None` while another owner holds it.
    pub fn try_lock(&self, name: &str, ttl: Duration) -> TryLock {
        TryLock { store: self.clone(), name: Name::new("lock name", name), owner: None, ttl }
    }

    /// Sets up a wait for the lock `name`, and [work to do under it](WithLock::run). `ttl` is how long the lock
    /// would outlast a crash.
    pub fn with_lock(&self, name: &str, ttl: Duration) -> WithLock {
        WithLock { store: self.clone(), name: Name::new("lock name", name), ttl, wait: Duration::MAX }
    }
}

/// A wait for a lock, which [`WithLock::run`] begins.
#[derive(Debug)]
#[must_use = "no lock is taken until this is run"]
pub struct WithLock {
    store: Store,
    name: Result<Name>,
    ttl: Duration,
    wait: Duration,
}

impl WithLock {
    /// How long to wait for the lock before failing as `Timeout`. By default there is no limit.
    /// The wait goes on through an outage of the database, unless this is zero.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Waits for the lock, runs `body` while renewing it, and releases it.
    ///
    /// Closing the store signals the body, as losing the lock does. If dropped, the lock lapses at its TTL.
    pub async fn run<F: Future>(self, body: impl FnOnce(LockGuard) -> F) -> Result<F::Output> {
        let state = self.store.state();
        // From here on, since a request that is under way when the store closes may yet win the lock.
        let _holds_up_a_close = state.lock_bodies.subscribe();
        let (lock, asked_at) = state.closed.run_until_cancelled(self.acquire()).await.ok_or_else(Error::closed)??;
        let ttl = self.ttl;
        let lost = state.closing.child_token();
        let renewals = async {
            renewal::until_lost(ttl, asked_at, || lock.renew(ttl)).await;
            lost.cancel();
            std::future::pending().await
        };
        let output = tokio::select! {
            output = body(LockGuard { token: lock.token, lost: lost.clone() }) => output,
            never = renewals => never,
        };
        // The body's work is done, and the lock lapses by itself.
        if let Err(error) = lock.release().await {
            telemetry::survived("releaseLock", &error);
        }
        Ok(output)
    }

    /// Gives the lock, and when the winning request was made.
    async fn acquire(&self) -> Result<(Lock, Instant)> {
        let store = &self.store;
        let name = self.name.clone()?;
        let ttl = self.ttl;
        let wait = self.wait;
        let state = store.state();
        let owner = fresh_owner()?;
        let give_up_at = Instant::now() + clock::bounded(wait);
        let mut waiter = state.hub.subscribe(Topic::Lock(name.clone()));
        let mut outage = Outage::default();
        while !state.closing.is_cancelled() {
            let asked_at = Instant::now();
            let pause = match store.run(rules::TryLock::new(name.clone(), owner.clone(), millis(ttl))?).await {
                Ok(holder) if holder.granted => {
                    // An earlier request may have won it, and lost its answer.
                    let age = ttl.saturating_sub(clock::duration(holder.left_ms));
                    return Ok((Lock::new(store, name, owner, &holder), asked_at.checked_sub(age).unwrap_or(asked_at)));
                }
                Ok(holder) => {
                    outage.end();
                    clock::duration(holder.left_ms).min(state.options.safety_poll)
                }
                Err(error) if wait.is_zero() => return Err(error),
                Err(error) => outage.survive("tryLock", error)?,
            };
            let Some(left) = give_up_at.checked_duration_since(Instant::now()) else {
                return Err(outage.timeout(rules::still_held(&name)));
            };
            state.closing.run_until_cancelled(waiter.woken_within(left.min(pause))).await;
        }
        Err(Error::closed())
    }
}

/// 128 bits keyed by the system's random source, which a program that seeds `fastrand` cannot repeat.
fn fresh_owner() -> Result<Name> {
    let random = RandomState::new();
    Name::label("owner", &format!("{}-{:016x}{:016x}", std::process::id(), random.hash_one(0), random.hash_one(1)))
}

/// An attempt on a lock. Await it. If it is dropped, the lock may have been taken, and lapses at its TTL.
#[derive(Debug)]
#[must_use = "no lock is taken until this is awaited"]
pub struct TryLock {
    store: Store,
    name: Result<Name>,
    owner: Option<Result<Name>>,
    ttl: Duration,
}

impl TryLock {
    /// Asks under this name rather than a fresh one. An owner who asks again gets the same lock, with
    /// its TTL not refreshed.
    pub fn owner(self, owner: &str) -> Self {
        Self { owner: Some(Name::label("owner", owner)), ..self }
    }
}

impl IntoFuture for TryLock {
    type Output = Result<Option<Lock>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let name = self.name?;
            let owner = self.owner.unwrap_or_else(fresh_owner)?;
            let holder = self.store.run(rules::TryLock::new(name.clone(), owner.clone(), millis(self.ttl))?).await?;
            Ok(holder.granted.then(|| Lock::new(&self.store, name, owner, &holder)))
        })
    }
}

/// A lock that was granted. It lapses at its TTL, whether or not this is dropped.
#[derive(Clone, Debug)]
pub struct Lock {
    store: Store,
    name: Name,
    owner: Name,
    token: i64,
}

impl Lock {
    fn new(store: &Store, name: Name, owner: Name, holder: &Holder) -> Self {
        Self { store: store.clone(), name, owner, token: holder.token }
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name it was granted to.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// A number that is higher for each new holder. Send it with your writes, and have their
    /// receiver refuse a lower one than it has seen.
    pub fn token(&self) -> i64 {
        self.token
    }

    /// Starts a full new window. Gives `false` if the lock has lapsed.
    pub fn renew(&self, ttl: Duration) -> Call<bool> {
        self.store.route().call(rules::Renew::new(self.name.clone(), self.token, millis(ttl)))
    }

    /// Gives the lock up. Gives `false` if it had lapsed.
    pub fn release(&self) -> Call<bool> {
        self.store.route().call(Ok(rules::Release { name: self.name.clone(), token: self.token }))
    }
}

/// What the body of [`Store::with_lock`] knows of its lock.
#[derive(Clone, Debug)]
pub struct LockGuard {
    token: i64,
    lost: CancellationToken,
}

impl LockGuard {
    /// The lock's [fencing token](Lock::token).
    pub fn token(&self) -> i64 {
        self.token
    }

    /// Completes if the lock is lost or could not be renewed in time, or the store is closing.
    ///
    /// Cancel-safe.
    pub async fn lost(&self) {
        self.lost.cancelled().await;
    }

    /// Whether [`LockGuard::lost`] has completed.
    pub fn is_lost(&self) -> bool {
        self.lost.is_cancelled()
    }
}
