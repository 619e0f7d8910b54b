//! What each kind of change tells Event Grid and the change feed.

use std::collections::BTreeMap;

use base64::prelude::*;
use smalt_events::{Api, Change, PropertyChange};
use smalt_object::content_headers::ContentHeaders;
use smalt_protocol::random_uuid;
use smalt_store::{JobKind, Time};

use super::change::BlobWriter;
use super::change_kind::ChangeKind;
use crate::namespace::names;
use crate::record::blob::Blob;
use crate::record::keys;

/// The content headers, under the change feed's names.
fn properties(headers: &ContentHeaders) -> [(&'static str, Option<String>); 6] {
    [
        ("CacheControl", headers.cache_control.clone()),
        ("ContentDisposition", headers.disposition.clone()),
        ("ContentEncoding", headers.encoding.clone()),
        ("ContentLanguage", headers.language.clone()),
        ("ContentMD5", headers.md5.as_ref().map(|md5| BASE64_STANDARD.encode(md5))),
        ("ContentType", headers.content_type.clone()),
    ]
}

impl BlobWriter<'_> {
    /// `None` if changes in this container go nowhere.
    fn describe(&self, api: Api, blob: &Blob) -> Option<Change> {
        if !self.account.settings.automation.records_changes() || names::is_system(&self.container.name) {
            return None;
        }
        let id = random_uuid(self.account.env()).as_bytes().to_vec();
        let is_of_data_lake = matches!(
            self.kind,
            ChangeKind::CreatePath | ChangeKind::FlushFile | ChangeKind::RenamePath | ChangeKind::DeletePath
        );
        let mut change = Change {
            request_id: id.clone(),
            id,
            api: api.into(),
            container: self.container.name.clone(),
            name: self.path().into(),
            etag: blob.validators().etag().to_string(),
            content_type: blob.headers.content_type.clone().unwrap_or_default(),
            content_length: blob.length(),
            blob_type: blob.kind().name().into(),
            tier: blob.tier(self.policy.is_premium, self.now).map(|tier| tier.to_string()),
            version: blob.version,
            snapshot: blob.snapshot,
            // As in Azure, the Data Lake API raises events only in a hierarchical namespace.
            is_for_feed_only: is_of_data_lake && !self.is_in_tree,
            ..Change::default()
        };
        if let Some(cause) = self.actor.cause() {
            cause.describe(&mut change);
        }
        Some(change)
    }

    /// Has saving record a change, and gives it for its particulars, unless changes go nowhere.
    pub(super) fn record(&mut self, api: Api, blob: &Blob) -> Option<&mut Change> {
        let change = self.describe(api, blob)?;
        self.changes.push(change);
        self.changes.last_mut()
    }

    /// Records a change that may have left the blob rehydrating or pending. Then it counts only once that has ended.
    fn record_when_done(&mut self, mut change: Change, blob: &Blob) {
        if let Some(target) = blob.tiering.at(self.now).rehydration.map(|pending| pending.target().to_string()) {
            let id = random_uuid(self.account.env()).as_bytes().into();
            self.changes.push(Change {
                id,
                destination_tier: Some(target.clone()),
                previous_tier: None,
                ..change.clone()
            });
            change.tier = Some(target);
        } else if blob.pending_until(self.now).is_none() || self.is_in_tree {
            return self.changes.push(change);
        }
        self.entry.completion = Some(change.into());
    }

    pub(super) fn record_creation(&mut self, blob: &Blob) {
        let api = match self.kind {
            ChangeKind::PutBlockList => Api::PutBlockList,
            ChangeKind::CopyBlob | ChangeKind::IncrementalCopy | ChangeKind::RenamePath => Api::CopyBlob,
            ChangeKind::CreatePath if self.is_in_tree && blob.is_directory() => Api::CreateDirectory,
            ChangeKind::CreatePath if self.is_in_tree => Api::CreateFile,
            _ => Api::PutBlob,
        };
        if let Some(change) = self.describe(api, blob) {
            self.record_when_done(change, blob);
        }
    }

    /// For a blob that is about to take the place of the current one.
    pub(super) fn record_edit(&mut self, edited: &Blob) {
        let api = match self.kind {
            ChangeKind::SetMetadata => Api::SetBlobMetadata,
            ChangeKind::SetProperties => Api::SetBlobProperties,
            _ => return,
        };
        let Some((change, old)) = self.describe(api, edited).zip(self.entry.live()) else { return };
        let mut updated = BTreeMap::new();
        for ((name, previous), (_, current)) in properties(&old.headers).into_iter().zip(properties(&edited.headers)) {
            if previous != current {
                let (previous, current) = (previous.unwrap_or_default(), current.unwrap_or_default());
                updated.insert(name.into(), PropertyChange { current, previous });
            }
        }
        self.changes.push(Change { updated, ..change });
    }

    pub(super) fn record_tier_change(&mut self, old: &Blob, new: &Blob) {
        let tier = |blob: &Blob| blob.tier(self.policy.is_premium, self.now);
        let is_rehydrating = |blob: &Blob| blob.tiering.at(self.now).rehydration.is_some();
        if (tier(old) != tier(new) || is_rehydrating(old) != is_rehydrating(new))
            && let Some(change) = self.describe(Api::SetBlobTier, new)
        {
            self.record_when_done(Change { previous_tier: tier(old).map(|tier| tier.to_string()), ..change }, new);
        }
    }

    /// What goes because its time is up raises nothing.
    pub(super) fn record_deletion(&mut self, blob: &Blob) -> Option<&mut Change> {
        let api = match self.kind {
            ChangeKind::Expire => return None,
            _ if blob.is_directory() && self.kind != ChangeKind::DeleteBlob => Api::DeleteDirectory,
            ChangeKind::DeletePath if self.is_in_tree => Api::DeleteFile,
            _ => Api::DeleteBlob,
        };
        self.record(api, blob)
    }

    /// Gives the recorded changes their times, and writes their rows.
    pub(super) fn stage_changes(&mut self) {
        if self.entry.completion.is_some() {
            match self.entry.live().and_then(|blob| blob.pending_until(self.now)) {
                Some(ends) => self.expire_at(ends),
                None => self.entry.completion = None,
            }
        }
        let (account, store) = (self.account, self.tx.store());
        let mut sequence = self.sequence.max(self.entry.sequence).max(self.last_removal.unwrap_or(0));
        for change in &mut self.changes {
            sequence = account.env().stamp_after(Time(sequence)).0;
            change.time = sequence;
            smalt_events::raise(&self.tx, account, change);
            if account.settings.automation.change_feed {
                self.tx.put(keys::unpublished(store).number(sequence.cast_unsigned()).bytes(&change.id), change);
                self.tx.schedule(JobKind::ChangeFeed, Time(0));
            }
        }
        if self.entry.blob.is_none() && self.last_removal.is_some_and(|known| known < sequence) {
            self.tx.put(keys::last_removal(store, &self.container.name, self.path()), &sequence);
        }
        self.entry.sequence = sequence;
    }
}
