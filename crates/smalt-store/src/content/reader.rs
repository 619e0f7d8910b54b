use std::collections::VecDeque;
use std::ops::Range;

use bytes::{Bytes, BytesMut};

use super::chunks::{self, CHUNK, SUM};
use super::cipher::{ContentKey, FRAME, forged};
use super::{Content, Kind, Pin, Slice};
use crate::{Error, Result, Store};

/// How many slices of a list are fetched at a time.
const SLICES: usize = 256;

/// A list, and an excerpt in it.
pub(super) const DEPTH: usize = 2;

static ZEROS: [u8; CHUNK] = [0; CHUNK];

/// Streams a range of content, whatever happens to the record that named it.
pub struct Reader {
    store: Store,
    /// The content, and within it the excerpt being read, if any.
    cursors: Vec<Cursor>,
    ready: VecDeque<Bytes>,
    key: Option<ContentKey>,
    /// The stored bytes of small content, if they are at hand.
    at_hand: Bytes,
    _pin: Pin,
}

struct Cursor {
    /// What is still to be read.
    range: Range<u64>,
    slices: VecDeque<Slice>,
    /// Where more slices come from, unless there are no more.
    list: Option<Content>,
}

impl Cursor {
    fn new(content: Content, range: Range<u64>) -> Self {
        Self { range, slices: VecDeque::new(), list: Some(content) }
    }
}

impl Store {
    /// Opens a range within content that was found after `pin` was taken.
    pub fn reader(&self, pin: Pin, content: Content, range: Range<u64>) -> Reader {
        Reader::new(self, Cursor::new(content, range), pin.narrow([&content]))
    }

    /// Opens a range of a list that may be cut meanwhile, given all the slices that overlap it.
    pub fn reader_of_slices(&self, pin: Pin, slices: Vec<Slice>, range: Range<u64>) -> Reader {
        let pin = pin.narrow(slices.iter().map(|slice| &slice.hold.content));
        Reader::new(self, Cursor { range, slices: slices.into(), list: None }, pin)
    }
}

impl Reader {
    fn new(store: &Store, cursor: Cursor, pin: Pin) -> Self {
        // Its buffers are bounded, and a reply that has begun can no longer be refused.
        Self {
            store: store.within(None),
            cursors: vec![cursor],
            ready: VecDeque::new(),
            key: None,
            at_hand: Bytes::new(),
            _pin: pin,
        }
    }

    /// For small content whose stored bytes are at hand. With none, it fetches them.
    #[must_use]
    pub fn with_bytes(self, at_hand: Bytes) -> Self {
        Self { at_hand, ..self }
    }

    /// Without its key, reading encrypted content is an error.
    #[must_use]
    pub fn under(self, key: Option<&ContentKey>) -> Self {
        Self { key: key.cloned(), ..self }
    }

    /// Whether two readers give the same bytes.
    pub async fn equals(mut self, mut other: Self) -> Result<bool> {
        while let Some(mut own) = self.next().await? {
            while !own.is_empty() {
                let Some(mut theirs) = other.next().await? else { return Ok(false) };
                let length = own.len().min(theirs.len());
                if own.split_to(length) != theirs.split_to(length) {
                    return Ok(false);
                } else if !theirs.is_empty() {
                    other.ready.push_front(theirs);
                }
            }
        }
        Ok(other.next().await?.is_none())
    }

