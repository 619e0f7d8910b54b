//! The kinds of change to a blob, and how each is treated: one table for leases, conditions, ETags, versions, soft
//! delete and ACLs.

/// Why a blob's record is written. Most are named after the operation; a form "From URL" is of the same kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    PutBlob,
    PutBlockList,
    CopyBlob,
    IncrementalCopy,
    CreatePath,

    PutBlock,
    AppendBlock,
    SealBlob,
    PutPage,
    AppendFile,
    FlushFile,
    AbortCopy,

    SetProperties,
    SetMetadata,
    SetTags,
    SetTier,
    SetExpiry,
    SetAccessControl,
    SetAccessControlRecursive,
    SetImmutabilityPolicy,
    DeleteImmutabilityPolicy,
    SetLegalHold,
    Lease,
    Snapshot,
    RenamePath,
    /// A read moves the last access time.
    UpdateLastAccessTime,

    DeleteBlob,
    /// Delete Blob with `deletetype=permanent`.
    PermanentDelete,
    DeletePath,
    UndeleteBlob,
    UndeletePath,
    /// Something has outlived its retention: a soft-deleted blob, a file with an expiry time, uncommitted blocks or a
    /// log.
    Expire,

    /// A lifecycle rule deletes a blob or changes its tier.
    Lifecycle,
    /// The server writes a log, or a file of the change feed.
    Publish,
    /// A blob comes from Azurite, with the ETag and the times that it had there.
    Import,
}

/// What a change demands of the lease id that its actor sends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LeaseGuard {
    /// A leased blob is changed only with its lease id.
    Required,
    /// No id is needed, but one that is sent must be right.
    IfSent,
    Ignored,
}

/// What the ACLs of a hierarchical namespace must grant before a change is looked at.
#[derive(Clone, Copy)]
pub(super) enum AclGuard {
    Read,
    /// Write on the path, or on its parent if the path does not exist yet.
    Write,
    ParentWrite,
}

impl ChangeKind {
    pub(super) fn lease_guard(self) -> LeaseGuard {
        match self {
            Self::Snapshot => LeaseGuard::IfSent,
            Self::Lease
            | Self::SetImmutabilityPolicy
            | Self::DeleteImmutabilityPolicy
            | Self::SetLegalHold
            | Self::SetAccessControlRecursive
            | Self::UpdateLastAccessTime
            | Self::PermanentDelete
            | Self::UndeleteBlob
            | Self::UndeletePath
            | Self::Expire
            | Self::Lifecycle
            | Self::Publish
            | Self::Import => LeaseGuard::Ignored,
            _ => LeaseGuard::Required,
        }
    }

    /// Whether the conditional headers and `x-ms-if-tags` apply.
    pub(super) fn checks_conditions(self) -> bool {
        !matches!(self, Self::PutBlock | Self::AppendFile | Self::AbortCopy)
    }

    /// `None` for the operations that only Data Lake has, whose rules check the ACLs themselves because each has its
    /// own order of errors.
    pub(super) fn acl_guard(self) -> Option<AclGuard> {
        match self {
            Self::CreatePath
            | Self::AppendFile
            | Self::FlushFile
            | Self::SetAccessControl
            | Self::SetAccessControlRecursive
            | Self::RenamePath
            | Self::DeletePath
            | Self::UndeletePath => None,
            Self::UpdateLastAccessTime => Some(AclGuard::Read),
            Self::DeleteBlob | Self::PermanentDelete | Self::DeleteImmutabilityPolicy => Some(AclGuard::ParentWrite),
            _ => Some(AclGuard::Write),
        }
    }

    /// Whether it modifies the current blob in place. That gives the blob a new ETag, and is refused while the blob is
    /// immutable, archived or the target of a pending copy.
    pub(super) fn modifies_in_place(self) -> bool {
        matches!(
            self,
            Self::AppendBlock
                | Self::SealBlob
                | Self::PutPage
                | Self::FlushFile
                | Self::SetProperties
                | Self::SetMetadata
        )
    }

    /// Whether it needs the key or the scope of the blob that it edits. The kinds that Data Lake shares check for themselves.
    pub(super) fn needs_encryption(self) -> bool {
        matches!(self, Self::AppendBlock | Self::PutPage | Self::Snapshot)
    }

    /// Whether it may be done under the name of an incremental copy's destination.
    pub(super) fn takes_incremental_copies(self) -> bool {
        matches!(
            self,
            Self::IncrementalCopy
                | Self::AbortCopy
                | Self::DeleteBlob
                | Self::PermanentDelete
                | Self::DeletePath
                | Self::UndeleteBlob
                | Self::UpdateLastAccessTime
                | Self::Expire
                | Self::Lifecycle
        )
    }

    /// Whether, in an account with versioning, the current blob becomes a previous version.
    pub(super) fn makes_version(self) -> bool {
        matches!(
            self,
            Self::PutBlob
                | Self::PutBlockList
                | Self::CopyBlob
                | Self::CreatePath
                | Self::SetMetadata
                | Self::Snapshot
                | Self::DeleteBlob
                | Self::RenamePath
                | Self::DeletePath
                | Self::Lifecycle
        )
    }

    /// Whether what it deletes is gone for good, even in an account with soft delete.
    pub(super) fn bypasses_soft_delete(self) -> bool {
        matches!(self, Self::PermanentDelete | Self::Expire | Self::Publish)
    }
}
