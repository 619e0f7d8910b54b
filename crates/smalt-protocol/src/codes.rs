//! The error catalogue. A row's name is the code on the wire.
//!
//! A message is part of the protocol too: older clients make it their exception's text, and programs match on how it
//! begins. So it has Azure's wording wherever a recording or the reference gives that. What Smalt can say beyond it goes
//! in [`Code::because`].

use http::StatusCode;

macro_rules! error_codes {
    ($($code:ident $status:literal $message:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code {
            $($code,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            fn row(self) -> (&'static str, u16, &'static str) {
                match self {
                    $(Self::$code => (stringify!($code), $status, $message),)*
                }
            }
        }
    };
}

impl Code {
    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub fn status(self) -> StatusCode {
        StatusCode::from_u16(self.row().1).expect("the catalogue holds valid statuses")
    }

    pub fn message(self) -> &'static str {
        self.row().2
    }

    /// The message that the Data Lake API has in place of the usual one.
    pub(crate) fn data_lake_message(self) -> Option<&'static str> {
        Some(match self {
            Self::InvalidUri => "The request URI is invalid.",
            Self::LeaseIdMismatchWithLeaseOperation => {
                "The lease ID specified did not match the lease ID for the resource with the specified lease operation."
            }
            Self::LeaseIdMissing => {
                "There is currently a lease on the resource and no lease ID was specified in the request."
            }
            Self::LeaseLost => "A lease ID was specified, but the lease for the resource has expired.",
            Self::LeaseNotPresentWithLeaseOperation => {
                "The lease ID is not present with the specified lease operation."
            }
            _ => return None,
        })
    }
}