    /// The next bytes, or `None` at the end of the range.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        while self.ready.is_empty()
            && let Some(cursor) = self.cursors.last_mut()
        {
            if cursor.range.is_empty() {
                self.cursors.pop();
                continue;
            }
            let slice = cursor.advance(&self.store).await?;
            let content = slice.hold.content;
            match content.kind() {
                Kind::List if self.cursors.len() >= DEPTH => return Err(Error::Damaged("lists nest too deep".into())),
                Kind::List => self.cursors.push(Cursor::new(content, slice.source())),
                Kind::Empty => self.ready.push_back(Bytes::from_static(&ZEROS[..slice.length as usize])),
                _ if content.key_mark != 0 => self.ready = Box::pin(self.decrypt(content, slice.source())).await?,
                Kind::Inline => self.ready.push_back(self.read_inline(content, slice.source()).await?),
                Kind::Extent => {
                    let stored = self.read_chunks(content, &slice.source()).await?;
                    self.ready = chunks::open(content.id(), &slice.source(), &stored)?.into();
                }
            }
        }
        Ok(self.ready.pop_front())
    }

    async fn read_chunks(&self, content: Content, range: &Range<u64>) -> Result<Bytes> {
        self.store.0.database.extents.read(content.id(), chunks::stored_range(range, content.stored_length())).await
    }

    async fn read_inline(&self, content: Content, range: Range<u64>) -> Result<Bytes> {
        let key = content.inline_key(&self.store);
        let bytes = match self.at_hand.is_empty() {
            true => self.store.read(async |tx| tx.get_all(vec![key.clone()]).await).await?.pop().flatten(),
            false => Some(self.at_hand.clone()),
        };
        let bytes = bytes.filter(|bytes| range.end <= bytes.len() as u64).ok_or_else(|| Error::damaged_record(&key))?;
        Ok(bytes.slice(range.start as usize..range.end as usize))
    }

    async fn decrypt(&self, content: Content, range: Range<u64>) -> Result<VecDeque<Bytes>> {
        let (cipher, frames) = (self.key.as_ref().ok_or_else(forged)?.cipher_for(&content), content.frames_of(&range));
        let (stored, sum) = if content.kind() == Kind::Inline {
            (self.read_inline(content, frames).await?, 0)
        } else {
            let stored = self.read_chunks(content, &frames).await?;
            chunks::open(content.id(), &frames, &stored)?;
            (stored, SUM)
        };
        let mut stored = BytesMut::from(stored);
        let open = |index: u64| {
            let mut frame = stored.split_to(stored.len().min(CHUNK + sum));
            frame.truncate(frame.len().saturating_sub(sum));
            let (at, length) = (index * FRAME as u64, cipher.open(index, &mut frame)?);
            let wanted = range.start.saturating_sub(at) as usize..FRAME.min((range.end - at) as usize);
            if wanted.end <= length { Ok(frame.freeze().slice(wanted)) } else { Err(forged()) }
        };
        (range.start / FRAME as u64..range.end.div_ceil(FRAME as u64)).map(open).collect()
    }
}

impl Cursor {
    /// Moves past the next stretch that can be read at once, and describes it.
    async fn advance(&mut self, store: &Store) -> Result<Slice> {
        let Range { start, end } = self.range;
        while self.slices.pop_front_if(|slice| slice.end() <= start).is_some() {}
        if let Some(list) = self.list.filter(|_| self.slices.is_empty()) {
            self.slices = store.read(async |tx| tx.slices_while_held(&list, start..end, SLICES).await).await?.into();
            self.list.take_if(|_| self.slices.len() < SLICES);
        }
        let mut stretch = match self.slices.front().and_then(|slice| slice.within(&self.range)) {
            Some(slice) if slice.start == start => slice,
            next => Slice { start, length: next.map_or(end, |slice| slice.start) - start, ..Slice::default() },
        };
        stretch.length = stretch.length.min(match stretch.hold.content.kind() {
            Kind::Empty => CHUNK as u64,
            // A piece ends with a frame, so that none is decrypted twice.
            Kind::Extent if stretch.hold.content.key_mark != 0 => {
                store.0.database.extents.piece_bytes().div_ceil(CHUNK as u64) * FRAME as u64
                    - stretch.offset % FRAME as u64
            }
            Kind::Extent => store.0.database.extents.piece_bytes(),
            Kind::Inline | Kind::List => u64::MAX,
        });
        self.range.start += stretch.length;
        Ok(stretch)
    }
}
