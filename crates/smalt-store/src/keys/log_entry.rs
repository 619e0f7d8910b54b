//! The entries of the replication log. One holds the changes of one group of commits, and is written with them.
//!
//! Its value is the checksum of the entry before it (four bytes), the version of the commit before it (eight), and a
//! [`Batch`].

use bytes::{BufMut, Bytes};
use prost::Message;

use super::{Changes, Version};
use crate::key::AFTER_ALL;
use crate::layout::{self, LOCAL};
use crate::{Content, Error, Key, Result};

/// How much of the log, or of the rows, goes into one batch.
pub(crate) const BATCH_BYTES: usize = 2 << 20;
const HEADER_BYTES: usize = 12;

/// A place between two entries.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Position {
    /// Random, and the same for a whole log.
    #[prost(fixed64, tag = "1")]
    pub history: u64,
    /// The bytes of all entries before it, and of the extents that they name.
    #[prost(uint64, tag = "2")]
    pub offset: u64,
    /// Covers all entries before it, so it tells a log from an older copy that went on differently.
    #[prost(fixed32, tag = "3")]
    pub(crate) sum: u32,
}

impl Position {
    pub fn start(history: u64) -> Self {
        Self { history, ..Self::default() }
    }
}

/// Encoded batches can be joined end to end.
#[derive(Message)]
pub(crate) struct Batch {
    #[prost(message, repeated, tag = "1")]
    pub(crate) changes: Vec<Change>,
}

impl Batch {
    /// Refuses keys that no other database has any business sending.
    pub(crate) fn into_writes(self) -> Result<Vec<(Key, Option<Bytes>)>> {
        let write = |Change { key, value }| match key.starts_with(LOCAL) || *key >= *AFTER_ALL {
            true => Err(Error::damaged_record(&key)),
            false => Ok((Key::from(&*key), value)),
        };
        self.changes.into_iter().map(write).collect()
    }
}

#[derive(Message)]
pub(crate) struct Change {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) key: Bytes,
    /// `None` deletes the key.
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub(crate) value: Option<Bytes>,
}

/// The rows that add changes to the log. The changes' values become slices of the entry, so that they can be stored once.
pub(crate) fn append(head: &[u8], before: Version, changes: &mut Changes) -> Result<Vec<(Key, Bytes)>> {
    let head = Position::decode(head)?;
    let (mut batch, mut content_bytes) = (Batch::default(), 0);
    for (key, entry) in changes.iter().filter(|(key, _)| !key.starts_with(LOCAL)) {
        let value = entry.as_ref().map(|entry| entry.value.clone());
        if let Some((_, content)) = layout::extent_in(key).zip(value.as_deref()) {
            content_bytes += Content::decode(content)?.length;
        }
        batch.changes.push(Change { key: Bytes::copy_from_slice(key), value });
    }
    if batch.changes.is_empty() {
        return Ok(Vec::new());
    }
    let mut entry = Vec::with_capacity(HEADER_BYTES + batch.encoded_len());
    entry.put_u32(head.sum);
    entry.put_u64(before);
    batch.encode_raw(&mut entry);
    let next = Position {
        offset: head.offset + entry.len() as u64 + content_bytes,
        sum: crc_fast::crc32_iscsi(&entry),
        ..head
    };
    let entry = Bytes::from(entry);
    let logged = changes.iter_mut().filter(|(key, _)| !key.starts_with(LOCAL));
    for ((_, stored), change) in logged.zip(Batch::decode(entry.slice(HEADER_BYTES..))?.changes) {
        if let Some((stored, value)) = stored.as_mut().zip(change.value) {
            stored.value = value;
        }
    }
    Ok(vec![(layout::log_entry(head.offset), entry), (layout::log_head(), next.encode_to_vec().into())])
}