error_codes! {
    // Every service
    AccountRequiresHttps                400 "The account being accessed does not support http.";
    AuthenticationFailed                403 "Server failed to authenticate the request. Make sure the value of Authorization header is formed correctly including the signature.";
    AuthorizationFailure                403 "This request is not authorized to perform this operation.";
    AuthorizationPermissionMismatch     403 "This request is not authorized to perform this operation using this permission.";
    AuthorizationProtocolMismatch       403 "This request is not authorized to perform this operation using this protocol.";
    AuthorizationResourceTypeMismatch   403 "This request is not authorized to perform this operation using this resource type.";
    AuthorizationServiceMismatch        403 "This request is not authorized to perform this operation using this service.";
    AuthorizationSourceIPMismatch       403 "This request is not authorized to perform this operation using this source IP.";
    ConditionNotMet                     412 "The condition specified using HTTP conditional header(s) is not met.";
    CorsPreflightFailure                403 "CORS not enabled or no matching rule found for this request.";
    EmptyMetadataKey                    400 "The key for one of the metadata key-value pairs is empty.";
    InsufficientAccountPermissions      403 "Write operations are not allowed.";
    InternalError                       500 "Server encountered an internal error. Please try again after some time.";
    MemoryLimitExceeded                 507 "The data in memory is at its limit; delete some, or raise --extentMemoryLimit.";
    InvalidAuthenticationInfo           400 "Authentication information is not given in the correct format. Check the value of Authorization header.";
    InvalidHeaderValue                  400 "The value for one of the HTTP headers is not in the correct format.";
    InvalidInput                        400 "One of the request inputs is not valid.";
    InvalidMd5                          400 "The MD5 value specified in the request is invalid. MD5 value must be 128 bits and base64 encoded.";
    InvalidMetadata                     400 "The metadata specified is invalid. It has characters that are not permitted.";
    InvalidQueryParameter               400 "A query parameter does not go with the others.";
    InvalidQueryParameterValue          400 "Value for one of the query parameters specified in the request URI is invalid.";
    InvalidResourceName                 400 "The specifed resource name contains invalid characters.";
    InvalidUri                          400 "The requested URI does not represent any resource on the server.";
    InvalidXmlDocument                  400 "XML specified is not syntactically valid.";
    InvalidXmlNodeValue                 400 "The value for one of the XML nodes is not in the correct format.";
    KeyBasedAuthenticationNotPermitted  403 "Key based authentication is not permitted on this storage account.";
    Md5Mismatch                         400 "The MD5 value specified in the request did not match with the MD5 value calculated by the server.";
    MetadataTooLarge                    400 "The size of the specified metadata exceeds the maximum size permitted.";
    MissingContentLengthHeader          411 "The Content-Length header was not specified.";
    MissingRequiredHeader               400 "An HTTP header that's mandatory for this request is not specified.";
    MissingRequiredQueryParameter       400 "A query parameter that's mandatory for this request is not specified.";
    MissingRequiredXmlNode              400 "A required XML node was not specified in the request body.";
    NoAuthenticationInformation         401 "Server failed to authenticate the request. Please refer to the information in the www-authenticate header.";
    NotImplemented                      400 "Smalt does not support this."; // Not Azure's 501, which clients retry.
    OperationTimedOut                   500 "Operation could not be completed within the specified time.";
    OutOfRangeInput                     400 "One of the request inputs is out of range.";
    OutOfRangeQueryParameterValue       400 "One of the query parameters specified in the request URI is outside the permissible range.";
    PublicAccessNotPermitted            409 "Public access is not permitted on this storage account.";
    RequestBodyTooLarge                 413 "The request body is too large and exceeds the maximum permissible limit.";
    ResourceNotFound                    404 "The specified resource does not exist.";
    ServerBusy                          503 "The server is busy.";
    UnsupportedHeader                   400 "One of the HTTP headers specified in the request is not supported.";
    UnsupportedHttpVerb                 405 "The resource doesn't support specified Http Verb.";
    UnsupportedQueryParameter           400 "One of the query parameters specified in the request URI is not supported.";

    // Queue
    MessageNotFound                     404 "The specified message does not exist.";
    QueueAlreadyExists                  409 "The specified queue already exists.";
    QueueBeingDeleted                   409 "The specified queue is being deleted.";
    QueueNotFound                       404 "The specified queue does not exist.";

    // Table
    AtomFormatNotSupported              415 "Atom format is not supported.";
    CommandsInBatchActOnDifferentPartitions 400 "All commands in a batch must operate on same entity group.";
    DuplicatePropertiesSpecified        400 "A property is specified more than one time.";
    EntityAlreadyExists                 409 "The specified entity already exists.";
    EntityTooLarge                      400 "The entity is larger than the maximum allowed size (1MB).";
    InvalidDuplicateRow                 400 "The batch request contains multiple changes with same row key. An entity can appear only once in a batch request.";
    JsonFormatNotSupported              415 "JSON format is not supported.";
    MediaTypeNotSupported               415 "None of the provided media types are supported.";
    PropertiesNeedValue                 400 "The values are not specified for all properties in the entity.";
    PropertyNameInvalid                 400 "The property name is invalid.";
    PropertyNameTooLong                 400 "The property name exceeds the maximum allowed length (255).";
    PropertyValueTooLarge               400 "The property value exceeds the maximum allowed size (64KB). If the property value is a string, it is UTF-16 encoded and the maximum number of characters should be 32K or less.";
    TableAlreadyExists                  409 "The table specified already exists.";
    TableBeingDeleted                   409 "The specified table is being deleted. Try operation later.";
    TableNotFound                       404 "The table specified does not exist.";
    TooManyProperties                   400 "Entity has more than the maximum allowed number of properties (255).";
    UpdateConditionNotSatisfied         412 "The update condition specified in the request was not satisfied.";
    XMethodIncorrectValue               400 "The specified X-HTTP-Method is invalid.";
    XMethodNotUsingPost                 400 "The request uses X-HTTP-Method with an HTTP verb other than POST.";

    // Blob
    AllBatchSubRequestsShouldBeSameApi  400 "All batch subrequests should be the same api.";
    AppendPositionConditionNotMet       412 "The append position condition specified was not met.";
    BlobAlreadyExists                   409 "The specified blob already exists.";
    BlobArchived                        409 "This operation is not permitted on an archived blob.";
    BlobBeingRehydrated                 409 "This operation is not permitted because the blob is being rehydrated.";
    BlobCustomerSpecifiedEncryptionMismatch 409 "The given customer specified encryption does not match the encryption used to encrypt the blob.";
    BlobDoesNotUseCustomerSpecifiedEncryption 409 "The blob does not use customer specified encryption, but customer specified encryption was provided in the request.";
    BlobImmutableDueToLegalHold         409 "This operation is not permitted as the blob is immutable due to one or more legal holds.";
    BlobImmutableDueToPolicy            409 "This operation is not permitted as the blob is immutable due to a policy.";
    BlobIsSealed                        409 "The blob is sealed and its contents cannot be modified.";
    BlobNotFound                        404 "The specified blob does not exist.";
    BlobOperationNotSupported           409 "The operation is not supported in this scenario.";
    BlobOverwritten                     409 "The blob has been recreated since the previous snapshot was taken.";
    BlobTierInadequateForContentLength  409 "The specified blob tier size limit cannot be less than content length.";
    BlobUsesCustomerSpecifiedEncryption 409 "The blob is encrypted with customer specified encryption, but it was not provided in the request.";
    EncryptionScopeDisabled             403 "The given encryption scope is disabled.";
    EncryptionScopeNotAvailable         409 "The given encryption scope is invalid.";
    ErrorProcessingQueryExpression      400 "The query expression could not be processed.";
    IncrementalCopyBlobMismatch         409 "The specified source blob is different than the copy source of the existing incremental copy blob.";
    IncrementalCopyOfEarlierSnapshotNotAllowed 409 "The specified snapshot is earlier than the last snapshot copied into the incremental copy blob.";
    IncrementalCopySourceMustBeSnapshot 409 "The source for incremental copy request must be a snapshot.";
    OperationNotAllowedOnIncrementalCopyBlob 409 "The specified operation is not allowed on an incremental copy blob.";
    QueryBlobContentsNotSupportedForPageBlobsOrAppendBlobs 400 "QueryBlobContentsNotSupportedForPageBlobsOrAppendBlobs";
    RequestForbiddenByContainerEncryptionPolicy 403 "The request is forbidden by the container encryption policy.";
    BlockCountExceedsLimit              409 "The committed block count cannot exceed the maximum limit of 50,000 blocks.";
    BlockListTooLong                    400 "The block list may not contain more than 50,000 blocks.";
    BothCrc64AndMd5HeaderPresent        400 "A request may carry an MD5 hash or a CRC64, but not both.";
    BothCrc64AndMd5RangeHeaderPresent   400 "A request may ask for a range's MD5 hash or its CRC64, but not both.";
    CannotChangeToLowerTier             409 "A higher blob tier has already been explicitly set.";
    CannotVerifyCopySource              400 "Could not verify the copy source within the specified time.";
    ContainerAlreadyExists              409 "The specified container already exists.";
    ContainerBeingDeleted               409 "The specified container is being deleted. Try operation later.";
    ContainerNotFound                   404 "The specified container does not exist.";
    ContentLengthLargerThanTierLimit    409 "The blob's content length cannot exceed its tier limit.";
    CopyIdMismatch                      409 "The specified copy ID did not match the copy ID for the pending copy operation.";
    Crc64Mismatch                       400 "The CRC64 value specified in the request did not match with the CRC64 value calculated by the server.";
    ExceedsMaxBatchRequestCount         400 "The batch operation exceeds maximum number of allowed subrequests.";
    FeatureNotEnabled                   400 "This feature is not enabled for the account.";
    FeatureVersionMismatch              409 "The operation for AppendBlob requires at least version 2015-02-21.";
    InfiniteLeaseDurationRequired       412 "The lease ID matched, but the specified lease must be an infinite-duration lease.";
    InvalidBlobOrBlock                  400 "The specified blob or block content is invalid.";
    InvalidBlobType                     409 "The blob type is invalid for this operation.";
    InvalidBlockId                      400 "The specified block ID is invalid. The block ID must be Base64-encoded.";
    InvalidBlockList                    400 "The specified block list is invalid.";
    InvalidOperation                    409 "The operation is not valid for this blob as it is now.";
    InvalidPageRange                    416 "The page range specified is invalid.";
    InvalidRange                        416 "The range specified is invalid for the current size of the resource.";
    InvalidSourceBlobType               409 "The copy source blob type is invalid for this operation.";
    InvalidTag                          400 "The tags specified are invalid. It contains characters that are not permitted.";
    LeaseAlreadyBroken                  409 "The lease has already been broken and cannot be broken again.";
    LeaseAlreadyPresent                 409 "There is already a lease present.";
    LeaseIdMismatchWithBlobOperation    412 "The lease ID specified did not match the lease ID for the blob.";
    LeaseIdMismatchWithContainerOperation 412 "The lease ID specified did not match the lease ID for the container.";
    LeaseIdMismatchWithLeaseOperation   409 "The lease ID specified did not match the lease ID for the blob.";
    LeaseIdMissing                      412 "There is currently a lease on the blob and no lease ID was specified in the request.";
    LeaseIsBreakingAndCannotBeAcquired  409 "The lease ID matched, but the lease is currently in breaking state and cannot be acquired until it is broken.";
    LeaseIsBreakingAndCannotBeChanged   409 "The lease ID matched, but the lease is currently in breaking state and cannot be changed.";
    LeaseIsBrokenAndCannotBeRenewed     409 "The lease ID matched, but the lease has been broken explicitly and cannot be renewed.";
    LeaseLost                           412 "A lease ID was specified, but the lease for the blob has expired.";
    LeaseNotPresentWithBlobOperation    412 "There is currently no lease on the blob.";
    LeaseNotPresentWithContainerOperation 412 "There is currently no lease on the container.";
    LeaseNotPresentWithLeaseOperation   409 "There is currently no lease on the blob.";
    MaxBlobSizeConditionNotMet          412 "The max blob size condition specified was not met.";
    MultipleConditionHeadersNotSupported 400 "Multiple condition headers are not supported.";
    NoPendingCopyOperation              409 "There is currently no pending copy operation.";
    OperationNotAllowedOnRootBlob       403 "The current version is deleted without a version id.";
    PendingCopyOperation                409 "There is currently a pending copy operation.";
    PermanentDeleteIsOff                409 "Permanent delete is off on the storage account.";
    PreviousSnapshotCannotBeNewer       400 "The prevsnapshot query parameter value cannot be newer than snapshot query parameter value.";
    PreviousSnapshotNotFound            409 "The previous snapshot is not found.";
    SequenceNumberConditionNotMet       412 "The sequence number condition specified was not met.";
    SequenceNumberIncrementTooLarge     409 "The sequence number increment cannot be performed because it would result in overflow of the sequence number.";
    SnapshotCountExceeded               409 "The snapshot count against this blob has been exceeded.";
    SnapshotOperationRateExceeded       409 "The rate of snapshot operations against this blob has been exceeded.";
    SnapshotsPresent                    409 "This operation is not permitted because the blob has snapshots.";
    SourceConditionNotMet               412 "The source condition specified using HTTP conditional header(s) is not met.";
    TagsTooLarge                        400 "The tags specified exceed the maximum permissible limit.";
    TargetConditionNotMet               412 "The target condition specified using HTTP conditional header(s) is not met.";
    UnauthorizedBlobOverwrite           403 "This request is not authorized to perform blob overwrites.";
    UnsatisfiableCondition              400 "The request includes an unsatisfiable condition for this operation.";

    // File
    ConditionHeadersNotSupported        400 "Condition headers are not supported.";
    ContainerQuotaDowngradeNotAllowed   409 "You cannot reduce the quota of the share at this time.";
    DeleteShareWhenSnapshotLeased       409 "Unable to delete share because one or more share snapshots have active leases. Release the share snapshot leases or delete the share with the include-leased parameter for x-ms-delete-snapshots.";
    FileInvalidPermission               400 "The specified file permission is not valid.";
    InvalidFileOrDirectoryPathName      400 "The specified file or directory path name is too long or too deep.";
    LeaseIdMismatchWithFileOperation    412 "The lease ID specified did not match the lease ID for the file.";
    LeaseNotPresentWithFileOperation    412 "There is currently no lease on the file.";
    ParentNotFound                      404 "The specified parent path does not exist.";
    ReadOnlyAttribute                   409 "The specified resource is read-only and cannot be modified at this time.";
    RenameCycle                         409 "A directory cannot be moved into itself.";
    ResourceAlreadyExists               409 "The specified resource already exists.";
    ResourceTypeMismatch                409 "The specified resource type does not match the type of the existing resource.";
    ShareAlreadyExists                  409 "The specified share already exists.";
    ShareBeingDeleted                   409 "The specified share is being deleted. Try operation later.";
    ShareHasSnapshots                   409 "The share has snapshots and the operation requires no snapshots.";
    ShareNotFound                       404 "The specified share does not exist.";
    ShareSizeLimitReached               413 "The specified share is full.";
    ShareSnapshotCountExceeded          409 "The total number of snapshots for the share is over the limit.";
    ShareSnapshotNotFound               404 "The specified share snapshot does not exist.";

    // File: what only an SMB client can cause in Azure, and only a fault rule here
    CannotDeleteFileOrDirectory         409 "The file or directory could not be deleted because it is in use by an SMB client.";
    ClientCacheFlushDelay               500 "The specified resource state could not be flushed from an SMB client in the specified time.";
    DeletePending                       409 "The specified resource is marked for deletion by an SMB client.";
    FileLockConflict                    409 "A portion of the specified file is locked by an SMB client.";
    SharingViolation                    409 "The specified resource may be in use by an SMB client.";

    // Data Lake, and Blob in a hierarchical namespace
    ContentLengthMustBeZero             400 "The Content-Length request header must be zero.";
    DefaultAclOnFileNotAllowed          400 "Only a directory has a default ACL.";
    DirectoryIsNotEmpty                 409 "This operation is not permitted on a non-empty directory.";
    DirectoryNotEmpty                   409 "The recursive query parameter value must be true to delete a non-empty directory.";
    FeatureNotYetSupportedForHierarchicalNamespaceAccounts 409 "An account with a hierarchical namespace lacks this feature.";
    FilesystemAlreadyExists             409 "The specified filesystem already exists.";
    FilesystemBeingDeleted              409 "The specified filesystem is being deleted.";
    FilesystemNotFound                  404 "The specified filesystem does not exist.";
    HierarchicalNamespaceNotEnabled     400 "The account has no hierarchical namespace; see hierarchical_namespace.";
    InvaldAccessControlList             400 "The access control list is not valid."; // Azure's spelling
    InvalidAppendOperation              409 "The resource was created or modified by the Blob Service API and cannot be written to by the Data Lake Storage Service API.";
    InvalidDestinationPath              409 "The specified path, or an element of the path, exists and its resource type is invalid for this operation.";
    InvalidFlushOperation               409 "The resource was created or modified by the Blob Service API and cannot be written to by the Data Lake Storage Service API.";
    InvalidFlushPosition                400 "The uploaded data is not contiguous or the position query parameter value is not equal to the length of the file after appending the uploaded data.";
    InvalidPropertyName                 400 "The property name contains invalid characters.";
    InvalidRenameDestinationPath        400 "The root cannot be the destination of a rename.";
    InvalidRenameSourcePath             409 "The source directory cannot be the same as the destination directory, nor can the destination be a subdirectory of the source directory.";
    InvalidSourceOrDestinationResourceType 409 "The source and destination resource type must be identical.";
    InvalidSourceUri                    400 "The source URI is invalid.";
    LeaseIdMismatch                     412 "The lease ID specified did not match the lease ID for the resource.";
    LeaseNotPresent                     412 "There is currently no lease on the resource.";
    OperationNotAllowedInCurrentState   409 "The name is a directory's, or is below a file.";
    OperationNotSupportedOnDirectory    400 "A directory does not have this operation.";
    PathAlreadyExists                   409 "The specified path already exists.";
    PathConflict                        409 "The specified path, or an element of the path, exists and its resource type is invalid for this operation.";
    PathIsTooDeep                       409 "A path may have 61 segments.";
    PathNotFound                        404 "The specified path does not exist.";
    RenameDestinationParentPathNotFound 404 "The parent directory of the destination path does not exist.";
    SourcePathNotFound                  404 "The source path for a rename operation does not exist.";
    TooManyAclEntries                   400 "An access ACL and a default ACL may have 32 entries each.";

    // Static websites
    WebContentNotFound                  404 "The requested content does not exist.";
    WebsiteDisabled                     404 "The static website feature is disabled on this account.";

    // The management API
    AccountNameInvalid                  400 "The name is not a valid storage account name.";
    AccountPropertyCannotBeUpdated      400 "The property cannot be updated once the account exists.";
    AuthorizationFailed                 403 "The client does not have authorization to perform the action over the scope.";
    Conflict                            409 "The request does not fit the state of the resource.";
    InvalidAuthenticationToken          401 "The access token is invalid.";
    InvalidManagementPolicyRule         400 "The management policy is invalid.";
    InvalidRequestContent               400 "The request content was invalid.";
    InvalidResourceType                 400 "The resource type is not one that Smalt has.";
    InvalidSubscriptionId               400 "The provided subscription identifier is malformed or invalid.";
    ManagementPolicyNotFound            404 "No ManagementPolicy found for the account.";
    MissingApiVersionParameter          400 "The api-version query parameter (?api-version=) is required for all requests.";
    ResourceGroupNotFound               404 "The resource group could not be found.";
    RoleAssignmentExists                409 "The role assignment already exists.";
    RoleAssignmentNotFound              404 "The role assignment is not found.";
    RoleAssignmentUpdateNotPermitted    400 "Tenant ID, application ID, principal ID, and scope are not allowed to be updated.";
    RoleDefinitionDoesNotExist          404 "The specified role definition does not exist.";
    RoleDefinitionHasAssignments        409 "There are existing role assignments referencing the role.";
    RoleDefinitionWithSameNameExists    409 "A role definition with the same name already exists.";
    StorageAccountAlreadyTaken          409 "The storage account name is already taken.";
}
