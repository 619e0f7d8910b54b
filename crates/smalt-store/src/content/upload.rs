//! Storing new content.
//!
//! An extent begins life as garbage: a dead row is committed before its first byte is written, and the commit that
//! adopts the content removes that row. So the collector finds whatever a crash or a vanished client leaves behind.

use bytes::Bytes;
use prost::Message;

use super::chunks::{self, CHUNK, STORED_CHUNK};
use super::{Content, Hold, Kind, Pin};
use crate::{Commit, Error, ExtentWriter, Key, Outcome, Result, Store, Transaction, Version};

/// Content up to this size lives in the key store, so that storing it costs one sync.
const INLINE_BYTES: usize = 16 << 10;

/// How much is gathered for one write to an extent.
const WRITE_BYTES: usize = 8 * STORED_CHUNK;

const _: () = assert!(INLINE_BYTES < CHUNK);

/// Content that is arriving. Dropping it leaves nothing behind once garbage is collected.
pub struct Upload {
    store: Store,
    content: Content,
    /// Bytes not yet written, already in the layout of an extent.
    buffer: Vec<u8>,
    extent: Option<(Box<dyn ExtentWriter>, Claim)>,
}

/// Content that is complete, and durable if it is an extent, for [`Transaction::adopt`].
pub struct Uploaded {
    content: Content,
    inline: Bytes,
    claim: Option<Claim>,
}

/// An extent's dead row, and the pin that keeps the collector from acting on it.
struct Claim {
    row: Key,
    version: Version,
    _pin: Pin,
}

impl Store {
    pub fn upload(&self) -> Upload {
        Upload { store: self.clone(), content: Content::new(self, Kind::Extent), buffer: Vec::new(), extent: None }
    }
}

impl Upload {
    pub async fn write(&mut self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() {
            let room = CHUNK - self.open_chunk();
            let (now, later) = data.split_at(room.min(data.len()));
            self.buffer.extend_from_slice(now);
            self.content.length += now.len() as u64;
            if now.len() == room {
                self.seal(CHUNK);
            }
            if self.buffer.len() >= WRITE_BYTES {
                self.flush(Vec::with_capacity(WRITE_BYTES)).await?;
            }
            data = later;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Uploaded> {
        if self.content.length == 0 {
            return Ok(Uploaded { content: Content::default(), inline: Bytes::new(), claim: None });
        }
        if self.content.length <= INLINE_BYTES as u64 {
            self.content.set_kind(Kind::Inline);
            return Ok(Uploaded { content: self.content, inline: self.buffer.into(), claim: None });
        }
        if self.open_chunk() > 0 {
            self.seal(self.open_chunk());
        }
        self.flush(Vec::new()).await?;
        let (writer, claim) = self.extent.expect("a flush begins the extent");
        writer.finish().await?;
        Ok(Uploaded { content: self.content, inline: Bytes::new(), claim: Some(claim) })
    }

    /// The length of the chunk that has no checksum yet.
    fn open_chunk(&self) -> usize {
        (self.content.length % CHUNK as u64) as usize
    }

    fn seal(&mut self, length: usize) {
        chunks::seal(self.content.id(), (self.content.length - 1) / CHUNK as u64, &mut self.buffer, length);
    }

    async fn flush(&mut self, next_buffer: Vec<u8>) -> Result<()> {
        let (writer, _) = match &mut self.extent {
            Some(extent) => extent,
            none => none.insert(begin_extent(&self.store, self.content).await?),
        };
        writer.write(std::mem::replace(&mut self.buffer, next_buffer).into()).await
    }
}

async fn begin_extent(store: &Store, content: Content) -> Result<(Box<dyn ExtentWriter>, Claim)> {
    let database = &store.0.database;
    let pin = store.pin().narrow(&content);
    let unheld = Hold { content, holder: 0 };
    let row = unheld.dead_key(store);
    let commit = Commit { checks: Vec::new(), writes: vec![(row.clone(), Some(unheld.encode_to_vec().into()))] };
    let Outcome::Committed(version) = database.keys.commit(commit).await? else { return Err(Error::Contended) };
    Ok((database.extents.create(content.id()).await?, Claim { row, version, _pin: pin }))
}

impl Uploaded {
    pub fn length(&self) -> u64 {
        self.content.length
    }
}

impl Transaction {
    /// Makes the first reference to uploaded content.
    pub fn adopt(&self, uploaded: &Uploaded) -> Hold {
        if let Some(claim) = &uploaded.claim {
            // The pin goes when the caller does, which may be before this commit lands. The collector rewrites the
            // row before it deletes anything, and then this check fails.
            self.expect(claim.row.clone(), claim.version);
            self.delete(claim.row.clone());
        } else if !uploaded.inline.is_empty() {
            self.put_bytes(uploaded.content.inline_key(self.store()), uploaded.inline.clone());
        }
        self.hold(uploaded.content)
    }
}
