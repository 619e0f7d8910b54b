//! Storing new content.
//!
//! An extent begins life as garbage: its first hold is made and released before its first byte is written, and the
//! commit that adopts the content takes that release back. So the collector finds whatever a crash or a vanished
//! client leaves behind.

use std::ops::Range;

use bytes::Bytes;

use super::chunks::{self, CHUNK, STORED_CHUNK, SUM};
use super::cipher::{Cipher, ContentKey, FRAME};
use super::{Content, Hold, Kind, Pin, Reader};
use crate::extents::{MEDIUM_BYTES, SMALL_BYTES};
use crate::{Budget, Error, ExtentWriter, Key, Result, Store, Transaction};

/// How much is gathered for one write to an extent.
const WRITE_BYTES: usize = 8 * STORED_CHUNK;

const _: () = assert!(SMALL_BYTES < FRAME && MEDIUM_BYTES + CHUNK < WRITE_BYTES);

/// Content that is arriving. Dropping it leaves nothing behind once garbage is collected.
pub struct Upload {
    store: Store,
    content: Content,
    /// Bytes not yet written, already in the layout of an extent.
    buffer: Vec<u8>,
    extent: Option<(Box<dyn ExtentWriter>, Claim)>,
    cipher: Option<Cipher>,
}

/// Content that is complete and that no record holds yet, for [`Transaction::adopt`]. Dropped, it is garbage.
#[derive(Default)]
pub struct Loose {
    content: Content,
    /// The bytes of small content, which are stored only on adoption.
    inline: Bytes,
    claim: Option<Claim>,
    /// Whether it is an extent that has no row yet.
    is_new_extent: bool,
}

/// A hold that has been released, and the pin that keeps the collector from acting on that.
struct Claim {
    hold: Hold,
    dead_row: Key,
    _pin: Pin,
}

impl Store {
    pub fn upload(&self) -> Upload {
        self.upload_under(None)
    }

    /// For at most [`SMALL_BYTES`], and at least one. It waits for nothing, so a transaction can do it.
    pub(super) fn small_content(&self, data: &[u8], key: Option<&ContentKey>) -> Loose {
        let mut upload = self.upload_under(key);
        (upload.buffer, upload.content.length) = (data.into(), data.len() as u64);
        upload.into_inline()
    }

    /// With a key, the content is encrypted before any of it is stored.
    pub fn upload_under(&self, key: Option<&ContentKey>) -> Upload {
        let content = Content { key_mark: key.map_or(0, ContentKey::mark), ..Content::new(self, Kind::Extent) };
        let cipher = key.map(|key| key.cipher_for(&content));
        Upload { store: self.clone(), content, buffer: Vec::new(), extent: None, cipher }
    }
}

