//! Delete Blob and Undelete Blob. Either takes several commits if it changes a long history.

use smalt_events::Api;
use smalt_protocol::{Code, Result};
use smalt_service::Account;
use smalt_store::Time;

use super::actor::Actor;
use super::change::{BlobWriter, Saved, change};
use super::change_kind::ChangeKind;
use crate::namespace::open::Target;
use crate::record::blob::Blob;
use crate::record::revision::Revision;

/// The values of `x-ms-delete-snapshots`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DeleteSnapshots {
    Include,
    Only,
}

#[derive(Clone, Copy)]
pub(crate) struct DeleteBlob {
    pub(crate) revision: Revision,
    pub(crate) snapshots: Option<DeleteSnapshots>,
    /// `x-ms-access-tier-if-modified-since`.
    pub(crate) tier_changed: Option<Time>,
    /// `x-ms-access-tier-if-unmodified-since`.
    pub(crate) tier_unchanged: Option<Time>,
}

/// How far one commit got.
enum Progress {
    Done { is_permanent: bool },
    GoesOnAt(Revision),
}

/// Deletes a blob, a snapshot or a previous version. Says whether that is permanent, or else can be undone.
pub(crate) async fn delete_blob(target: Target<'_>, actor: &Actor<'_>, asked: DeleteBlob) -> Result<bool> {
    let DeleteBlob { revision, snapshots, tier_changed, tier_unchanged } = asked;
    let delete = async |mut writer: BlobWriter<'_>, from| {
        if revision == Revision::Current && writer.entry.live().is_none() && writer.staging().is_some() {
            writer.check_guards(None)?;
            writer.discard_staged_blocks().await?;
            return Ok(writer.save(Progress::Done { is_permanent: true }));
        }
        let found = writer.find(revision).await?;
        writer.check_guards(Some(&found.blob))?;
        let changed = Time(found.blob.tiering.at(writer.now).changed.unwrap_or(found.blob.created)).seconds();
        let holds = tier_changed.is_none_or(|since| changed > since.seconds())
            && tier_unchanged.is_none_or(|since| changed <= since.seconds());
        Code::ConditionNotMet.unless(holds)?;
        if writer.is_in_tree {
            Code::OperationNotSupportedOnDirectory.unless(!writer.is_directory() || snapshots.is_none())?;
            Code::DirectoryIsNotEmpty.unless(!writer.is_directory() || writer.is_empty().await?)?;
            let is_permanent = snapshots == Some(DeleteSnapshots::Only) || writer.remove_path(false).await?.is_none();
            return Ok(writer.save(Progress::Done { is_permanent }));
        }
        match revision {
            Revision::Current => {
                if let Some(next) = delete_current(&mut writer, snapshots, from).await? {
                    return Ok(writer.save(Progress::GoesOnAt(next)));
                }
            }
            _ if found.is_current => return Err(Code::OperationNotAllowedOnRootBlob.into()),
            _ => writer.delete_past(found.blob)?,
        }
        let is_permanent = writer.soft_delete_days().is_none();
        Ok(writer.save(Progress::Done { is_permanent }))
    };
    let mut from = Revision::FIRST;
    loop {
        match change(target, actor, ChangeKind::DeleteBlob, |writer| delete(writer, from)).await? {
            Progress::Done { is_permanent } => return Ok(is_permanent),
            Progress::GoesOnAt(next) => from = next,
        }
    }
}

