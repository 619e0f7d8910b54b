//! Copying extents between databases, as their rows come and go.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;

use super::chunks::{self, CHUNK};
use super::{Content, Hold};
use crate::{Database, Error, ExtentId, Key, Store, split_text};

/// How much of an extent is fetched at a time.
pub const PIECE_BYTES: u64 = 32 * chunks::STORED_CHUNK as u64;

impl Content {
    pub(super) fn extent_key(&self, store: &Store) -> Key {
        self.key(store, b'E')
    }
}

/// The extent whose row has this key, if it is one.
pub(crate) fn id_in(key: &[u8]) -> Option<ExtentId> {
    let (before, id) = key.split_last_chunk()?;
    let (_account, tag) = before.ends_with(b"E").then(|| split_text(before))??;
    (tag == b"E").then(|| ExtentId::from_be_bytes(*id))
}

/// A dead row for the extent of this row, which has the collector remove the file unless the row arrives.
pub(crate) fn claim(key: &[u8], content: Content) -> (Key, Bytes) {
    let (account, id) = (&key[..key.len() - 17], &key[key.len() - 16..]);
    (Key::from(account).bytes(b"D").number(0).bytes(id).number(0), Hold { content, holder: 0 }.encode_to_vec().into())
}

/// Stores an extent from its pieces, each checked. What an earlier attempt left must have been deleted.
pub(crate) async fn copy<E: From<Error>, F: Future<Output = Result<Bytes, E>>>(
    database: &Database,
    content: Content,
    fetch: impl Fn(ExtentId, Range<u64>) -> F,
) -> Result<(), E> {
    const DATA_BYTES: u64 = PIECE_BYTES / chunks::STORED_CHUNK as u64 * CHUNK as u64;
    let mut writer = database.extents.create(content.id()).await?;
    for start in (0..content.length).step_by(DATA_BYTES as usize) {
        let range = start..content.length.min(start + DATA_BYTES);
        let wanted = chunks::stored_range(&range, content.length);
        let stored = fetch(content.id(), wanted.clone()).await?;
        if stored.len() as u64 != wanted.end - wanted.start {
            return Err(Error::Damaged(format!("the extent {:032x} came with another length", content.id())).into());
        }
        chunks::open(content.id(), &range, &stored)?;
        writer.write(stored).await?;
    }
    Ok(writer.finish().await?)
}
