//! The headers that describe a blob, each from the version that introduced it.

use smalt_object::lease::LeaseStatus;
use smalt_object::reply::{Reply, http_time};
use smalt_protocol::Version;
use smalt_protocol::time::Iso;
use smalt_service::Call;
use smalt_store::Time;

use super::encryption::{KEY_HASH, SCOPE};
use super::{dfs, levels};
use crate::namespace::history::FoundBlob;
use crate::record::acl::AccessControl;
use crate::record::blob::{Blob, BlobType};
use crate::record::encryption::Encryption;
use crate::record::immutability::Immutability;
use crate::record::path::PathProperties;
use crate::record::tier::Tier;

/// A snapshot's time or a version's id.
pub(crate) fn iso_time(ticks: i64) -> Iso {
    Iso::full(Time(ticks))
}

/// When the blob was last read or written, if the account tracks that.
pub(crate) fn last_access_time(call: &Call, blob: &Blob) -> Option<impl std::fmt::Display> {
    call.account.settings.features.last_access_tracking.then(|| http_time(blob.accessed))
}

/// The headers that only blobs have.
pub(crate) trait BlobReply {
    #[must_use]
    fn version(self, blob: &Blob) -> Self;
    #[must_use]
    fn encryption(self, encryption: Option<&Encryption>) -> Self;

    #[must_use]
    fn sequence_number(self, blob: &Blob) -> Self;

    #[must_use]
    fn immutability(self, immutability: Immutability) -> Self;

    /// What Get Blob and Get Blob Properties both say. For a part of the blob, its MD5 goes under another name.
    #[must_use]
    fn blob(self, found: &FoundBlob, is_whole: bool) -> Self;

    #[must_use]
    fn ownership(self, access: &AccessControl) -> Self;

    #[must_use]
    fn acl(self, access: &AccessControl) -> Self;

    #[must_use]
    fn node(self, blob: &Blob, node: &PathProperties) -> Self;

    /// What the Data Lake API says of a path in either kind of namespace.
    #[must_use]
    fn path(self, blob: &Blob) -> Self;

    #[must_use]
    fn tier(self, blob: &Blob) -> Self;
}

