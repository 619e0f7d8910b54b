//! The heartbeat: a row in which a primary commits the time, and which is replicated like any other.
//!
//! The time is read before the commit is made, so every write that was acknowledged before that time is earlier in
//! the log. The row's value on a secondary is therefore its `LastSyncTime`.

use std::sync::Arc;

use smalt_store::{Database, Env, Key, Result, Store, Time, Transaction};

/// In the part of a database that no account has.
pub struct Heartbeat(Store);

impl Heartbeat {
    pub fn new(database: &Database, env: Arc<Env>) -> Self {
        Self(database.store("", env))
    }

    fn key(&self) -> Key {
        self.0.key(b'h')
    }

    /// Commits the present second, unless that or a later one is there already.
    pub async fn beat(&self) -> Result<()> {
        let now = self.0.env().clock.real().seconds();
        let raise = async |tx: Transaction| {
            if tx.get(self.key()).await? < Some(now) {
                tx.put(self.key(), &now);
            }
            Ok(())
        };
        self.0.transact(self.key(), raise).await
    }

    pub async fn last(&self) -> Result<Option<Time>> {
        let seconds: Option<i64> = self.0.read(async |tx| tx.get(self.key()).await).await?;
        Ok(seconds.map(|seconds| Time(seconds.saturating_mul(Time::TICKS_PER_SECOND))))
    }
}