/// Deletes the snapshots from a revision on, and then the blob. Returns where to go on, if that is too much at once.
async fn delete_current(
    writer: &mut BlobWriter<'_>,
    snapshots: Option<DeleteSnapshots>,
    from: Revision,
) -> Result<Option<Revision>> {
    let keeps_blob = snapshots == Some(DeleteSnapshots::Only);
    if writer.entry.snapshots > 0 {
        snapshots.ok_or(Code::SnapshotsPresent)?;
        let delete = |writer: &mut BlobWriter, blob: Blob| {
            if blob.deletion.is_none() { writer.delete_past(blob) } else { Ok(()) }
        };
        let earlier = writer.changes.len();
        let rest = writer.revise_history(from..Revision::FIRST_VERSION, delete).await?;
        // Event Grid hears only of what a request names.
        for change in &mut writer.changes[earlier..] {
            change.is_for_feed_only = true;
        }
        if let Some(rest) = rest.filter(|_| from == Revision::FIRST) {
            check_none_immutable(writer, rest, keeps_blob).await?;
        }
        if writer.entry.snapshots > 0 && (rest.is_some() || from != Revision::FIRST) {
            // If the end was reached, those that are left were restored since an earlier commit passed them.
            return Ok(Some(rest.unwrap_or(Revision::FIRST)));
        }
    }
    if !keeps_blob {
        writer.delete_current()?;
        writer.discard_staged_blocks().await?;
    }
    Ok(None)
}

/// Looks at what later commits are to delete, since a delete that is refused must not have begun.
async fn check_none_immutable(writer: &BlobWriter<'_>, from: Revision, keeps_blob: bool) -> Result<()> {
    let mut snapshots = writer.history(from..Revision::FIRST_VERSION);
    while let Some(snapshot) = snapshots.next().await? {
        snapshot.immutability.check_delete(writer.now)?;
    }
    if keeps_blob { Ok(()) } else { writer.live()?.immutability.check_delete(writer.now) }
}

pub(crate) async fn check_permanent_delete_allowed(account: &Account) -> Result<()> {
    if account.properties().await?.delete_retention.is_some_and(|policy| policy.allow_permanent_delete) {
        return Ok(());
    }
    Err(Code::PermanentDeleteIsOff.into())
}

/// Removes a soft-deleted snapshot or version before its time.
pub(crate) async fn delete_permanently(target: Target<'_>, actor: &Actor<'_>, revision: Revision) -> Result<()> {
    let refusal =
        || Code::InvalidOperation.because("Only a soft-deleted snapshot or version can be deleted permanently.");
    change(target, actor, ChangeKind::PermanentDelete, async |mut writer| {
        if revision == Revision::Current {
            return Err(refusal());
        }
        let blob = writer.past(revision).await?.ok_or(Code::BlobNotFound)?;
        blob.deletion.ok_or_else(refusal)?;
        writer.remove_from_history(&blob);
        writer.tx.release(blob.hold);
        Ok(writer.save(()))
    })
    .await
}

/// Restores a blob in a flat container, and all of its history that is soft-deleted.
pub(crate) async fn undelete_blob(target: Target<'_>, actor: &Actor<'_>) -> Result<()> {
    let mut next = Some(Revision::FIRST);
    while let Some(from) = next {
        next = change(target, actor, ChangeKind::UndeleteBlob, |writer| restore(writer, from)).await?;
    }
    Ok(())
}

/// Restores the blob, and its history from a revision on. Returns where to go on, if that is too much at once.
async fn restore(mut writer: BlobWriter<'_>, from: Revision) -> Result<Saved<Option<Revision>>> {
    let now = writer.now;
    let is_restorable = |blob: &Blob| blob.deletion.is_some_and(|deletion| !deletion.has_expired(now));
    if let Some(blob) = writer.entry.blob.as_mut().filter(|blob| is_restorable(blob)) {
        blob.deletion = None;
        let restored = blob.clone();
        writer.record(Api::UndeleteBlob, &restored);
    }
    let restore_past = |writer: &mut BlobWriter, blob: Blob| {
        if is_restorable(&blob) {
            writer.remove_from_history(&blob);
            writer.record(Api::UndeleteBlob, &blob);
            writer.add_to_history(Blob { deletion: None, ..blob });
        }
        Ok(())
    };
    let rest = if writer.entry.deleted > 0 {
        writer.revise_history(from..Revision::Current, restore_past).await?
    } else {
        None
    };
    Code::BlobNotFound.unless(writer.entry.live().is_some() || writer.entry.snapshots + writer.entry.versions > 0)?;
    Ok(writer.save(rest))
}