impl BlobReply for Reply<'_> {
    fn version(self, blob: &Blob) -> Self {
        self.since(Version::BLOB_VERSIONS, "x-ms-version-id", blob.version.map(iso_time))
    }

    fn encryption(self, encryption: Option<&Encryption>) -> Self {
        let Some(Encryption { key_hash, scope, .. }) = encryption else { return self };
        self.always(KEY_HASH, key_hash.as_ref()).always(SCOPE, scope.as_ref())
    }

    fn sequence_number(self, blob: &Blob) -> Self {
        self.always("x-ms-blob-sequence-number", (blob.kind() == BlobType::Page).then_some(blob.sequence_number))
    }

    fn immutability(self, Immutability { policy, legal_hold }: Immutability) -> Self {
        self.since(
            Version::BLOB_IMMUTABILITY,
            "x-ms-immutability-policy-until-date",
            policy.map(|policy| policy.until()),
        )
        .since(Version::BLOB_IMMUTABILITY, "x-ms-immutability-policy-mode", policy.map(|policy| policy.mode()))
        .since(Version::BLOB_IMMUTABILITY, "x-ms-legal-hold", legal_hold)
    }

    fn blob(mut self, FoundBlob { blob, is_current }: &FoundBlob, is_whole: bool) -> Self {
        let (call, is_append) = (self.call(), blob.kind() == BlobType::Append);
        self = self.metadata(&blob.shown_metadata());
        if *is_current {
            self = self.lease(LeaseStatus::of(&blob.lease, call.account.now()));
        }
        self = self
            .validators(blob.validators())
            .version(blob)
            .sequence_number(blob)
            .immutability(blob.immutability)
            .always("x-ms-blob-type", Some(blob.kind().name()))
            .content_headers(&blob.headers, (!is_whole).then_some("x-ms-blob-content-md5"))
            .always("x-ms-snapshot", blob.snapshot.map(iso_time))
            .always("x-ms-blob-committed-block-count", is_append.then_some(blob.block_count))
            .since(Version::OPEN_RANGES, "accept-ranges", Some("bytes"))
            .copied(blob.copied.as_ref())
            .since(Version::SERVER_ENCRYPTION, "x-ms-server-encrypted", Some(true))
            .encryption(blob.encryption.as_deref())
            .always("x-ms-incremental-copy", blob.incremental.as_ref().map(|_| true))
            .always("x-ms-copy-destination-snapshot", blob.incremental.as_ref().map(|copy| iso_time(copy.snapshot)))
            .since(Version::CREATION_TIME, "x-ms-creation-time", Some(http_time(blob.created)))
            .since(
                Version::BLOB_VERSIONS,
                "x-ms-is-current-version",
                (*is_current && blob.version.is_some()).then_some(true),
            )
            .since(Version::BLOB_TAGS, "x-ms-tag-count", blob.tags.count())
            .since(Version::SEALED_BLOBS, "x-ms-blob-sealed", blob.sealed.then_some(true))
            .since(Version::LAST_ACCESS_TIME, "x-ms-last-access-time", last_access_time(call, blob));
        if let Some(node) = &blob.node {
            self = self.node(blob, node).acl(&node.access);
        } else if call.resource.level == levels::PATH {
            self = self.path(blob);
        }
        self
    }

    fn ownership(self, access: &AccessControl) -> Self {
        self.always("x-ms-owner", Some(&access.owner))
            .always("x-ms-group", Some(&access.group))
            .always("x-ms-permissions", Some(access.permissions()))
    }

    fn acl(self, access: &AccessControl) -> Self {
        self.always("x-ms-acl", Some(access.acl()))
    }

    fn node(self, blob: &Blob, node: &PathProperties) -> Self {
        let reply = match self.call().resource.level {
            level if level == levels::PATH => self.path(blob),
            _ => self.since(Version::RESOURCE_TYPE, "x-ms-resource-type", Some(node.type_name())),
        };
        reply
            .ownership(&node.access)
            .always("x-ms-expiry-time", node.expires.map(http_time))
            .always("x-ms-encryption-context", node.encryption_context.as_ref())
    }

    fn path(self, blob: &Blob) -> Self {
        let has_properties = !blob.metadata.is_empty() && self.call().request.parameter("action").is_none();
        self.always("x-ms-resource-type", Some(blob.path_type().name()))
            .always("x-ms-properties", has_properties.then(|| dfs::write_properties(&blob.metadata)))
    }

    fn tier(self, blob: &Blob) -> Self {
        let Some(shown) = ShownTier::of(self.call(), blob) else { return self };
        self.always("x-ms-access-tier", Some(shown.tier))
            .always("x-ms-smart-access-tier", shown.smart)
            .always("x-ms-access-tier-inferred", shown.inferred)
            .always("x-ms-access-tier-change-time", shown.changed.map(http_time))
            .always("x-ms-archive-status", shown.archive_status)
            .always("x-ms-rehydrate-priority", shown.priority)
    }
}

/// A blob's tier as headers and listings show it.
pub(crate) struct ShownTier {
    pub(crate) tier: Tier,
    /// Where the Smart tier has put the blob.
    pub(crate) smart: Option<Tier>,
    pub(crate) inferred: Option<bool>,
    pub(crate) changed: Option<i64>,
    pub(crate) archive_status: Option<String>,
    pub(crate) priority: Option<&'static str>,
}

impl ShownTier {
    /// Before [`Version::SNAPSHOT_TIERS`], a snapshot shows only a tier that was set.
    pub(crate) fn of(call: &Call, blob: &Blob) -> Option<Self> {
        let now = call.account.now();
        let tiering = blob.tiering.at(now);
        let is_shown = call.version.since(Version::ACCESS_TIERS)
            && (blob.snapshot.is_none() || tiering.is_set() || call.version.since(Version::SNAPSHOT_TIERS));
        Some(Self {
            tier: blob.tier(call.account.settings.features.premium, now).filter(|_| is_shown)?,
            smart: (tiering.tier() == Tier::Smart && call.version.since(Version::SMART_TIER)).then_some(Tier::Hot),
            inferred: (!tiering.is_set()).then_some(true),
            changed: tiering.changed.filter(|_| blob.kind() == BlobType::Block),
            archive_status: tiering.rehydration.map(|pending| pending.status()),
            priority: tiering
                .rehydration
                .filter(|_| call.version.since(Version::REHYDRATE_PRIORITY_SHOWN))
                .map(|pending| pending.priority()),
        })
    }
}
