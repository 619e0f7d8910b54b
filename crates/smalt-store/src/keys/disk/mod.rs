//! Keys in a folder. A commit is durable once it is in the journal; SQLite gets it later, in bulk, and meanwhile it is
//! read from memory. Large values are written once: they stay where the journal has them.

mod backlog;
mod cache;
mod connection;
mod files;
mod frames;
mod index;
mod indexer;
mod journal;
mod lasting;
mod layers;
mod number_file;
mod packs;
mod reader;
mod record;
mod recovery;
mod replay;
mod snapshot;
mod tables;
mod writer;

use std::fs::{self, File};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use self::backlog::Backlog;
use self::cache::{Cache, Moment};
use self::connection::{connect, connect_read_only, last_version, log_of};
use self::files::Files;
use self::index::Index;
use self::indexer::Indexer;
use self::lasting::Lasting;
use self::number_file::{HINT, NumberFile};
use self::packs::Packs;
use self::reader::Readers;
use self::recovery::Inspection;
use self::replay::Replay;
use self::writer::Writer;
use super::{Commit, Found, KeyStore, Outcome, Read};
use crate::folder::Folder;
use crate::key::AFTER_ALL;
use crate::watched::Watched;
use crate::{Error, Result, layout};

const FILE: &str = "keys.sqlite";

pub(crate) struct DiskKeys {
    readers: Arc<Readers>,
    writer: Writer,
    backlog: Arc<Backlog>,
    files: Arc<Files>,
    hint: Mutex<NumberFile>,
}

impl DiskKeys {
    pub(crate) fn open(folder: Arc<Folder>, cache_bytes: usize) -> Result<Self> {
        let path = folder.path().join(FILE);
        if folder.is_new && !path.exists() && folder.has_traces_of_data()? {
            let remedy = "put them back or restore a backup; to start empty, delete this folder";
            return Err(Error::Missing(format!("keys.sqlite and format are gone; {remedy}")));
        } else if folder.is_new {
            File::options().create(true).append(true).open(&path)?;
        }
        let index = Index::open(&path, folder.is_new)?;
        let journal = Replay::pass(&path, last_version(&index.connection)?)?;
        let files = Arc::new(Files { folder, database: Watched::new(path.clone())? });
        let (readers, backlog) = (Arc::new(Readers::new(path, Cache::new(cache_bytes))), Arc::<Backlog>::default());
        let indexer = Indexer::new(readers.clone(), files.clone(), backlog.clone(), index)?;
        fs::create_dir_all(&readers.packs.folder)?;
        readers.cache.start(journal.readable, journal.layers());
        for segment in journal.settle()? {
            backlog.add(segment);
        }
        let indexer = std::thread::Builder::new().name("smalt-indexer".into()).spawn(|| indexer.serve())?;
        let writer = Writer::start(readers.clone(), files.clone(), backlog.clone(), indexer)?;
        Ok(Self { hint: NumberFile::beside(&readers.path, HINT).into(), readers, writer, backlog, files })
    }

    /// It may have to look at every key.
    pub(crate) fn names_an_extent(&self) -> Result<bool> {
        let layers = self.readers.cache.now().layers;
        if layers.range(&[], AFTER_ALL).any(|(key, row)| row.value.is_some() && layout::extent_in(key).is_some()) {
            return Ok(true);
        }
        let is_extent = |key: &[u8]| layout::extent_in(key).is_some() && layers.get(key).is_none();
        let connection = connect(&self.readers.path)?;
        let mut keys = connection.prepare("SELECT k FROM kv")?;
        let mut found = keys.query_map([], |row| Ok(is_extent(row.get_ref(0)?.as_bytes()?)))?;
        Ok(found.find(|is_extent| !matches!(is_extent, Ok(false))).transpose()?.is_some())
    }
}

/// The keys of a folder in which nothing may be written, and which no server has open.
pub(crate) fn open_read_only(folder: &Folder) -> Result<Arc<dyn KeyStore>> {
    let path = folder.path().join(FILE);
    Inspection::pass(&path)?;
    let connection = connect_read_only(&path)?;
    connection.execute_batch("BEGIN")?;
    let journal = Replay::pass(&path, last_version(&connection)?)?;
    let moment = Moment { version: journal.readable, layers: journal.layers(), ..Moment::default() };
    let lent = Arc::new(Mutex::new(Some(connection)));
    Ok(Arc::new(Lasting { lent, moment, packs: Packs::beside(&path), format: folder.format() }))
}

pub(crate) fn recover(folder: &Folder) -> Result<Option<u64>> {
    let path = folder.path().join(FILE);
    // The commit that made the tables may be among the lost.
    recovery::recover(&path)?.map(|lost| Index::open(&path, true).map(|_| lost)).transpose()
}

#[async_trait]
impl KeyStore for DiskKeys {
    async fn read(&self, read: Read) -> Result<Found> {
        self.readers.read(read).await.or_else(|error| self.health().and(Err(error)))
    }

    async fn commit(&self, commit: Commit) -> Result<Outcome> {
        self.writer.commit(commit).await
    }

    async fn bytes(&self) -> Result<u64> {
        let log = log_of(&self.readers.path);
        Ok(self.readers.path.metadata()?.len()
            + log.metadata().map_or(0, |log| log.len())
            + self.readers.packs.bytes()?)
    }

    async fn snapshot(&self) -> Result<Arc<dyn KeyStore>> {
        Ok(Arc::new(self.readers.lend(self.format()).await?))
    }

    fn format(&self) -> u32 {
        self.files.folder.format()
    }

    async fn set_format(&self) -> Result<()> {
        Ok(self.files.folder.write_format()?)
    }

    fn health(&self) -> Result<()> {
        self.files.check().and_then(|()| self.backlog.loss().map_or(Ok(()), Err))
    }

    /// A hint that cannot be written leaves an earlier one, as a power cut would.
    fn set_hint(&self, hint: Option<u64>) {
        let mut file = self.hint.lock();
        match hint {
            Some(hint) => file.write(hint).ok(),
            None => file.remove().ok(),
        };
    }

    fn hint(&self) -> Option<u64> {
        self.hint.lock().read().ok().flatten()
    }
}
