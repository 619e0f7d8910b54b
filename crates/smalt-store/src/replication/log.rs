//! The log of a database that is being followed. An entry holds the changes of one group of commits, and is written
//! with them.
//!
//! An entry's value is the checksum of the entry before it (four bytes), the version of the commit before it (eight),
//! and a [`Batch`].

use bytes::{BufMut, Bytes};
use prost::Message;

use super::horizon::{Horizon, ids};
use super::{BATCH_BYTES, Batch, Change, LOCAL, Step, local_key};
use crate::content::extent_rows;
use crate::keys::group::Changes;
use crate::{Content, Database, Error, ExtentId, Key, KeyRange, Result, Version, Visitor};

/// How far one excerpt reaches, content included, unless its first entry alone is larger.
const EXCERPT_REACH: u64 = 64 << 20;
/// Entries removed in one commit.
const TRIM: usize = 1000;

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
    sum: u32,
}

impl Position {
    pub fn start(history: u64) -> Self {
        Self { history, ..Self::default() }
    }
}

/// What a log has after a position.
pub enum Excerpt {
    /// An encoded batch, which may be empty, and the position after it.
    Changes(Bytes, Position),
    /// The log no longer reaches that far back.
    Trimmed,
    /// The position was never in this log.
    Foreign,
}

pub(crate) fn head_key() -> Key {
    local_key(b'h')
}

pub(super) fn in_use_key() -> Key {
    local_key(b'u')
}

fn entries(offsets: std::ops::Range<u64>) -> Vec<KeyRange> {
    vec![local_key(b'e').number(offsets.start)..local_key(b'e').number(offsets.end)]
}

/// The rows that add changes to the log.
pub(crate) fn append(head: &[u8], before: Version, changes: &Changes) -> Result<Vec<(Key, Bytes)>> {
    let head = Position::decode(head)?;
    let (mut batch, mut content_bytes) = (Batch::default(), 0);
    for (key, entry) in changes.iter().filter(|(key, _)| !key.starts_with(LOCAL)) {
        let value = entry.as_ref().map(|entry| entry.value.clone());
        if let Some((_, content)) = extent_rows::id_in(key).zip(value.as_deref()) {
            content_bytes += Content::decode(content)?.length;
        }
        batch.changes.push(Change { key: Bytes::copy_from_slice(key), value });
    }
    if batch.changes.is_empty() {
        return Ok(Vec::new());
    }
    let mut entry = Vec::with_capacity(12 + batch.encoded_len());
    entry.put_u32(head.sum);
    entry.put_u64(before);
    batch.encode_raw(&mut entry);
    let next = Position {
        offset: head.offset + entry.len() as u64 + content_bytes,
        sum: crc_fast::crc32_iscsi(&entry),
        ..head
    };
    Ok(vec![(local_key(b'e').number(head.offset), entry.into()), (head_key(), next.encode_to_vec().into())])
}

#[derive(Clone, Copy)]
struct Header {
    offset: u64,
    sum: u32,
    before: Version,
}

/// Gathers the headers of up to `limit` entries, and the batches of those that begin before `until`.
#[derive(Default)]
struct Entries {
    limit: usize,
    until: Option<u64>,
    headers: Vec<Header>,
    batches: Vec<u8>,
    /// Whether the last header is of an entry that was not taken.
    has_more: bool,
}

impl Visitor for Entries {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<crate::Step> {
        let parts =
            value.split_first_chunk().and_then(|(sum, rest)| Some((key.last_chunk()?, sum, rest.split_first_chunk()?)));
        let (offset, sum, (before, batch)) = parts.ok_or_else(|| Error::damaged_record(key))?;
        let offset = u64::from_be_bytes(*offset);
        self.headers.push(Header { offset, sum: u32::from_be_bytes(*sum), before: u64::from_be_bytes(*before) });
        self.has_more = match self.until {
            Some(until) => offset >= until || self.batches.len() >= BATCH_BYTES,
            None => self.headers.len() == self.limit,
        };
        if self.has_more {
            return Ok(crate::Step::Stop);
        }
        self.batches.extend_from_slice(if self.until.is_some() { batch } else { &[] });
        Ok(crate::Step::Next)
    }
}

impl Database {
    /// `None` if no log is kept.
    pub async fn log_head(&self) -> Result<Option<Position>> {
        self.record(head_key()).await
    }

    /// The first changes from a position on, and none from the offset `until` on.
    pub async fn read_log(&self, from: Position, until: u64) -> Result<Excerpt> {
        let visitor =
            Entries { until: Some(until.min(from.offset.saturating_add(EXCERPT_REACH))), ..Entries::default() };
        let (mut keys, found) = self.keys.scan(vec![head_key()], entries(from.offset..u64::MAX), visitor).await?;
        let Some(head) = keys.pop().flatten() else { return Ok(Excerpt::Foreign) };
        let head = Position::decode(head.value)?;
        let position = |header: &Header| Position { offset: header.offset, sum: header.sum, ..head };
        if found.headers.first().map_or(head, position) == from {
            let next = found.headers.last().filter(|_| found.has_more).map_or(head, position);
            return Ok(Excerpt::Changes(found.batches.into(), next));
        }
        let tail = self.headers(0..u64::MAX, 1).await?.first().map_or(head.offset, |header| header.offset);
        Ok(if from.history == head.history && from.offset < tail { Excerpt::Trimmed } else { Excerpt::Foreign })
    }

    async fn headers(&self, offsets: std::ops::Range<u64>, limit: usize) -> Result<Vec<Header>> {
        Ok(self.keys.scan(Vec::new(), entries(offsets), Entries { limit, ..Entries::default() }).await?.1.headers)
    }

    /// Removes the entries that begin before an offset. That frees the content which died in them for collection,
    /// except for `in_use`.
    pub async fn trim_log(&self, offset: u64, in_use: Bytes) -> Result<()> {
        loop {
            let headers = self.headers(0..offset, TRIM).await?;
            let removals = headers.iter().map(|header| (local_key(b'e').number(header.offset), None));
            self.take(Step(removals.chain([(in_use_key(), Some(in_use.clone()))]).collect())).await?;
            if headers.len() < TRIM {
                return Ok(());
            }
        }
    }

    /// The content that this process has been reading since before now, for [`Database::trim_log`] on its primary.
    pub async fn content_in_use(&self) -> Bytes {
        let ids = std::collections::BTreeSet::from_iter(self.pins.in_use().await);
        ids.into_iter().flat_map(ExtentId::to_be_bytes).collect()
    }

    pub(super) async fn followers_horizon(&self) -> Result<Option<Horizon>> {
        let first = Entries { limit: 1, ..Entries::default() };
        let (keys, first) = self.keys.scan(vec![head_key(), in_use_key()], entries(0..u64::MAX), first).await?;
        Ok(keys[0].as_ref().map(|head| match &keys[1] {
            Some(in_use) => Horizon {
                version: first.headers.first().map_or(head.version, |header| header.before),
                in_use: ids(&in_use.value).collect(),
            },
            None => Horizon { version: 0, in_use: Vec::new() },
        }))
    }
}
