use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rusqlite::{Connection, Row};
use tokio::sync::Semaphore;

use super::{checksum, connect, run};
use crate::keys::{Entry, Found, Read, Step, Visitor};
use crate::{Error, Key, Result};

/// Reads that run at once; more wait. Scans have their own places, so that long ones never hold up a point read.
const POINT_READS: usize = 4;
const SCANS: usize = 8;

pub(super) struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    point_reads: Arc<Semaphore>,
    scans: Arc<Semaphore>,
}

impl Readers {
    pub(super) fn new(path: PathBuf) -> Self {
        let places = |count| Arc::new(Semaphore::new(count));
        Self { path, idle: Mutex::default(), point_reads: places(POINT_READS), scans: places(SCANS) }
    }

    pub(super) async fn read(self: &Arc<Self>, read: Read) -> Result<Found> {
        let places = if read.scan.is_some() { &self.scans } else { &self.point_reads };
        let place = places.clone().acquire_owned().await.expect("the semaphore is never closed");
        let readers = self.clone();
        tokio::task::spawn_blocking(move || {
            let _place = place;
            let idle = readers.idle.lock().pop();
            let connection = idle.map_or_else(|| connect(&readers.path), Ok)?;
            // After an error the connection is dropped, which also ends its snapshot.
            let found = read_snapshot(&connection, read)?;
            readers.idle.lock().push(connection);
            Ok(found)
        })
        .await?
    }
}

fn read_snapshot(connection: &Connection, read: Read) -> Result<Found> {
    run(connection, "BEGIN")?;
    let entries = read.keys.iter().map(|key| get(connection, key)).collect::<Result<_>>()?;
    let visitor = read.scan.map(|scan| scan.run(|start, end, visitor| walk(connection, start, end, visitor)));
    let found = Found { entries, visitor: visitor.transpose()? };
    run(connection, "COMMIT")?;
    Ok(found)
}

pub(super) fn get(connection: &Connection, key: &Key) -> Result<Option<Entry>> {
    let mut statement = connection.prepare_cached("SELECT v, sum, version FROM kv WHERE k = ?1")?;
    let mut rows = statement.query([&**key])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let version = row.get::<_, i64>(2)?.cast_unsigned();
    Ok(Some(Entry { value: Bytes::copy_from_slice(checked_value(key, row)?), version }))
}

fn walk(connection: &Connection, start: &Key, end: &Key, visitor: &mut dyn Visitor) -> Result<Step> {
    let mut statement = connection.prepare_cached("SELECT v, sum, k FROM kv WHERE k >= ?1 AND k < ?2 ORDER BY k")?;
    let mut rows = statement.query([&**start, &**end])?;
    while let Some(row) = rows.next()? {
        let key = row.get_ref(2)?.as_blob().map_err(|_| Error::damaged_record(start))?;
        match visitor.visit(key, checked_value(key, row)?)? {
            Step::Next => {}
            step => return Ok(step),
        }
    }
    Ok(Step::Next)
}

fn checked_value<'a>(key: &[u8], row: &'a Row) -> Result<&'a [u8]> {
    match (row.get_ref(0)?.as_blob(), row.get_ref(1)?.as_i64()) {
        (Ok(value), Ok(sum)) if sum == checksum(key, value) => Ok(value),
        _ => Err(Error::damaged_record(key)),
    }
}
