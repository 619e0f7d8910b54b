//! The pool of connections that read.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{OwnedRwLockReadGuard, OwnedSemaphorePermit, RwLock, Semaphore};

use super::cache::{Cache, Moment};
use super::connection::{connect, last_version, run};
use super::lasting::{Lasting, Lent};
use super::packs::Packs;
use super::snapshot::Snapshot;
use crate::keys::pages::Pages;
use crate::keys::scan::Rows;
use crate::{Entry, Error, Found, Key, Read, Result, Step, Visitor};

/// Scans, and other reads off the async threads, that run at once; more wait.
const SCANS: usize = 8;
/// Up to this many keys are read on the caller's thread. That takes less time than handing the work to another.
const FEW_KEYS: usize = 128;
/// Four keys that take longer than this came from the disk, and so might the next ones. This many reads then leave the
/// async threads.
const DISK_TIME: Duration = Duration::from_micros(150);
const WARY_READS: u8 = 8;
/// How often a read begins anew because SQLite took a layer just then.
const BEGINNINGS: usize = 8;

pub(super) struct Readers {
    pub(super) path: PathBuf,
    pub(super) packs: Packs,
    pub(super) cache: Cache,
    idle: Mutex<Vec<Connection>>,
    scans: Arc<Semaphore>,
    /// Shared by those who use a connection.
    gate: Arc<RwLock<()>>,
    lent: Mutex<Vec<Weak<Lent>>>,
    wary_reads: AtomicU8,
}

/// A connection within a transaction. Dropped, it goes back to the pool.
pub(super) struct Reading {
    readers: Arc<Readers>,
    connection: Option<Connection>,
    moment: Moment,
    _place: Option<OwnedSemaphorePermit>,
    _admitted: OwnedRwLockReadGuard<()>,
}

impl Readers {
    pub(super) fn new(path: PathBuf, cache: Cache) -> Self {
        Self {
            packs: Packs::beside(&path),
            path,
            cache,
            idle: Mutex::default(),
            scans: Arc::new(Semaphore::new(SCANS)),
            gate: Arc::default(),
            lent: Mutex::default(),
            wary_reads: 0.into(),
        }
    }

    /// Blocks until the readers have finished, closes their connections, and lets none open during `work`.
    pub(super) fn shut_out<T>(&self, work: impl FnOnce() -> T) -> T {
        let _alone = self.gate.blocking_write();
        self.idle.lock().clear();
        let lent = std::mem::take(&mut *self.lent.lock());
        for lent in lent.iter().filter_map(Weak::upgrade) {
            *lent.lock() = None;
        }
        work()
    }

    pub(super) async fn lend(self: &Arc<Self>, format: u32) -> Result<Lasting> {
        let mut reading = self.begin(None, self.gate.clone().read_owned().await)?;
        let lent = Arc::new(Mutex::new(reading.connection.take()));
        self.lent.lock().push(Arc::downgrade(&lent));
        let moment = Moment { pages: Pages::default(), ..reading.moment.clone() };
        Ok(Lasting { lent, moment, packs: self.packs.clone(), format })
    }

    /// Whether a snapshot is open that may last for minutes.
    pub(super) fn have_lent(&self) -> bool {
        let mut lent = self.lent.lock();
        lent.retain(|lent| lent.strong_count() > 0);
        !lent.is_empty()
    }

    pub(super) async fn read(self: &Arc<Self>, Read { keys, scan }: Read) -> Result<Found> {
        let are_few = keys.len() <= FEW_KEYS;
        if let Some(entries) = (are_few && scan.is_none()).then(|| self.cache.get_all(&keys)).flatten() {
            return Ok(Found { entries, visitor: None });
        }
        let is_quick = are_few
            && (scan.is_some() || self.wary_reads.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err());
        let place = if is_quick && scan.is_none() { None } else { self.scans.clone().acquire_owned().await.ok() };
        let reading = self.begin(place, self.gate.clone().read_owned().await)?;
        let (entries, reading) = if is_quick {
            (reading.get_all(&keys), reading)
        } else {
            tokio::task::spawn_blocking(move || (reading.get_all(&keys), reading)).await?
        };
        let Some(scan) = scan else { return Ok(Found { entries: entries?, visitor: None }) };
        Ok(Found { entries: entries?, visitor: Some(scan.run(reading).await?) })
    }

    /// For a thread that may block.
    pub(super) fn begin_blocking(self: &Arc<Self>) -> Result<Reading> {
        loop {
            if let Ok(admitted) = self.gate.clone().try_read_owned() {
                return self.begin(None, admitted);
            }
            drop(self.gate.blocking_read());
        }
    }

    fn begin(
        self: &Arc<Self>,
        place: Option<OwnedSemaphorePermit>,
        admitted: OwnedRwLockReadGuard<()>,
    ) -> Result<Reading> {
        let idle = self.idle.lock().pop();
        let connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        for _ in 0..BEGINNINGS {
            run(&connection, "BEGIN")?;
            let (indexed, mut moment) = (last_version(&connection)?, self.cache.now());
            if indexed >= moment.indexed() {
                // The pack of a layer that this transaction finds in SQLite could be removed at any time.
                moment.layers.0.retain(|layer| layer.version > indexed);
                let (readers, connection) = (self.clone(), Some(connection));
                return Ok(Reading { readers, connection, moment, _place: place, _admitted: admitted });
            }
            run(&connection, "COMMIT")?;
        }
        Err(Error::Damaged("keys.sqlite has gone back to an earlier version".into()))
    }
}

impl Reading {
    pub(super) fn snapshot(&self) -> Snapshot<'_> {
        let connection = self.connection.as_ref().expect("it is there until the drop");
        Snapshot { connection, moment: &self.moment, cache: &self.readers.cache, packs: &self.readers.packs }
    }

    fn get_all(&self, keys: &[Key]) -> Result<Vec<Option<Entry>>> {
        let began = Instant::now();
        let entries = keys.iter().map(|key| self.snapshot().get(key)).collect();
        if began.elapsed() > DISK_TIME * keys.len().div_ceil(4).max(1) as u32 {
            self.readers.wary_reads.store(WARY_READS, Relaxed);
        }
        entries
    }
}

impl Rows for Reading {
    fn walk(&self, start: &Key, end: &Key, visitor: &mut dyn Visitor) -> Result<Step> {
        self.snapshot().walk(start, end, visitor)
    }
}

impl Drop for Reading {
    /// A connection that cannot end its transaction is closed, which does.
    fn drop(&mut self) {
        let connection = self.connection.take().filter(|connection| run(connection, "COMMIT").is_ok());
        self.readers.idle.lock().extend(connection);
    }
}
