//! The error catalogue. A row's name is the code on the wire.
//!
//! The messages are Smalt's own, except for those marked "matched": clients branch on their wording.

use http::StatusCode;

macro_rules! error_codes {
    ($($code:ident $status:literal $message:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code {
            $($code,)*
        }

        impl Code {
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
}

error_codes! {
    // Every service
    AuthenticationFailed                403 "Server failed to authenticate the request."; // matched
    AuthorizationFailure                403 "This request is not authorized to perform this operation."; // matched
    AuthorizationPermissionMismatch     403 "The signature does not grant the permission that this operation needs.";
    AuthorizationProtocolMismatch       403 "The signature does not allow this protocol.";
    AuthorizationResourceTypeMismatch   403 "The signature does not cover this type of resource.";
    AuthorizationServiceMismatch        403 "The signature does not cover this service.";
    AuthorizationSourceIPMismatch       403 "The signature does not allow requests from this address.";
    ConditionNotMet                     412 "A conditional header did not hold.";
    CorsPreflightFailure                403 "No CORS rule allows this request.";
    EmptyMetadataKey                    400 "A metadata header has no name.";
    InsufficientAccountPermissions      403 "Write operations are not allowed."; // matched
    InternalError                       500 "The server could not complete the request.";
    InvalidAuthenticationInfo           400 "The Authorization header is malformed.";
    InvalidHeaderValue                  400 "A header has a value that is not valid.";
    InvalidInput                        400 "An input of the request is not valid.";
    InvalidMd5                          400 "An MD5 hash must be 128 bits, in base64.";
    InvalidMetadata                     400 "A metadata name must be an identifier and appear once, with an ASCII value.";
    InvalidQueryParameterValue          400 "Value for one of the query parameters specified in the request URI is invalid."; // matched
    InvalidResourceName                 400 "The specifed resource name contains invalid characters."; // matched
    InvalidUri                          400 "The URI names no resource.";
    InvalidXmlDocument                  400 "The XML document is not valid.";
    InvalidXmlNodeValue                 400 "An XML element has a value that is not valid.";
    Md5Mismatch                         400 "The MD5 hash in the request is not that of the data.";
    MetadataTooLarge                    400 "Metadata may take 8 KiB in all.";
    MissingContentLengthHeader          411 "The request has no Content-Length.";
    MissingRequiredHeader               400 "A header that this request needs is missing.";
    MissingRequiredQueryParameter       400 "A query parameter that this request needs is missing.";
    MissingRequiredXmlNode              400 "An XML element that this request needs is missing.";
    NoAuthenticationInformation         401 "The request carries no credentials.";
    NotImplemented                      400 "Smalt does not support this."; // Not Azure's 501, which clients retry.
    OperationTimedOut                   500 "The operation did not finish within its time limit.";
    OutOfRangeInput                     400 "An input of the request is out of range.";
    OutOfRangeQueryParameterValue       400 "A query parameter is out of range.";
    RequestBodyTooLarge                 413 "The request body is larger than this operation allows.";
    ResourceNotFound                    404 "The specified resource does not exist."; // matched
    ServerBusy                          503 "The server is busy; try again.";
    UnsupportedHeader                   400 "A header of the request is not supported here.";
    UnsupportedHttpVerb                 405 "The resource does not support this HTTP method.";
    UnsupportedQueryParameter           400 "A query parameter of the request is not supported here.";

    // Table
    AtomFormatNotSupported              415 "Atom is not supported; ask for and send application/json.";
    CommandsInBatchActOnDifferentPartitions 400 "All operations of a batch must be in one partition of one table.";
    DuplicatePropertiesSpecified        400 "A property appears more than once.";
    EntityAlreadyExists                 409 "The specified entity already exists."; // matched
    EntityTooLarge                      400 "An entity may take 1 MiB.";
    InvalidDuplicateRow                 400 "An entity may appear only once in a batch.";
    MediaTypeNotSupported               415 "None of the provided media types are supported."; // matched
    PropertiesNeedValue                 400 "The values are not specified for all properties in the entity."; // matched
    PropertyNameInvalid                 400 "A property name must be an identifier.";
    PropertyNameTooLong                 400 "A property name may have 255 characters.";
    PropertyValueTooLarge               400 "A string may have 32,768 UTF-16 units, a key 1,024, and a binary 64 KiB.";
    TableAlreadyExists                  409 "The table specified already exists."; // matched
    TableBeingDeleted                   409 "A table of this name is still being deleted.";
    TableNotFound                       404 "The table specified does not exist."; // matched
    TooManyProperties                   400 "An entity may have 252 properties besides its keys and Timestamp.";
    UpdateConditionNotSatisfied         412 "The entity does not have the ETag in If-Match.";
    XMethodIncorrectValue               400 "X-HTTP-Method must be MERGE, PATCH, PUT or DELETE.";
    XMethodNotUsingPost                 400 "X-HTTP-Method is allowed only on POST.";

    // Blob
    BlobAlreadyExists                   409 "The specified blob already exists."; // matched
    BlobNotFound                        404 "The specified blob does not exist."; // matched
    BlockCountExceedsLimit              409 "The blob has as many blocks as it may have.";
    BlockListTooLong                    400 "A block list may name 50,000 blocks.";
    BothCrc64AndMd5HeaderPresent        400 "A request may carry an MD5 hash or a CRC64, but not both.";
    ContainerAlreadyExists              409 "The specified container already exists."; // matched
    ContainerBeingDeleted               409 "A container of this name is still being deleted.";
    ContainerNotFound                   404 "The specified container does not exist."; // matched
    Crc64Mismatch                       400 "The CRC64 in the request is not that of the data.";
    InvalidBlobOrBlock                  400 "The blob or block is not valid.";
    InvalidBlockList                    400 "The specified block list is invalid."; // matched
    InvalidRange                        416 "The range begins past the end of the blob.";
    MultipleConditionHeadersNotSupported 400 "These conditional headers cannot be combined on a write.";
}
