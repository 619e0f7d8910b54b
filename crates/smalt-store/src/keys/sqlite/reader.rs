//! The pool of connections that read.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::cache::Cache;
use super::snapshot::Snapshot;
use super::{connect, run};
use crate::{Found, Read, Result};

/// Scans that run at once; more wait.
const SCANS: usize = 8;
/// Up to this many keys are read on the caller's thread. That takes less time than handing the work to another.
const FEW_KEYS: usize = 128;

pub(super) struct Readers {
    path: PathBuf,
    cache: Arc<Cache>,
    idle: Mutex<Vec<Connection>>,
    scans: Arc<Semaphore>,
}

impl Readers {
    pub(super) fn new(path: PathBuf, cache: Arc<Cache>) -> Self {
        Self { path, cache, idle: Mutex::default(), scans: Arc::new(Semaphore::new(SCANS)) }
    }

    pub(super) async fn read(self: &Arc<Self>, read: Read) -> Result<Found> {
        if read.scan.is_none() && read.keys.len() <= FEW_KEYS {
            return self
                .cache
                .get_all(&read.keys)
                .map_or_else(|| self.read_now(read), |entries| Ok(Found { entries, visitor: None }));
        }
        let place = self.scans.clone().acquire_owned().await.expect("the semaphore is never closed");
        let readers = self.clone();
        tokio::task::spawn_blocking(move || {
            let _place = place;
            readers.read_now(read)
        })
        .await?
    }

    /// After an error the connection is dropped, which also ends its snapshot.
    fn read_now(&self, read: Read) -> Result<Found> {
        let idle = self.idle.lock().pop();
        let connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        run(&connection, "BEGIN")?;
        let snapshot = Snapshot::of(&connection, &self.cache)?;
        let scan = read.scan.map(|scan| (scan, snapshot.pages()));
        let entries = read.keys.iter().map(|key| snapshot.get(key)).collect::<Result<_>>()?;
        let visitor = scan.map(|(scan, pages)| {
            scan.run(|start, end, visitor| {
                pages.walk(start, end, visitor, |start, end, visitor| snapshot.walk(start, end, visitor))
            })
        });
        let found = Found { entries, visitor: visitor.transpose()? };
        run(&connection, "COMMIT")?;
        self.idle.lock().push(connection);
        Ok(found)
    }
}
