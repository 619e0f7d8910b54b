//! Copy Blob and Abort Copy Blob, and reading a blob as the source of any copy.

use std::ops::Range;

use smalt_events::Api;
use smalt_object::copy_state::CopyState;
use smalt_object::lease::LeaseStatus;
use smalt_object::range;
use smalt_protocol::{Code, Result};
use smalt_store::{Loose, Slice, Transaction, View};

use super::actor::Actor;
use super::change::change;
use super::change_kind::ChangeKind;
use super::create::NewBlob;
use super::read::{open_blob, read_blob};
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::record::blob::{Blob, BlobType};
use crate::record::immutability::Immutability;
use crate::record::revision::Revision;

/// What a copy takes of its source.
pub(crate) enum SourcePart {
    /// Only its bytes: a range of them, or all.
    Bytes(Option<Range<u64>>),
    /// The blob as it is, with its blocks or pages, even from the archive.
    Whole,
}

impl SourcePart {
    pub(crate) fn range(&self) -> Option<Range<u64>> {
        match self {
            Self::Bytes(range) => range.clone(),
            Self::Whole => None,
        }
    }
}

async fn find_source(
    lookup: &BlobLookup<'_>,
    actor: &Actor<'_>,
    revision: Revision,
    part: &SourcePart,
) -> Result<(Blob, Range<u64>)> {
    let mut blob = lookup.find(revision).await?.blob;
    blob.require_not_incremental()?;
    actor.guards().encryption.unlock(lookup.account, &mut blob)?;
    blob.metadata = blob.shown_metadata().into_owned();
    actor.guards().check_read(&blob, lookup.now)?;
    blob.require_no_pending_copy(lookup.now)?;
    if let SourcePart::Bytes(_) = part {
        blob.require_online(lookup.now)?;
    }
    let range = range::clamp(part.range(), blob.length())?;
    Ok((blob, range))
}

/// Reads a source whose content cannot be shared, and writes nothing. Returns the slices to stream.
pub(crate) async fn read_source(
    target: Target<'_>,
    actor: &Actor<'_>,
    revision: Revision,
    part: &SourcePart,
) -> Result<(Blob, Vec<Slice>, Range<u64>)> {
    read_blob(target, actor, async |lookup| {
        let (blob, range) = find_source(&lookup, actor, revision, part).await?;
        let slices = lookup.view.all_slices(&blob.hold.content, range.clone()).await?;
        Ok((blob, slices, range))
    })
    .await
}

/// Reads a source in the destination's own account. This is a transaction, because it takes a hold on the content, so
/// that the destination can share it even if the source is deleted meanwhile. The source's record does not change.
pub(crate) async fn hold_source(
    target: Target<'_>,
    actor: &Actor<'_>,
    revision: Revision,
    part: &SourcePart,
) -> Result<(Blob, Loose)> {
    let take_hold = async |tx: Transaction| {
        let lookup = open_blob(View::clone(&tx), target, actor).await?;
        let (blob, range) = find_source(&lookup, actor, revision, part).await?;
        let content = blob.hold.content;
        let hold = match part {
            SourcePart::Bytes(_) => tx.excerpt(&content, range).await?,
            SourcePart::Whole if blob.kind() == BlobType::Block => tx.hold(content),
            SourcePart::Whole => tx.fork(&content).await?,
        };
        Ok((blob, tx.loosen(hold)))
    };
    target.store.transact_uncontended(take_hold).await
}

/// Makes the destination of Copy Blob or Copy Blob From URL.
pub(crate) async fn copy_blob(target: Target<'_>, actor: &Actor<'_>, new: &NewBlob, content: &Loose) -> Result<Blob> {
    change(target, actor, ChangeKind::CopyBlob, async |writer| {
        new.check(&writer, actor, writer.policy)?;
        let is_finite = writer.entry.live().is_some_and(|old| LeaseStatus::of(&old.lease, writer.now).is_finite());
        Code::InfiniteLeaseDurationRequired.unless(!is_finite)?;
        let hold = writer.tx.adopt(content).await?;
        new.finish(writer, hold).await
    })
    .await
}

/// Leaves the destination of a pending copy empty.
pub(crate) async fn abort_copy(target: Target<'_>, actor: &Actor<'_>, id: &str) -> Result<()> {
    change(target, actor, ChangeKind::AbortCopy, async |mut writer| {
        let blob = writer.edit_current()?;
        let copied = Some(CopyState::aborted(blob.copied.as_ref(), id, writer.now)?);
        writer.tx.release(blob.hold);
        let aborted =
            Blob { hold: writer.tx.new_list(0), block_count: 0, modified: writer.stamp(), copied, ..blob.clone() };
        if blob.immutability.ends().is_some() {
            // The row that protects the container is keyed by the time of the blob's last change.
            writer.index_immutability(&Blob { immutability: Immutability::default(), ..blob });
            writer.index_immutability(&aborted);
        }
        writer.entry.completion = None;
        writer.record(Api::AbortCopyBlob, &aborted);
        writer.put(&aborted);
        Ok(writer.save(()))
    })
    .await
}