impl Upload {
    pub async fn write(&mut self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() {
            let room = self.chunk_data() - self.open_chunk();
            let (now, later) = data.split_at(room.min(data.len()));
            self.buffer.extend_from_slice(now);
            self.content.length += now.len() as u64;
            if now.len() == room {
                self.seal(self.chunk_data());
            }
            if self.buffer.len() >= WRITE_BYTES {
                self.flush(Vec::with_capacity(WRITE_BYTES)).await?;
            }
            data = later;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Loose> {
        if self.content.length == 0 {
            return Ok(Loose::default());
        }
        if self.content.length <= self.store.0.database.extents.inline_bytes() {
            self.make_room().await?;
            return Ok(self.into_inline());
        }
        if self.open_chunk() > 0 {
            self.seal(self.open_chunk());
        }
        self.flush(Vec::new()).await?;
        let (writer, claim) = self.extent.expect("a flush begins the extent");
        writer.finish().await?;
        Ok(Loose { content: self.content, inline: Bytes::new(), claim: Some(claim), is_new_extent: true })
    }

    /// A row has a checksum of its own, so those of the chunks are left out.
    fn into_inline(mut self) -> Loose {
        let (sealed, open) = (self.buffer.len() / STORED_CHUNK, self.open_chunk());
        if let Some(cipher) = self.cipher.as_ref().filter(|_| open > 0) {
            cipher.seal(sealed as u64, &mut self.buffer, open);
        }
        for end in (1..=sealed).rev().map(|count| count * STORED_CHUNK) {
            self.buffer.drain(end - SUM..end);
        }
        self.content.set_kind(Kind::Inline);
        Loose { content: self.content, inline: self.buffer.into(), ..Loose::default() }
    }

    /// How much of the content a whole chunk has.
    fn chunk_data(&self) -> usize {
        if self.cipher.is_some() { FRAME } else { CHUNK }
    }

    /// The length of the chunk that has no checksum yet.
    fn open_chunk(&self) -> usize {
        (self.content.length % self.chunk_data() as u64) as usize
    }

    fn seal(&mut self, length: usize) {
        let index = (self.content.length - 1) / self.chunk_data() as u64;
        let length = self.cipher.as_ref().map_or(length, |cipher| cipher.seal(index, &mut self.buffer, length));
        chunks::seal(self.content.id(), index, &mut self.buffer, length);
    }

    /// In a memory that is nearly full, what was just deleted or overwritten is not left to wait for the collector.
    fn make_room(&self) -> impl Future<Output = Result<()>> + use<> {
        let limit = self.store.0.database.memory.as_ref();
        let full = limit
            .filter(|limit| limit.check(self.buffer.len() + WRITE_BYTES).is_err())
            .map(|_| self.store.within(None));
        async move {
            match full {
                Some(store) => Box::pin(store.collect_garbage(Budget::of_batches(usize::MAX))).await.map(drop),
                None => Ok(()),
            }
        }
    }

    async fn flush(&mut self, next_buffer: Vec<u8>) -> Result<()> {
        self.make_room().await?;
        let (writer, _) = match &mut self.extent {
            Some(extent) => extent,
            none => none.insert(begin_extent(&self.store, self.content).await?),
        };
        writer.write(std::mem::replace(&mut self.buffer, next_buffer).into()).await
    }
}

async fn begin_extent(store: &Store, content: Content) -> Result<(Box<dyn ExtentWriter>, Claim)> {
    let claim =
        store.transact(content.inline_key(store), async |tx| Ok::<_, Error>(tx.claim(tx.hold(content)))).await?;
    Ok((store.0.database.extents.create(content.id()).await?, claim))
}

impl Loose {
    pub fn content(&self) -> Content {
        self.content
    }

    pub fn length(&self) -> u64 {
        self.content.length
    }

    pub fn reader(&self, store: &Store, range: Range<u64>) -> Reader {
        store.reader(store.pin(), self.content, range).with_bytes(self.inline.clone())
    }
}

impl Transaction {
    fn claim(&self, hold: Hold) -> Claim {
        let dead_row = self.mark_dead(hold);
        Claim { hold, dead_row, _pin: self.store().pin().narrow([&hold.content]) }
    }

    /// Carries a hold that this transaction made over to a later one.
    pub fn loosen(&self, hold: Hold) -> Loose {
        let claim = (hold.content.kind() != Kind::Empty).then(|| self.claim(hold));
        Loose { content: hold.content, claim, ..Loose::default() }
    }

    /// Gives loose content the hold that a record is to keep.
    pub async fn adopt(&self, loose: &Loose) -> Result<Hold> {
        let Some(claim) = &loose.claim else {
            if !loose.inline.is_empty() {
                self.put_bytes(loose.content.inline_key(self.store()), loose.inline.clone());
            }
            return Ok(self.hold(loose.content));
        };
        // The pin goes when the caller does, which may be before this commit lands. The collector removes the hold's
        // row before anything else, and then this check fails.
        self.get::<()>(claim.hold.key(self.store())).await?.ok_or(Error::Contended)?;
        self.delete(claim.dead_row.clone());
        if loose.is_new_extent {
            self.put(loose.content.extent_key(self.store()), &loose.content);
        }
        Ok(Hold { content: loose.content, ..claim.hold })
    }
}
