//! The engines of one service, and opening them.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::clock_reading::LastReading;
use crate::content::{Freeze, Pins};
use crate::extents::files::FileExtents;
use crate::extents::memory::MemoryExtents;
use crate::folder::{Folder, unusable};
use crate::keys::disk::{self, DiskKeys};
use crate::keys::memory::MemoryKeys;
use crate::schedule::Schedule;
use crate::states_in_use::StatesInUse;
use crate::turns::Turns;
use crate::{Error, ExtentStore, KeyStore, MemoryLimit, OpenError, Result};

/// The engines of one service.
#[derive(Clone)]
pub struct Database {
    pub keys: Arc<dyn KeyStore>,
    pub extents: Arc<dyn ExtentStore>,
    pub(crate) pins: Arc<Pins>,
    pub(crate) turns: Arc<Turns>,
    pub(crate) commits: Arc<AtomicU64>,
    pub(crate) last_reading: Arc<LastReading>,
    pub(crate) schedule: Arc<Schedule>,
    pub(crate) states_in_use: Arc<StatesInUse>,
    pub(crate) memory: Option<Arc<MemoryLimit>>,
}

/// A database as it was at one moment, content included. Only what was garbage by then can go missing.
pub struct Snapshot {
    pub(crate) then: Database,
    pub(crate) now: Database,
    _freeze: Freeze,
}

impl Database {
    pub fn new(keys: Arc<dyn KeyStore>, extents: Arc<dyn ExtentStore>) -> Self {
        Self {
            keys,
            extents,
            pins: Arc::default(),
            turns: Arc::default(),
            commits: Arc::default(),
            last_reading: Arc::default(),
            schedule: Arc::default(),
            states_in_use: Arc::default(),
            memory: None,
        }
    }

    /// With no limit.
    pub fn in_memory() -> Self {
        Self::in_memory_within(&MemoryLimit::new(usize::MAX))
    }

    /// Several databases can share one limit.
    pub fn in_memory_within(limit: &Arc<MemoryLimit>) -> Self {
        let database = Self::new(Arc::new(MemoryKeys::new(limit)), Arc::new(MemoryExtents::new(limit)));
        Self { memory: Some(limit.clone()), ..database }
    }

    /// Opens the keys and the extents in a folder, which is created if missing and stays locked while in use.
    pub fn open(path: &Path, cache_bytes: usize) -> Result<Self, OpenError> {
        let folder = Arc::new(Folder::open(path)?);
        let keys = DiskKeys::open(folder.clone(), cache_bytes).map_err(unusable(path))?;
        let extents = FileExtents::new(folder.clone());
        if !extents.has_root() && keys.names_an_extent().map_err(unusable(path))? {
            let remedy = "put it back or restore a backup; to go on without that content, create it empty";
            return Err(unusable(path)(Error::Missing(format!("the folder extents is gone; {remedy}"))));
        }
        extents.create_root().and_then(|()| folder.finish()).map_err(unusable(path))?;
        Ok(Self::new(Arc::new(keys), Arc::new(extents)))
    }

    /// Opens a folder that no server is using, and writes nothing to it.
    pub fn open_read_only(path: &Path) -> Result<Self, OpenError> {
        let folder = Arc::new(Folder::open_read_only(path)?);
        let keys = disk::open_read_only(&folder).map_err(unusable(path))?;
        Ok(Self::new(keys, Arc::new(FileExtents::new(folder))))
    }

    /// Gives up the commits that [`Error::Lost`] is about, so that the folder opens again. Returns how many are gone
    /// for good, or `None` if none was missing.
    pub fn recover(path: &Path) -> Result<Option<u64>, OpenError> {
        let folder = Folder::open(path)?;
        if folder.is_new { Ok(None) } else { disk::recover(&folder).map_err(unusable(path)) }
    }

    /// The same content, as other keys name it: a snapshot's or a standby's.
    pub fn seen_through(&self, keys: Arc<dyn KeyStore>) -> Self {
        Self { keys, ..self.clone() }
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        let freeze = self.pins.freeze();
        Ok(Snapshot { then: self.seen_through(self.keys.snapshot().await?), now: self.clone(), _freeze: freeze })
    }

    /// How many transactions this process has committed.
    pub fn commits(&self) -> u64 {
        self.commits.load(Relaxed)
    }
}
