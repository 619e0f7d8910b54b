//! Keys in SQLite: one writer thread that groups commits, and a pool of readers.

mod reader;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::Connection;

use self::reader::Readers;
use self::writer::Writer;
use super::{Commit, Found, KeyStore, Outcome, Read};
use crate::Result;
use crate::folder::Folder;

const FILE: &str = "keys.sqlite";

/// How long a connection waits for SQLite's locks; longer than any scan keeps its snapshot.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct SqliteKeys {
    // Dropped in this order, so that the writer is the last connection and folds the log into the database.
    readers: Arc<Readers>,
    writer: Writer,
    _folder: Arc<Folder>,
}

impl SqliteKeys {
    pub(crate) fn open(folder: Arc<Folder>) -> Result<Self> {
        let path = folder.path().join(FILE);
        let writer = Writer::start(path.clone())?;
        folder.sync()?;
        Ok(Self { readers: Arc::new(Readers::new(path)), writer, _folder: folder })
    }
}

#[async_trait]
impl KeyStore for SqliteKeys {
    async fn read(&self, read: Read) -> Result<Found> {
        self.readers.read(read).await
    }

    async fn commit(&self, commit: Commit) -> Result<Outcome> {
        self.writer.commit(commit).await
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_PATIENCE)?;
    Ok(connection)
}

fn run(connection: &Connection, statement: &str) -> Result<()> {
    connection.prepare_cached(statement)?.execute([])?;
    Ok(())
}

/// SQLite has no checksums of its own. This one covers the key too, so a value found under the wrong key fails it.
fn checksum(key: &[u8], value: &[u8]) -> i64 {
    i64::from((crc_fast::crc32_iscsi(key).rotate_left(1) ^ crc_fast::crc32_iscsi(value)).cast_signed())
}
