//! Page blobs. Every write, a clear too, leaves a slice labelled with its time, so that the difference from a
//! snapshot is the slices that are newer than it.

use std::ops::Range;

use bytes::Bytes;
use smalt_protocol::{Code, Result};
use smalt_store::{Hold, Loose, Slice, Time, View};

use super::actor::Actor;
use super::change::{BlobWriter, change};
use super::change_kind::ChangeKind;
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::record::blob::{Blob, BlobType};
use crate::record::revision::Revision;

/// The memory of one range, with its part of the reply.
const RANGE_BYTES: usize = 128;

/// Slices fetched at a time.
const BATCH: usize = 10_000;

/// Puts content, or with the default hold zeros, in a range of the blob's list.
async fn write(writer: &BlobWriter<'_>, blob: &Blob, range: Range<u64>, hold: Hold) -> Result<()> {
    let tx = &writer.tx;
    tx.cut_slices(&blob.hold.content, range.clone(), writer.offer().key()).await?;
    let label = Bytes::copy_from_slice(&blob.modified.to_be_bytes());
    tx.put_slice(
        &blob.hold.content,
        &Slice { hold, start: range.start, offset: 0, length: range.end - range.start, label, origin: None },
    );
    Ok(())
}

/// The conditions `x-ms-if-sequence-number-le`, `-lt` and `-eq`.
#[derive(Clone, Copy)]
pub(crate) struct SequenceConditions {
    pub(crate) at_most: Option<i64>,
    pub(crate) below: Option<i64>,
    pub(crate) exactly: Option<i64>,
}

/// Writes a range of pages, or with empty content clears it.
pub(crate) async fn put_page(
    target: Target<'_>,
    actor: &Actor<'_>,
    conditions: SequenceConditions,
    range: Range<u64>,
    content: &Loose,
) -> Result<Blob> {
    let SequenceConditions { at_most, below, exactly } = conditions;
    change(target, actor, ChangeKind::PutPage, async |writer| {
        let blob = writer.edit_current()?;
        blob.require(BlobType::Page)?;
        let number = blob.sequence_number;
        let holds = at_most.is_none_or(|bound| number <= bound)
            && below.is_none_or(|bound| number < bound)
            && exactly.is_none_or(|bound| number == bound);
        Code::SequenceNumberConditionNotMet.unless(holds)?;
        Code::InvalidPageRange.unless(range.end <= blob.length())?;
        write(&writer, &blob, range.clone(), writer.tx.adopt(content).await?).await?;
        writer.save_current(blob).await
    })
    .await
}

/// What Set Blob Properties asks of a page blob.
pub(crate) struct PageChange {
    pub(crate) size: Option<u64>,
    pub(crate) sequence: Option<SequenceNumberAction>,
}

#[derive(Clone, Copy)]
pub(crate) enum SequenceNumberAction {
    Max(i64),
    Update(i64),
    Increment,
}

impl PageChange {
    pub(super) async fn apply(&self, writer: &BlobWriter<'_>, blob: &mut Blob) -> Result<()> {
        if blob.kind() != BlobType::Page {
            return Err(Code::InvalidHeaderValue.because("Only a page blob has a size to set and a sequence number."));
        }
        if let Some(size) = self.size {
            blob.tiering.check_resize(size)?;
            if size < blob.length() {
                write(writer, blob, size..blob.length(), Hold::default()).await?;
            }
            blob.hold.content.length = size;
        }
        blob.sequence_number = match self.sequence {
            None => blob.sequence_number,
            Some(SequenceNumberAction::Max(number)) => number.max(blob.sequence_number),
            Some(SequenceNumberAction::Update(number)) => number,
            Some(SequenceNumberAction::Increment) => {
                blob.sequence_number.checked_add(1).ok_or(Code::SequenceNumberIncrementTooLarge)?
            }
        };
        Ok(())
    }
}

/// The time after which slices differ from the snapshot that was taken at `time`.
pub(crate) async fn changed_since(lookup: &BlobLookup<'_>, blob: &Blob, time: Time) -> Result<i64> {
    Code::PreviousSnapshotCannotBeNewer.unless(blob.snapshot.is_none_or(|own| time.0 <= own))?;
    let previous = lookup.past(Revision::Snapshot(time.0)).await?.filter(|previous| previous.deletion.is_none());
    let previous = previous.ok_or(Code::PreviousSnapshotNotFound)?;
    Code::BlobOverwritten.unless(previous.replaced == blob.replaced)?;
    Ok(previous.incremental.map_or(previous.modified, |copy| copy.source_modified))
}

/// Runs of pages within a range, each with whether it is cleared: `limit` of them, and the start of one more.
pub(crate) async fn page_ranges(
    view: &View,
    blob: &Blob,
    mut range: Range<u64>,
    since: Option<i64>,
    limit: usize,
) -> Result<Vec<(Range<u64>, bool)>> {
    let is_reported = |slice: &Slice| since.map_or(!slice.is_zeros(), |since| *slice.label > since.to_be_bytes()[..]);
    let mut runs: Vec<(Range<u64>, bool)> = Vec::new();
    while runs.len() <= limit {
        let slices = view.in_passing(view.slices(&blob.hold.content, range.clone(), BATCH)).await?;
        let known = runs.len();
        for slice in slices.iter().filter_map(|slice| slice.within(&range)).filter(is_reported) {
            match runs.last_mut() {
                Some((run, cleared)) if run.end == slice.start && *cleared == slice.is_zeros() => run.end = slice.end(),
                _ => runs.push((slice.start..slice.end(), slice.is_zeros())),
            }
        }
        view.keep((runs.len() - known) * RANGE_BYTES)?;
        match slices.last() {
            Some(last) if slices.len() == BATCH => range.start = last.end(),
            _ => break,
        }
    }
    Ok(runs)
}
