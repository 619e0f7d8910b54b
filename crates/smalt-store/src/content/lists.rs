//! Lists of slices.
//!
//! A slice is of plain content or of an *excerpt*, which is a list of slices of plain content only. So lists nest two
//! deep at most, however often copies are copied.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;

use super::{Content, Hold, Kind};
use crate::{Error, Key, ROW_BYTES, Result, Step, Transaction, View, Visitor};

/// The most slices that one operation takes into memory.
const SLICES: usize = 250_000;

/// A part of a list: `length` bytes of other content, from `offset` in it, placed at `start` in the list.
/// A slice of empty content reads as zeros.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Slice {
    #[prost(message, required, tag = "1")]
    pub hold: Hold,
    #[prost(uint64, tag = "2")]
    pub start: u64,
    #[prost(uint64, tag = "3")]
    pub offset: u64,
    #[prost(uint64, tag = "4")]
    pub length: u64,
    /// Whatever the list's owner wants to remember about this slice.
    #[prost(bytes = "bytes", tag = "5")]
    pub label: Bytes,
    /// If its bytes were moved to other content, the [`Self::identity`] that it had.
    #[prost(fixed64, optional, tag = "6")]
    pub origin: Option<u64>,
}

impl Slice {
    /// All of some plain content, or of an excerpt.
    pub fn whole(hold: Hold, start: u64, label: Bytes) -> Self {
        Self { hold, start, offset: 0, length: hold.content.length, label, origin: None }
    }

    pub fn end(&self) -> u64 {
        self.start + self.length
    }

    /// The same for all parts of what one write has put at one place, also after their bytes were moved.
    pub fn identity(&self) -> u64 {
        self.origin.unwrap_or(self.hold.content.random.wrapping_add(self.offset).wrapping_sub(self.start))
    }

    pub fn is_zeros(&self) -> bool {
        self.hold.content.kind() == Kind::Empty
    }

    /// The part of this slice that lies within a range of its list. It has no hold of its own.
    pub fn within(&self, range: &Range<u64>) -> Option<Self> {
        let (start, end) = (self.start.max(range.start), self.end().min(range.end));
        (start < end).then(|| Self {
            start,
            offset: self.offset + (start - self.start),
            length: end - start,
            ..self.clone()
        })
    }

    /// Where the slice lies in its own content.
    pub(super) fn source(&self) -> Range<u64> {
        self.offset..self.offset + self.length
    }
}

impl View {
    /// The first slices of a list that overlap a range: at most `limit`, and none only if there are none.
    /// Plain content counts as a list of one slice.
    pub async fn slices(&self, list: &Content, range: Range<u64>, limit: usize) -> Result<Vec<Slice>> {
        if range.is_empty() || !list.is_list() {
            let whole = Slice::whole(Hold { content: *list, holder: 0 }, 0, Bytes::new());
            return Ok(whole.within(&range).map(|_| whole).into_iter().collect());
        }
        let gather = Overlapping { slices: Vec::new(), end: range.end, limit, awaited_hold: None };
        Ok(self.scan(vec![list.slices_after(self.store(), range.start)], gather).await?.slices)
    }

    /// The slices in a range, or an error if the list has been collected, which would otherwise read as zeros. That befalls only
    /// the readers of a server that the others have given up for dead.
    pub(super) async fn slices_while_held(
        &self,
        list: &Content,
        range: Range<u64>,
        limit: usize,
    ) -> Result<Vec<Slice>> {
        if !list.is_list() {
            return self.slices(list, range, limit).await;
        }
        let holds = list.holds(self.store());
        let gather = Overlapping { slices: Vec::new(), end: range.end, limit, awaited_hold: Some(holds.end.clone()) };
        match self.scan(vec![holds, list.slices_after(self.store(), range.start)], gather).await? {
            Overlapping { slices, awaited_hold: None, .. } => Ok(slices),
            _ => Err(Error::Damaged("the content was collected while it was being read".into())),
        }
    }

    pub async fn all_slices(&self, list: &Content, range: Range<u64>) -> Result<Vec<Slice>> {
        bounded(self.slices(list, range, SLICES + 1).await?)
    }
}

impl Transaction {
    /// Begins a list of this length. Whatever no slice covers reads as zeros.
    pub fn new_list(&self, length: u64) -> Hold {
        self.hold(Content { length, ..Content::new(self.store(), Kind::List) })
    }

    /// Adds a slice, which is not empty and overlaps no other, to a list. The list takes over its hold.
    pub fn put_slice(&self, list: &Content, slice: &Slice) {
        self.put(list.slice_key(self.store(), slice.end()), slice);
    }

    /// Adds a slice that another list keeps too.
    pub fn share_slice(&self, list: &Content, slice: Slice) {
        self.put_slice(list, &Slice { hold: self.hold(slice.hold.content), ..slice });
    }

    /// A new list with the same slices, which can be changed apart from the old one.
    pub async fn fork(&self, list: &Content) -> Result<Hold> {
        self.fork_without(list, list.length..list.length).await
    }

    /// Like [`Self::fork`], with room in a range as after [`Self::cut_slices`]. Plain content becomes a list.
    pub async fn fork_without(&self, content: &Content, range: Range<u64>) -> Result<Hold> {
        let fork = self.new_list(content.length);
        for kept in [0..range.start.min(content.length), range.end..content.length] {
            for slice in self.all_slices(content, kept.clone()).await?.iter().filter_map(|slice| slice.within(&kept)) {
                self.share_slice(&fork.content, slice);
            }
        }
        Ok(fork)
    }

    /// A range of any content as content of its own, which moves no bytes and can be a slice of a list.
    pub async fn excerpt(&self, content: &Content, range: Range<u64>) -> Result<Hold> {
        if !content.is_list() && range == (0..content.length) {
            return Ok(self.hold(*content));
        }
        let mut leaves = Vec::new();
        for slice in self.all_slices(content, range.clone()).await? {
            let Some(slice) = slice.within(&range) else { continue };
            for leaf in self.all_slices(&slice.hold.content, slice.source()).await? {
                let placed =
                    |leaf: Slice| Slice { start: slice.start - range.start + (leaf.start - slice.offset), ..leaf };
                leaves.extend(leaf.within(&slice.source()).map(placed));
            }
            leaves = bounded(leaves)?;
        }
        let excerpt = self.new_list(range.end - range.start);
        for leaf in leaves {
            self.share_slice(&excerpt.content, leaf);
        }
        Ok(excerpt)
    }
}

fn bounded(slices: Vec<Slice>) -> Result<Vec<Slice>> {
    if slices.len() > SLICES { Err(Error::Fragmented(SLICES)) } else { Ok(slices) }
}

struct Overlapping {
    slices: Vec<Slice>,
    end: u64,
    limit: usize,
    /// Where the rows of holds end, until one of them has been seen.
    awaited_hold: Option<Key>,
}

impl Visitor for Overlapping {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<Step> {
        if let Some(end) = self.awaited_hold.take_if(|end| key < &**end) {
            return Ok(Step::Seek(end));
        }
        let slice = Slice::decode(value)?;
        let is_last = slice.end() >= self.end;
        if slice.start < self.end {
            self.slices.push(slice);
        }
        Ok(if is_last || self.slices.len() == self.limit { Step::Stop } else { Step::Next })
    }

    fn kept_bytes(&self) -> usize {
        self.slices.len() * ROW_BYTES
    }
}
