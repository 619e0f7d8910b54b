//! Changes to what is known about a blob, which leave its bytes alone: properties, metadata, tags, tier, expiry, lease.

use smalt_object::conditions::Validators;
use smalt_object::content_headers::ContentHeaders;
use smalt_object::lease::{LeaseAction, LeaseOutcome};
use smalt_protocol::metadata::Metadata;
use smalt_protocol::{Code, Result};
use smalt_store::Time;

use super::actor::Actor;
use super::change::{BlobWriter, change};
use super::change_kind::ChangeKind;
use super::file_expiry::Expiry;
use super::pages::PageChange;
use super::tier::TierChange;
use crate::namespace::history::FoundBlob;
use crate::namespace::open::Target;
use crate::record::blob::{Blob, DAY};
use crate::record::revision::Revision;
use crate::record::tags::Tags;

/// Edits the current blob, a snapshot or a previous version, for a kind of change that keeps the ETag.
async fn amend(
    target: Target<'_>,
    actor: &Actor<'_>,
    kind: ChangeKind,
    revision: Revision,
    rule: impl Fn(&mut BlobWriter, &mut Blob) -> Result<()>,
) -> Result<Blob> {
    change(target, actor, kind, async |mut writer| {
        let mut found = writer.find(revision).await?;
        writer.check_guards(Some(&found.blob))?;
        rule(&mut writer, &mut found.blob)?;
        writer.put_back(&found);
        Ok(writer.save(found.blob))
    })
    .await
}

/// Replaces all content headers, unless the request has none and is only about a page blob's size or sequence number.
pub(crate) async fn set_properties(
    target: Target<'_>,
    actor: &Actor<'_>,
    headers: &ContentHeaders,
    pages: Option<&PageChange>,
) -> Result<Blob> {
    change(target, actor, ChangeKind::SetProperties, async |writer| {
        let mut blob = Blob { copied: None, ..writer.edit_current()? };
        if let Some(pages) = pages {
            if pages.size.is_some() {
                writer.offer().check_write(&writer, &blob)?;
            }
            pages.apply(&writer, &mut blob).await?;
        }
        if pages.is_none() || *headers != ContentHeaders::default() {
            blob.headers = headers.clone();
        }
        writer.save_current(blob).await
    })
    .await
}

pub(crate) async fn set_metadata(target: Target<'_>, actor: &Actor<'_>, metadata: &Metadata) -> Result<Blob> {
    change(target, actor, ChangeKind::SetMetadata, async |writer| {
        let mut blob = writer.edit_current()?;
        writer.offer().check_write(&writer, &blob)?;
        writer.offer().set_metadata(writer.account, &mut blob, metadata.clone())?;
        writer.save_current(blob).await
    })
    .await
}

pub(crate) async fn set_tags(target: Target<'_>, actor: &Actor<'_>, revision: Revision, tags: &Tags) -> Result<Blob> {
    amend(target, actor, ChangeKind::SetTags, revision, |_, blob| {
        blob.tags = tags.clone();
        Ok(())
    })
    .await
}

pub(crate) async fn set_tier(
    target: Target<'_>,
    actor: &Actor<'_>,
    revision: Revision,
    tier: TierChange,
) -> Result<Blob> {
    amend(target, actor, ChangeKind::SetTier, revision, |writer, blob| {
        Code::OperationNotSupportedOnDirectory.unless(!blob.is_directory())?;
        // A snapshot or a previous version cannot be rehydrated.
        if !tier.is_archive() && writer.entry.live().is_none_or(|current| Revision::of(current) != Revision::of(blob)) {
            blob.require_online(writer.now)?;
        }
        writer.move_to_tier(blob, tier)
    })
    .await
}

pub(crate) async fn set_expiry(target: Target<'_>, actor: &Actor<'_>, expiry: Expiry) -> Result<Blob> {
    amend(target, actor, ChangeKind::SetExpiry, Revision::Current, |writer, blob| {
        Code::OperationNotSupportedOnDirectory.unless(!blob.is_directory())?;
        blob.node_mut()?.expires = expiry.time(writer.now, Time(blob.created))?;
        Ok(())
    })
    .await
}

/// Lease Blob and Lease Path.
pub(crate) async fn lease(
    target: Target<'_>,
    actor: &Actor<'_>,
    action: LeaseAction,
) -> Result<(Validators, LeaseOutcome)> {
    change(target, actor, ChangeKind::Lease, async |mut writer| {
        let blob = writer.edit_current()?;
        let (lease, outcome) = action.apply(&blob.lease, actor.version(), writer.now)?;
        let blob = Blob { lease, ..blob };
        writer.put(&blob);
        Ok(writer.save((blob.validators(), outcome)))
    })
    .await
}

/// Whether a read of this blob is to move its last access time. As in Azure, only the first read in a day does.
pub(crate) fn is_last_access_time_due(found: &FoundBlob, now: Time) -> bool {
    found.is_current && Time(found.blob.accessed) + DAY <= now
}

/// The one write that a read causes. It is a transaction of its own, after the read.
pub(crate) async fn update_last_access_time(target: Target<'_>, actor: &Actor<'_>) -> Result<Blob> {
    change(target, actor, ChangeKind::UpdateLastAccessTime, async |mut writer| {
        let mut blob = Blob { accessed: writer.now.0, is_access_tracked: true, ..writer.edit_current()? };
        writer.return_to_hot(&mut blob)?;
        writer.save_current(blob).await
    })
    .await
}
