//! Incremental Copy Blob: a page blob that follows another from snapshot to snapshot.

use smalt_auth::Action;
use smalt_events::Api;
use smalt_object::copy_state::CopyState;
use smalt_protocol::{Code, Result};
use smalt_store::Loose;

use super::actor::Actor;
use super::change::change;
use super::change_kind::ChangeKind;
use crate::namespace::open::Target;
use crate::namespace::tree;
use crate::record::blob::{Blob, BlobType, Incremental};

/// Makes the destination equal to `from`, which is a snapshot of the blob named `source`, and takes a snapshot of it.
pub(crate) async fn copy(
    target: Target<'_>,
    actor: &Actor<'_>,
    (source, from): (&str, &Blob),
    copied: &CopyState,
    content: &Loose,
) -> Result<Blob> {
    let source_snapshot = from.snapshot.ok_or(Code::IncrementalCopySourceMustBeSnapshot)?;
    change(target, actor, ChangeKind::IncrementalCopy, async |mut writer| {
        if writer.is_in_tree {
            return Err(tree::unsupported("page blobs"));
        }
        let old = writer.entry.live().cloned();
        writer.check_guards(old.as_ref())?;
        let mut blob = Blob {
            kind: BlobType::Page.into(),
            hold: writer.tx.adopt(content).await?,
            headers: from.headers.clone(),
            metadata: from.metadata.clone(),
            sequence_number: from.sequence_number,
            copied: Some(copied.clone()),
            ..Blob::default()
        };
        writer.offer().protect(&writer, &mut blob)?;
        if let Some(old) = old {
            Code::UnauthorizedBlobOverwrite.unless(actor.permits(Action::WriteBlob))?;
            let last = old.incremental.ok_or(Code::InvalidBlobType)?;
            Code::IncrementalCopyBlobMismatch.unless(last.source == source)?;
            Code::IncrementalCopyOfEarlierSnapshotNotAllowed.unless(last.source_snapshot < source_snapshot)?;
            Code::BlobOverwritten.unless(last.source_replaced == from.replaced)?;
            writer.tx.release(old.hold);
            let modified = writer.stamp();
            blob = Blob { created: old.created, replaced: old.replaced, modified, accessed: modified, ..blob };
            writer.record_creation(&blob);
            writer.put(&blob);
        } else {
            blob = writer.replace(blob).await?;
        }
        let (snapshot, source_replaced, source_modified) = (writer.stamp(), from.replaced, from.modified);
        blob.incremental = Some(
            Incremental { source: source.into(), source_snapshot, source_replaced, source_modified, snapshot }.into(),
        );
        // The destination is never written in place, so the two can have one list.
        let taken = Blob { hold: writer.tx.hold(blob.hold.content), snapshot: Some(snapshot), ..blob.clone() };
        writer.record(Api::SnapshotBlob, &taken);
        writer.add_to_history(taken);
        writer.put(&blob);
        Ok(writer.save(blob))
    })
    .await
}
