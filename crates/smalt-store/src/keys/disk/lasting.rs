//! A snapshot that lasts, for a backup or a check. It reads past the cache. Until it ends, SQLite's log grows and no pack is removed.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::task::spawn_blocking;

use super::cache::{Cache, Moment};
use super::packs::Packs;
use super::snapshot::Snapshot;
use crate::{Commit, Error, Found, KeyStore, Outcome, Read, Result};

/// A connection within a transaction. The indexer takes it away if it has to recover from a failure.
pub(super) type Lent = Mutex<Option<Connection>>;

#[derive(Clone)]
pub(super) struct Lasting {
    pub(super) lent: Arc<Lent>,
    pub(super) moment: Moment,
    pub(super) packs: Packs,
    pub(super) format: u32,
}

impl Lasting {
    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&Snapshot) -> Result<T> + Send + 'static) -> Result<T> {
        let Self { lent, moment, packs, .. } = self.clone();
        let run = move || match &*lent.lock() {
            Some(connection) => work(&Snapshot { connection, moment: &moment, cache: &Cache::new(0), packs: &packs }),
            None => Err(Error::Engine("the database was reopened after a failed write".into())),
        };
        spawn_blocking(run).await?
    }
}

#[async_trait]
impl KeyStore for Lasting {
    async fn read(&self, Read { keys, scan }: Read) -> Result<Found> {
        self.with(move |snapshot| {
            let entries = keys.iter().map(|key| snapshot.get(key)).collect::<Result<_>>()?;
            Ok(Found { entries, visitor: scan.map(|scan| scan.run_blocking(snapshot)).transpose()? })
        })
        .await
    }

    async fn commit(&self, _: Commit) -> Result<Outcome> {
        Err(Error::ReadOnly)
    }

    async fn snapshot(&self) -> Result<Arc<dyn KeyStore>> {
        Ok(Arc::new(self.clone()))
    }

    fn format(&self) -> u32 {
        self.format
    }

    async fn check(&self) -> Result<Vec<String>> {
        self.with(|snapshot| {
            let mut check = snapshot.connection.prepare("PRAGMA integrity_check")?;
            let lines = check.query_map([], |row| row.get::<_, String>(0))?;
            Ok(lines
                .map(|line| line.unwrap_or_else(|error| error.to_string()))
                .filter(|line| line != "ok")
                .map(|line| format!("SQLite: {line}"))
                .collect())
        })
        .await
    }
}
