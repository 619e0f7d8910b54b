//! A database whose folder is made at its first write, so that a service which nobody uses costs no time, memory or file.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::extents::MEDIUM_BYTES;
use crate::{
    Commit, Database, Error, ExtentId, ExtentStore, ExtentWriter, Found, KeyStore, OpenError, Outcome, Read, Result,
    Version,
};

#[derive(Clone)]
struct OnDemand(Arc<Parts>);

struct Parts {
    path: PathBuf,
    cache_bytes: usize,
    /// What answers until then. Nothing is ever written to it.
    empty: Database,
    opened: std::sync::OnceLock<Database>,
    opening: Mutex<()>,
}

impl Database {
    /// Like [`Database::open`], except that a folder which is missing is left so until something is written.
    pub fn open_on_demand(path: &Path, cache_bytes: usize) -> Result<Self, OpenError> {
        if path.exists() {
            return Self::open(path, cache_bytes);
        }
        let (path, empty) = (path.to_owned(), Self::in_memory());
        let parts = Parts { path, cache_bytes, empty, opened: Default::default(), opening: Mutex::default() };
        let engines = Arc::new(OnDemand(parts.into()));
        Ok(Self::new(engines.clone(), engines))
    }
}

impl OnDemand {
    fn now(&self) -> &Database {
        self.0.opened.get().unwrap_or(&self.0.empty)
    }

    async fn opened(&self) -> Result<&Database> {
        if self.0.opened.get().is_none() {
            // It goes on if its caller does not, so the next caller must wait for it rather than find the folder locked.
            let parts = self.0.clone();
            spawn_blocking(move || parts.open()).await??;
        }
        Ok(self.now())
    }
}

impl Parts {
    fn open(&self) -> Result<()> {
        let _turn = self.opening.lock();
        if self.opened.get().is_none() {
            let database = Database::open(&self.path, self.cache_bytes).map_err(|error| {
                // The path is for the log, and not for clients.
                tracing::error!("{error}");
                Error::Engine("the service's folder cannot be made; the server's log says why".into())
            })?;
            self.opened.get_or_init(|| database);
        }
        Ok(())
    }
}

#[async_trait]
impl KeyStore for OnDemand {
    async fn read(&self, read: Read) -> Result<Found> {
        self.now().keys.read(read).await
    }

    async fn commit(&self, commit: Commit) -> Result<Outcome> {
        self.opened().await?.keys.commit(commit).await
    }

    async fn snapshot(&self) -> Result<Arc<dyn KeyStore>> {
        self.now().keys.snapshot().await
    }

    async fn settled(&self) -> Result<Version> {
        self.now().keys.settled().await
    }

    fn health(&self) -> Result<()> {
        self.now().keys.health()
    }

    fn set_hint(&self, hint: Option<u64>) {
        self.now().keys.set_hint(hint);
    }

    fn hint(&self) -> Option<u64> {
        self.now().keys.hint()
    }

    fn is_dormant(&self) -> bool {
        self.0.opened.get().is_none()
    }

    async fn bytes(&self) -> Result<u64> {
        self.now().keys.bytes().await
    }
}

#[async_trait]
impl ExtentStore for OnDemand {
    fn inline_bytes(&self) -> u64 {
        MEDIUM_BYTES as u64
    }

    async fn create(&self, id: ExtentId) -> Result<Box<dyn ExtentWriter>> {
        self.opened().await?.extents.create(id).await
    }

    async fn read(&self, id: ExtentId, range: Range<u64>) -> Result<Bytes> {
        self.now().extents.read(id, range).await
    }

    async fn delete(&self, ids: Vec<ExtentId>) -> Result<()> {
        self.now().extents.delete(ids).await
    }

    async fn list(&self, last_byte: u8) -> Result<Vec<ExtentId>> {
        self.now().extents.list(last_byte).await
    }

    fn health(&self) -> Result<()> {
        self.now().extents.health()
    }
}
