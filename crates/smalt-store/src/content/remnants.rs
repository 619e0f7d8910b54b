//! Cutting into a list, without letting a few bytes keep much content alive.
//!
//! Once a list uses less than half of some content, the commit that cuts copies that remnant into small content of its own,
//! and lets the rest go. So a list keeps at most about twice its data, and no more is copied than has been overwritten.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Content, ContentKey, Loose, Slice};
use crate::extents::SMALL_BYTES;
use crate::{ExtentId, Result, Store, Transaction};

/// Content up to this size costs less than the rows that would take its place.
const NEGLIGIBLE_BYTES: u64 = 2 << 10;
/// The most that a commit copies of one content, and the most slices that it looks through for them.
const REMNANT_BYTES: u64 = 4 << 20;
const REMNANT_SLICES: usize = 10_000;
/// Finding what is left takes a scan, so small cuts do it only now and then: about this often until all is cut.
const LOOKS: u64 = 16;

/// What one cut takes of one content.
struct Loss {
    content: Content,
    bytes: u64,
    /// Where in the list the rest of it can be.
    around: Range<u64>,
}

fn outside(slice: &Slice, range: &Range<u64>) -> impl Iterator<Item = Slice> + use<> {
    [0..range.start, range.end..u64::MAX].map(|side| slice.within(&side)).into_iter().flatten()
}

impl Transaction {
    /// Makes room in a list that has only one hold. Its readers must have been given their slices; see
    /// [`Store::reader_of_slices`]. `key` is the one that the slices are under.
    pub async fn cut_slices(&self, list: &Content, range: Range<u64>, key: Option<&ContentKey>) -> Result<()> {
        let (mut cut, mut losses) = (self.all_slices(list, range.clone()).await?, BTreeMap::<ExtentId, Loss>::new());
        for (slice, part) in cut.iter().filter_map(|slice| Some((slice, slice.within(&range)?))) {
            let (content, start) = (slice.hold.content, slice.start.saturating_sub(slice.offset));
            let around = start..start.saturating_add(content.length);
            losses.entry(content.id()).or_insert(Loss { content, bytes: 0, around }).bytes += part.length;
        }
        let mut remnants = Vec::new();
        for loss in losses.into_values().filter(|loss| loss.content.key_mark == 0 || key.is_some()) {
            // A cut has two ends, so it seldom leaves more remnants.
            if remnants.len() < 4 {
                remnants.extend(Box::pin(self.remnant(list, &range, &loss)).await?);
            }
        }
        let remnants = remnants.concat();
        let starts = BTreeSet::from_iter(remnants.iter().map(|slice| slice.start));
        cut.retain(|slice| !starts.contains(&slice.start));
        for slice in cut.iter().chain(&remnants) {
            self.delete(list.slice_key(self.store(), slice.end()));
            self.release(slice.hold);
        }
        for kept in cut.iter().flat_map(|slice| outside(slice, &range)) {
            self.share_slice(list, kept);
        }
        for kept in remnants.iter().flat_map(|slice| outside(slice, &range)) {
            Box::pin(self.copy_slice(list, kept, key)).await?;
        }
        Ok(())
    }

    /// The slices of some content that are to be copied, as they are before the cut.
    async fn remnant(&self, list: &Content, range: &Range<u64>, loss: &Loss) -> Result<Option<Vec<Slice>>> {
        let length = loss.content.length;
        let is_due = || self.store().env().random() % length < loss.bytes.saturating_mul(LOOKS);
        if length <= NEGLIGIBLE_BYTES || loss.bytes >= length || !is_due() {
            return Ok(None);
        }
        let mut slices = self.in_passing(self.slices(list, loss.around.clone(), REMNANT_SLICES)).await?;
        let is_all = slices.len() < REMNANT_SLICES;
        slices.retain(|slice| slice.hold.content == loss.content);
        let left: u64 = slices.iter().flat_map(|slice| outside(slice, range)).map(|kept| kept.length).sum();
        Ok((is_all && left < length / 2 && (1..=REMNANT_BYTES).contains(&left)).then_some(slices))
    }

    async fn copy_slice(&self, list: &Content, slice: Slice, key: Option<&ContentKey>) -> Result<()> {
        let (store, mut data) = (self.store(), Vec::new());
        let mut reader = store.reader(store.pin(), slice.hold.content, slice.source()).under(key);
        while let Some(piece) = reader.next().await? {
            data.extend_from_slice(&piece);
        }
        for (piece, start) in data.chunks(SMALL_BYTES).zip((slice.start..).step_by(SMALL_BYTES)) {
            let hold = self.adopt(&store.small_content(piece, key)).await?;
            self.put_slice(
                list,
                &Slice { origin: Some(slice.identity()), ..Slice::whole(hold, start, slice.label.clone()) },
            );
        }
        Ok(())
    }
}

impl Loose {
    /// Whether it is an excerpt that keeps more than twice its length alive, and so is better copied than shared.
    pub async fn is_wasteful(&self, store: &Store) -> Result<bool> {
        let content = self.content();
        let slices = store.read(async |view| view.all_slices(&content, 0..content.length).await).await?;
        let lengths =
            BTreeMap::from_iter(slices.iter().map(|slice| (slice.hold.content.id(), slice.hold.content.length)));
        Ok(lengths.values().sum::<u64>() > content.length.saturating_mul(2).max(NEGLIGIBLE_BYTES))
    }
}
