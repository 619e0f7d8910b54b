//! Snapshot Blob.

use std::time::Duration;

use smalt_events::Api;
use smalt_object::conditions::Validators;
use smalt_protocol::metadata::Metadata;
use smalt_protocol::{Code, Result};
use smalt_store::Time;

use super::actor::Actor;
use super::change::{BlobWriter, change};
use super::change_kind::ChangeKind;
use crate::namespace::open::Target;
use crate::namespace::tree;
use crate::record::blob::{Blob, BlobType};
use crate::record::immutability::Immutability;
use crate::record::revision::Revision;

/// What a page blob in a premium account may have.
const PREMIUM_SNAPSHOTS: u64 = 100;
const PREMIUM_SNAPSHOT_INTERVAL: Duration = Duration::from_secs(10 * 60);

pub(crate) struct NewSnapshot {
    pub(crate) time: i64,
    pub(crate) validators: Validators,
}

/// Takes a snapshot, which has the blob's metadata unless it is given its own. Also returns the current blob.
pub(crate) async fn snapshot_blob(
    target: Target<'_>,
    actor: &Actor<'_>,
    metadata: &Metadata,
) -> Result<(NewSnapshot, Blob)> {
    change(target, actor, ChangeKind::Snapshot, async |mut writer| {
        if writer.is_in_tree {
            return Err(tree::unsupported("snapshots"));
        }
        let blob = writer.edit_current()?;
        blob.require_online(writer.now)?;
        blob.require_no_pending_copy(writer.now)?;
        check_premium_limits(&writer, &blob).await?;
        let time = writer.stamp();
        let mut snapshot = Blob {
            hold: writer.hold_unchanging(&blob).await?,
            snapshot: Some(time),
            version: None,
            immutability: Immutability::default(),
            ..blob.clone()
        };
        if !metadata.is_empty() {
            writer.offer().set_metadata(writer.account, &mut snapshot, metadata.clone())?;
            snapshot.modified = time;
        }
        let taken = NewSnapshot { time, validators: snapshot.validators() };
        writer.record(Api::SnapshotBlob, &snapshot);
        writer.add_to_history(snapshot);
        Ok(writer.save_current(blob).await?.map(|blob| (taken, blob)))
    })
    .await
}

async fn check_premium_limits(writer: &BlobWriter<'_>, blob: &Blob) -> Result<()> {
    if !writer.policy.is_premium || blob.kind() != BlobType::Page {
        return Ok(());
    }
    Code::SnapshotCountExceeded.unless(writer.entry.snapshots < PREMIUM_SNAPSHOTS)?;
    // A snapshot's time may be a few ticks ahead of the clock.
    let recent = Time(((writer.now - PREMIUM_SNAPSHOT_INTERVAL).seconds() + 1) * Time::TICKS_PER_SECOND);
    let mut taken = writer.history(Revision::Snapshot(recent.0)..Revision::FIRST_VERSION);
    while let Some(snapshot) = taken.next().await? {
        Code::SnapshotOperationRateExceeded.unless(snapshot.deletion.is_some())?;
    }
    Ok(())
}
