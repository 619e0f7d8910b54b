//! Blobs and containers as listings show them, each element from the version that introduced it.

use base64::prelude::*;

use smalt_auth::PublicAccess;
use smalt_object::lease::{Lease, LeaseStatus};
use smalt_object::reply::http_time;
use smalt_protocol::Version;
use smalt_protocol::xml::Xml;
use smalt_service::SoftDelete;
use smalt_service::listing::Listing;
use smalt_service::{Call, Parent};

use super::dfs;
use super::reply::{ShownTier, iso_time, last_access_time};
use crate::namespace::list::ListedAs;
use crate::record::blob::{Blob, BlobType};
use crate::record::container;

pub(crate) fn public_access(container: &Parent) -> Option<&'static str> {
    match container.public() {
        PublicAccess::Private => None,
        PublicAccess::Items => Some("blob"),
        PublicAccess::Listing => Some("container"),
    }
}

pub(crate) struct ListingWriter<'a> {
    pub(crate) call: &'a Call,
    pub(crate) listing: &'a Listing<'a>,
}

impl ListingWriter<'_> {
    fn since<T>(&self, version: Version, value: Option<T>) -> Option<T> {
        value.filter(|_| self.call.version.since(version))
    }

    fn lease(&self, xml: &mut Xml, lease: &Option<Lease>) {
        let (status, state, duration) = LeaseStatus::of(lease, self.call.account.now()).words();
        xml.text("LeaseStatus", status)
            .optional("LeaseState", self.since(Version::LEASE_DURATIONS, Some(state)))
            .optional("LeaseDuration", self.since(Version::LEASE_DURATIONS, duration));
    }

    fn tier(&self, xml: &mut Xml, blob: &Blob) {
        if let Some(shown) = ShownTier::of(self.call, blob) {
            xml.text("AccessTier", shown.tier)
                .optional("SmartAccessTier", shown.smart)
                .optional("AccessTierInferred", shown.inferred)
                .optional("ArchiveStatus", shown.archive_status)
                .optional("AccessTierChangeTime", shown.changed.map(http_time))
                .optional("RehydratePriority", shown.priority);
        }
    }

    fn metadata(&self, xml: &mut Xml, blob: &Blob) {
        let is_hidden = blob.encryption.as_ref().is_some_and(|encryption| !encryption.metadata.is_empty());
        match self.listing.includes("metadata") {
            true if is_hidden && blob.shown_metadata().is_empty() => {
                _ = xml.text_with("Metadata", &[("Encrypted", "true")], "")
            }
            true => blob.shown_metadata().write_xml(xml),
            false => {}
        }
    }

    fn deletion(&self, xml: &mut Xml, deletion: Option<SoftDelete>) {
        if let Some(deletion) = deletion {
            xml.text("DeletedTime", http_time(deletion.time))
                .text("RemainingRetentionDays", deletion.remaining_days(self.call.account.now()));
        }
    }

    pub(crate) fn container(
        &self,
        xml: &mut Xml,
        container: &Parent,
        lease: &Option<Lease>,
        deletion: Option<SoftDelete>,
    ) {
        xml.element("Container", |xml| {
            xml.text("Name", &container.name).optional("Url", self.listing.url(&container.name));
            if let Some(deletion) = deletion {
                xml.text("Deleted", true).text("Version", SoftDelete::version(deletion.time));
            }
            xml.element("Properties", |xml| {
                xml.text("Last-Modified", http_time(container.modified))
                    .text("Etag", format_args!("\"{}\"", container::validators(container).etag()));
                match deletion {
                    Some(_) => drop(xml.text("LeaseStatus", "unlocked").text("LeaseState", "expired")),
                    None => self.lease(xml, lease),
                }
                let (scope, denies_override) = container::shown_scope(container);
                xml.optional("PublicAccess", self.since(Version::PUBLIC_ACCESS_SHOWN, public_access(container)))
                    .optional("DefaultEncryptionScope", self.since(Version::CONTAINER_ENCRYPTION_SCOPES, Some(scope)))
                    .optional(
                        "DenyEncryptionScopeOverride",
                        self.since(Version::CONTAINER_ENCRYPTION_SCOPES, Some(denies_override)),
                    )
                    .optional("HasImmutabilityPolicy", self.since(Version::CONTAINER_IMMUTABILITY, Some(false)))
                    .optional("HasLegalHold", self.since(Version::CONTAINER_IMMUTABILITY, Some(false)))
                    .optional(
                        "ImmutableStorageWithVersioningEnabled",
                        self.since(Version::BLOB_IMMUTABILITY, Some(false)),
                    );
                self.deletion(xml, deletion);
            });
            if self.listing.includes("metadata") {
                container.metadata.write_xml(xml);
            }
        });
    }

    /// A name that has only uncommitted blocks.
    pub(crate) fn uncommitted(&self, xml: &mut Xml, blob_name: &str) {
        xml.element("Blob", |xml| {
            xml.encoded_text("Name", blob_name);
            xml.element("Properties", |xml| {
                xml.text("Content-Length", 0).text("BlobType", BlobType::Block.name());
                self.tier(xml, &Blob { kind: BlobType::Block.into(), ..Blob::default() });
                self.lease(xml, &None);
                xml.optional("ServerEncrypted", self.since(Version::SERVER_ENCRYPTION, Some(false)));
            });
            xml.optional("OrMetadata", self.since(Version::OBJECT_REPLICATION, Some("")));
        });
    }

    pub(crate) fn blob(&self, xml: &mut Xml, blob_name: &str, blob: &Blob, listed_as: ListedAs) {
        let version = self.since(Version::BLOB_VERSIONS, blob.version).filter(|_| listed_as != ListedAs::VersionsOnly);
        xml.element("Blob", |xml| {
            xml.encoded_text("Name", blob_name);
            let deleted = blob.deletion.filter(|_| blob.node.is_some());
            xml.optional("DeletionId", deleted.map(|deletion| dfs::file_time(deletion.time)));
            xml.optional("Snapshot", blob.snapshot.map(iso_time))
                .optional("Url", self.listing.url(blob_name))
                .optional("VersionId", version.map(iso_time))
                .optional("IsCurrentVersion", version.filter(|_| listed_as == ListedAs::Current).map(|_| true))
                .optional("HasVersionsOnly", (listed_as == ListedAs::VersionsOnly).then_some(true))
                .optional("Deleted", blob.deletion.map(|_| true))
                .element("Properties", |xml| self.properties(xml, blob, listed_as));
            self.metadata(xml, blob);
            if self.listing.includes("tags") && blob.tags.count().is_some() {
                xml.element("Tags", |xml| blob.tags.write(xml));
            }
            xml.optional("OrMetadata", self.since(Version::OBJECT_REPLICATION, Some("")));
        });
    }

    /// A directory in a listing with a delimiter.
    pub(crate) fn directory(&self, xml: &mut Xml, path: &str, directory: &Blob) {
        xml.element("BlobPrefix", |xml| {
            xml.encoded_text("Name", &format!("{path}/"));
            if self.call.version.since(Version::BLOB_IMMUTABILITY) {
                xml.element("Properties", |xml| self.properties(xml, directory, ListedAs::Current));
            }
            self.metadata(xml, directory);
        });
    }

    fn properties(&self, xml: &mut Xml, blob: &Blob, listed_as: ListedAs) {
        let headers = &blob.headers;
        // What the Data Lake API made has a CRC64 of zeros, whatever its content.
        let crc64 = if blob.is_from_data_lake() { "AAAAAAAAAAA=" } else { "" };
        xml.optional("Creation-Time", self.since(Version::CREATION_TIME, Some(http_time(blob.created))))
            .text("Last-Modified", http_time(blob.modified))
            .text("Etag", blob.validators().etag());
        if let Some(node) = &blob.node {
            xml.optional("Expiry-Time", blob.deletion.map(|deletion| deletion.expires).or(node.expires).map(http_time));
            if self.listing.includes("permissions") {
                let access = &node.access;
                xml.text("Owner", &access.owner)
                    .text("Group", &access.group)
                    .text("Permissions", access.permissions())
                    .text("Acl", access.acl());
            }
            xml.optional("ResourceType", self.since(Version::RESOURCE_TYPE, Some(node.type_name())));
        }
        xml.text("Content-Length", blob.length())
            .text("Content-Type", headers.content_type())
            .text("Content-Encoding", headers.encoding())
            .text("Content-Language", headers.language())
            .optional("Content-CRC64", self.since(Version::CRC64, Some(crc64)))
            .text("Content-MD5", base64::display::Base64Display::new(headers.md5(), &BASE64_STANDARD))
            .text("Cache-Control", headers.cache_control())
            .optional("Content-Disposition", self.since(Version::CONTENT_DISPOSITION, Some(headers.disposition())))
            .optional("LastAccessTime", self.since(Version::LAST_ACCESS_TIME, last_access_time(self.call, blob)))
            .optional("x-ms-blob-sequence-number", (blob.kind() == BlobType::Page).then_some(blob.sequence_number))
            .text("BlobType", blob.kind().name());
        self.tier(xml, blob);
        match (listed_as, blob.deletion) {
            (ListedAs::Current | ListedAs::VersionsOnly, None) => self.lease(xml, &blob.lease),
            (ListedAs::Current, Some(_)) if !self.call.version.since(Version::DELETED_BLOBS_WITHOUT_LEASE) => {
                xml.text("LeaseStatus", "");
            }
            _ => {}
        }
        if let Some(copied) = blob.copied.as_ref().filter(|_| self.listing.includes("copy")) {
            let now = self.call.account.now();
            xml.text("CopyId", &copied.id)
                .text("CopySource", &copied.source)
                .text("CopyStatus", copied.status(now))
                .text("CopyProgress", copied.progress(now))
                .optional("CopyCompletionTime", copied.ended(now).map(http_time));
        }
        if let Some(copy) = &blob.incremental {
            xml.text("IncrementalCopy", true).text("DestinationSnapshot", iso_time(copy.snapshot));
        }
        xml.optional("ServerEncrypted", self.since(Version::SERVER_ENCRYPTION, Some(true)))
            .optional("CustomerProvidedKeySha256", self.since(Version::CUSTOMER_KEYS, blob.key_hash()))
            .optional("EncryptionScope", self.since(Version::CUSTOMER_KEYS, blob.scope()))
            .optional("Sealed", self.since(Version::SEALED_BLOBS, blob.sealed.then_some(true)));
        self.deletion(xml, blob.deletion);
        let policy = blob.immutability.policy.filter(|_| self.listing.includes("immutabilitypolicy"));
        xml.optional("TagCount", self.since(Version::BLOB_TAGS, blob.tags.count()))
            .optional("ImmutabilityPolicyUntilDate", policy.map(|policy| policy.until()))
            .optional("ImmutabilityPolicyMode", policy.map(|policy| policy.mode()))
            .optional("LegalHold", blob.immutability.legal_hold.filter(|_| self.listing.includes("legalhold")));
    }
}
