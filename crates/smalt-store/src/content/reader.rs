use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::chunks::{self, CHUNK};
use super::{Content, Hold, Kind, Pin, Slice};
use crate::{Error, Result, Store};

/// How much of an extent is read at a time.
const READ_BYTES: u64 = 8 * CHUNK as u64;

/// How many slices of a list are fetched at a time.
const SLICES: usize = 256;

static ZEROS: [u8; CHUNK] = [0; CHUNK];

/// Streams a range of content, whatever happens to the record that named it.
pub struct Reader {
    store: Store,
    content: Content,
    /// What is still to be fetched.
    range: Range<u64>,
    slices: VecDeque<Slice>,
    /// Whether `slices` holds all that overlap `range`.
    has_all_slices: bool,
    ready: VecDeque<Bytes>,
    _pin: Pin,
}

impl Store {
    /// Opens a range within content that was found after `pin` was taken.
    pub fn reader(&self, pin: Pin, content: Content, range: Range<u64>) -> Reader {
        let whole = matches!(content.kind(), Kind::Inline | Kind::Extent)
            .then(|| Slice::whole(Hold { content, holder: 0 }, 0, Bytes::new()));
        Reader {
            store: self.clone(),
            content,
            range,
            slices: whole.into_iter().collect(),
            has_all_slices: !content.is_list(),
            ready: VecDeque::new(),
            _pin: pin.narrow(&content),
        }
    }
}

impl Reader {
    /// The next bytes, or `None` at the end of the range.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        if self.ready.is_empty() && !self.range.is_empty() {
            self.ready = self.fetch().await?.into();
            self.range.start += self.ready.iter().map(|piece| piece.len() as u64).sum::<u64>();
        }
        Ok(self.ready.pop_front())
    }

    async fn fetch(&mut self) -> Result<Vec<Bytes>> {
        let Range { start, end } = self.range;
        while self.slices.pop_front_if(|slice| slice.end() <= start).is_some() {}
        if self.slices.is_empty() && !self.has_all_slices {
            let list = self.content;
            self.slices = self.store.read(async |tx| tx.slices(&list, start..end, SLICES).await).await?.into();
            self.has_all_slices = self.slices.is_empty();
        }
        match self.slices.front() {
            Some(slice) if slice.start <= start => {
                let from = slice.offset + (start - slice.start);
                let length = (end.min(slice.end()) - start).min(READ_BYTES);
                self.read(slice.hold.content, from..from + length).await
            }
            next => {
                let gap = next.map_or(end, |slice| slice.start.min(end)) - start;
                Ok(vec![Bytes::from_static(&ZEROS[..gap.min(CHUNK as u64) as usize])])
            }
        }
    }

    async fn read(&self, content: Content, range: Range<u64>) -> Result<Vec<Bytes>> {
        if content.kind() == Kind::Extent {
            let extents = &self.store.0.database.extents;
            let stored = extents.read(content.id(), chunks::stored_range(&range, content.length)).await?;
            return chunks::open(content.id(), &range, &stored);
        }
        let key = content.inline_key(&self.store);
        let bytes = self.store.read(async |tx| tx.get_all(vec![key.clone()]).await).await?.pop().flatten();
        let bytes = bytes.filter(|bytes| range.end <= bytes.len() as u64).ok_or_else(|| Error::damaged_record(&key))?;
        Ok(vec![bytes.slice(range.start as usize..range.end as usize)])
    }
}
