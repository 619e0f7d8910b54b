//! The ordered-key interface and its back ends.

pub(crate) mod disk;
mod group;
pub(crate) mod log_entry;
pub(crate) mod memory;
mod pages;
mod scan;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Error, ExtentId, FORMAT, Key, KeyRange, Result};

/// Names the commit that last wrote a key. A key never has the same version after two commits.
pub type Version = u64;

pub const REFERENCE_BYTES: usize = size_of::<ExtentId>();

/// Ordered keys with atomic commits. Each call is one round trip, so that the engine can be across a network.
#[async_trait]
pub trait KeyStore: Send + Sync {
    /// Reads keys and ranges, all from one snapshot, which holds every commit answered before this call and no
    /// commit that is not yet durable.
    async fn read(&self, read: Read) -> Result<Found>;

    /// Reads keys. An engine across a network also gives the row that the first one's value names, if there is one: its key
    /// is `prefix` and the last [`REFERENCE_BYTES`] of that value.
    async fn read_with_referent(&self, keys: Vec<Key>, _prefix: Key) -> Result<(Vec<Option<Entry>>, Option<Row>)> {
        Ok((self.read(Read { keys, scan: None }).await?.entries, None))
    }

    /// Applies all the writes if all the checks hold, and nothing otherwise. It answers once the writes are durable.
    /// Dropping the future never leaves a part of them applied.
    async fn commit(&self, commit: Commit) -> Result<Outcome>;

    /// The keys as they are now, to be read for as long as it takes. Nothing may be committed to the result.
    async fn snapshot(&self) -> Result<Arc<dyn KeyStore>>;

    /// A version up to which every commit had ended before this call. Versions need not be in the order of commits.
    async fn settled(&self) -> Result<Version> {
        Ok(match self.commit(Commit::default()).await? {
            Outcome::Committed(version) => version,
            Outcome::Conflict(_) => 0,
        })
    }

    /// Fails if the engine did not answer when it was last tried, or its files are gone.
    fn health(&self) -> Result<()> {
        Ok(())
    }

    /// Keeps a number at almost no cost, and with no sync. A power cut can bring back an earlier one, or none. An engine
    /// that does not outlast its process keeps nothing.
    fn set_hint(&self, _hint: Option<u64>) {}

    fn hint(&self) -> Option<u64> {
        None
    }

    /// The format of what is stored, which is older than [`FORMAT`] until a migration has run.
    fn format(&self) -> u32 {
        FORMAT
    }

    /// Records that what is stored has been brought to [`FORMAT`].
    async fn set_format(&self) -> Result<()> {
        Ok(())
    }

    /// Whether it is an engine that is made at its first write, and has had none.
    fn is_dormant(&self) -> bool {
        false
    }

    /// Whether other processes commit to it too.
    fn is_shared(&self) -> bool {
        false
    }

    /// The room that the keys take, on disk or in memory.
    async fn bytes(&self) -> Result<u64> {
        Ok(0)
    }

    /// Has a snapshot examine the engine's own structures, and gives what is wrong with them.
    async fn check(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl dyn KeyStore {
    /// A [`Read`] with a scan, which gives the visitor back as what it is.
    pub async fn scan<V: Visitor>(
        &self,
        keys: Vec<Key>,
        ranges: Vec<KeyRange>,
        visitor: V,
    ) -> Result<(Vec<Option<Entry>>, V)> {
        let found = self.read(Read { keys, scan: Some(Scan { ranges, visitor: Box::new(visitor) }) }).await?;
        let visitor: Box<dyn Any> = found.visitor.expect("a scan gives its visitor back");
        Ok((found.entries, *visitor.downcast().expect("a scan gives the same visitor back")))
    }
}

/// What a group of commits comes to. `None` deletes the key.
pub(crate) type Changes = BTreeMap<Key, Option<Entry>>;

pub type Row = (Key, Bytes);

pub struct Read {
    pub keys: Vec<Key>,
    pub scan: Option<Scan>,
}

/// A walk over ranges that are in ascending order and do not overlap.
pub struct Scan {
    pub ranges: Vec<KeyRange>,
    pub visitor: Box<dyn Visitor>,
}

pub struct Found {
    /// One for each key that was asked for.
    pub entries: Vec<Option<Entry>>,
    pub visitor: Option<Box<dyn Visitor>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub value: Bytes,
    pub version: Version,
}

/// Looks at the rows of a scan in place. After the first few it runs off the async threads. It keeps a snapshot open,
/// so it must stop within seconds.
pub trait Visitor: Any + Send {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<Step>;

    /// What engines call, for a visitor that wants each row's version too.
    fn visit_version(&mut self, key: &[u8], value: &[u8], _version: Version) -> Result<Step> {
        self.visit(key, value)
    }

    /// Takes the place of a visit to a row that fails its checksum. An `Ok` passes over it.
    fn damaged(&mut self, key: &[u8]) -> Result<()> {
        Err(Error::damaged_record(key))
    }

    /// Roughly how much memory it has filled so far, which counts as its request's.
    fn kept_bytes(&self) -> usize {
        0
    }
}

pub enum Step {
    Next,
    /// Skips ahead to this key, which must be after the one just visited.
    Seek(Key),
    Stop,
}

/// "This key still has that version", or with `None`, "this key is still absent".
pub type Check = (Key, Option<Version>);

#[derive(Debug, Default)]
pub struct Commit {
    pub checks: Vec<Check>,
    /// Applied in order; `None` deletes the key.
    pub writes: Vec<(Key, Option<Bytes>)>,
    /// Applied after the writes: amounts to add to counters, which any number of writers can do without a conflict.
    pub additions: Vec<(Key, i64)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Committed(Version),
    /// The check of this key failed.
    Conflict(Key),
}

/// The number in a counter. One that is absent holds zero.
pub fn count(value: Option<&[u8]>) -> i64 {
    value.and_then(|value| value.try_into().ok()).map_or(0, i64::from_be_bytes)
}

/// For engines to store beside a value. It covers the key too, so a value found under the wrong key fails it.
pub fn checksum(key: &[u8], value: &[u8]) -> i32 {
    (crc_fast::crc32_iscsi(key).rotate_left(1) ^ crc_fast::crc32_iscsi(value)).cast_signed()
}
