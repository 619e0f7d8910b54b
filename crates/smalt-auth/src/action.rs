//! Everything that a caller can be allowed to do, and what allows it. No service looks at a SAS's letters or at roles.

use crate::PublicAccess;

/// What allows an action, besides an account key.
///
/// In the letters of a SAS, `"au"` needs both, `"c|w"` either, and `""` is never granted.
pub struct Needs {
    /// The resource types, any of which an account SAS must cover: `s`, `c` or `o`.
    pub(crate) resource_types: &'static str,
    pub(crate) account_sas: &'static str,
    pub(crate) service_sas: &'static str,
    /// The least public access that lets anonymous callers in, if any does.
    pub public: Option<PublicAccess>,
    /// The permissions that a role must have: `a+b` needs both, and `a|b` either. Each is written without
    /// `Microsoft.Storage/storageAccounts/…Services/`, and that of an item without its parent's `containers/`, `fileshares/`, `queues/`
    /// or `tables/`.
    pub role: &'static str,
}

macro_rules! actions {
    ($($(#[$doc:meta])* $name:ident $types:literal, $account:expr, $service:expr, $public:ident, $role:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Action {
            $($(#[$doc])* $name,)*
        }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn needs(self) -> Needs {
                match self {
                    $(Self::$name => Needs {
                        resource_types: $types,
                        account_sas: $account,
                        service_sas: $service,
                        public: Some(PublicAccess::$public).filter(|&level| level != PublicAccess::Private),
                        role: $role,
                    },)*
                }
            }
        }
    };
}

const ANY: &str = "r|a|c|w|d|x|y|l|u|p|t|f|i|m|e|o";
/// Any letter that a part of a batch can need.
const ANY_PART: &str = "r|a|c|w|u|d|x|y";
const READ_FILES: &str = "files/read+readFileBackupSemantics/action";
const WRITE_FILES: &str = "files/write+writeFileBackupSemantics/action";

actions! {
    // Action              Types  Account    Service    Public   Role
    // Of any service.
    ReadServiceProperties  "s",   "r",       "",        Private, "read";
    WriteServiceProperties "s",   "w",       "",        Private, "write";
    GetUserDelegationKey   "",    "",        "",        Private, "generateUserDelegationKey/action";
    /// Carrying a batch, whose parts are authorized one by one.
    SubmitBlobBatch        "sco", ANY_PART,  ANY_PART,  Private, "containers/write";
    SubmitTableBatch       "sco", ANY_PART,  ANY_PART,  Private, "";

    // Blob: the account and its containers.
    GetAccountInformation  "sco", ANY,       ANY,       Private, "getInfo/action";
    ListContainers         "s",   "l",       "",        Private, "containers/read";
    CreateContainer        "c",   "c|w",     "",        Private, "containers/write";
    ReadContainer          "c",   "r",       "",        Listing, "containers/read";
    ReadFilesystem         "c",   "r",       "",        Private, "containers/read";
    WriteContainer         "c",   "w",       "",        Private, "containers/write";
    DeleteContainer        "c",   "d",       "",        Private, "containers/delete";
    /// Any lease operation gets this far; all but a break also need [`Self::WriteContainer`].
    BreakContainerLease    "c",   "w|d",     "",        Private, "containers/write";
    ReadContainerAcl       "",    "",        "",        Private, "containers/getAcl/action";
    WriteContainerAcl      "",    "",        "",        Private, "containers/setAcl/action";
    ListBlobs              "c",   "l",       "l",       Listing, "blobs/read";
    FindBlobsInAccount     "so",  "f",       "",        Private, "blobs/filter/action";
    FindBlobsInContainer   "co",  "f",       "f",       Private, "blobs/filter/action";

    // Blob: one blob.
    ReadBlob               "o",   "r",       "r",       Items,   "blobs/read";
    /// Making a blob or a snapshot. Replacing a blob also needs [`Self::WriteBlob`].
    CreateBlob             "o",   "c|w",     "c|w",     Private, "blobs/write|blobs/add/action";
    StageBlocks            "o",   "c|w",     "c|w",     Private, "blobs/write";
    WriteBlob              "o",   "w",       "w",       Private, "blobs/write";
    AppendToBlob           "o",   "a|w",     "a|w",     Private, "blobs/write|blobs/add/action";
    /// Any lease operation gets this far; all but a break also need [`Self::WriteBlob`].
    BreakBlobLease         "o",   "w|d",     "w|d",     Private, "blobs/write";
    /// Delete Blob gets this far, and then needs one of the next three.
    DeleteInSomeWay        "o",   "d|x|y",   "d|x|y",   Private, "blobs/delete|blobs/deleteBlobVersion/action|blobs/permanentDelete/action";
    DeleteBlob             "o",   "d",       "d",       Private, "blobs/delete";
    DeleteBlobVersion      "o",   "x",       "x",       Private, "blobs/deleteBlobVersion/action";
    DeleteBlobPermanently  "o",   "y",       "y",       Private, "blobs/permanentDelete/action";
    UndeleteBlob           "o",   "w",       "w",       Private, "containers/write";
    ReadTags               "o",   "t",       "t",       Private, "blobs/tags/read";
    WriteTags              "o",   "t",       "t",       Private, "blobs/tags/write";
    SetImmutabilityPolicy  "o",   "i",       "i",       Private, "blobs/immutableStorage/runAsSuperUser/action";
    SetLegalHold           "o",   "i",       "i",       Private, "containers/write";

    // Data Lake. An account SAS has no letters for ownership and permissions.
    /// Either end of a rename gets this far, and then needs one of the next two.
    RenamePath             "o",   "m|c|w|d", "m|c|w|d", Private, "blobs/move/action|blobs/write";
    MoveFromPath           "o",   "m|d",     "m|d",     Private, "blobs/move/action|blobs/delete";
    MoveToPath             "o",   "m|c|w",   "m|c|w",   Private, "blobs/move/action|blobs/write";
    ReplacePath            "o",   "w|m",     "w|m",     Private, "blobs/move/action|blobs/write";
    ReadAccessControl      "o",   "e|r|l",   "e|r|l",   Private, "blobs/read";
    /// Set Access Control gets this far, and then needs the next two for what it changes.
    WriteAccessControl     "o",   "w",       "p|o",     Private, "blobs/write|blobs/modifyPermissions/action|blobs/manageOwnership/action";
    ChangeOwner            "o",   "c|w",     "o",       Private, "blobs/manageOwnership/action";
    ChangePermissions      "o",   "c|w",     "p",       Private, "blobs/modifyPermissions/action";
    /// Naming another user in a user delegation SAS.
    ActForUser             "o",   ANY,       ANY,       Private, "blobs/manageOwnership/action|blobs/runAsSuperUser/action";

    // File.
    ListShares             "s",   "l",       "",        Private, "shares/read";
    CreateShare            "c",   "c|w",     "",        Private, "shares/write";
    ReadShare              "c",   "r",       "",        Private, "shares/read";
    WriteShare             "c",   "w",       "",        Private, "shares/write";
    LeaseShare             "c",   "w",       "",        Private, "shares/lease/action";
    RestoreShare           "c",   "w",       "",        Private, "shares/restore/action";
    DeleteShare            "c",   "d",       "",        Private, "shares/delete";
    ReadShareAcl           "",    "",        "",        Private, "shares/read";
    WriteShareAcl          "",    "",        "",        Private, "shares/write";
    ReadFilePermission     "co",  "r",       "r",       Private, READ_FILES;
    CreateFilePermission   "co",  "c|w",     "c|w",     Private, "files/modifypermissions/action+writeFileBackupSemantics/action";
    ListFiles              "c",   "l",       "l",       Private, READ_FILES;
    ReadFile               "o",   "r",       "r",       Private, READ_FILES;
    /// Making a file or a directory. Replacing a file also needs [`Self::WriteFile`].
    CreateFile             "o",   "c|w",     "c|w",     Private, WRITE_FILES;
    WriteFile              "o",   "w",       "w",       Private, WRITE_FILES;
    /// Giving a file or a directory a permission, in a change of its properties or in a copy.
    SetFilePermission      "o",   "c|w",     "c|w",     Private, "files/modifypermissions/action";
    DeleteFile             "o",   "d",       "d",       Private, WRITE_FILES;

    // Queue.
    ListQueues             "s",   "l",       "",        Private, "queues/read";
    CreateQueue            "c",   "c|w",     "",        Private, "queues/write";
    ReadQueue              "c",   "r",       "r",       Private, "queues/read";
    WriteQueue             "c",   "w",       "",        Private, "queues/write";
    DeleteQueue            "c",   "d",       "",        Private, "queues/delete";
    ReadQueueAcl           "",    "",        "",        Private, "queues/getAcl/action";
    WriteQueueAcl          "",    "",        "",        Private, "queues/setAcl/action";
    PutMessage             "o",   "a",       "a",       Private, "messages/add/action|messages/write";
    PeekMessages           "o",   "r",       "r",       Private, "messages/read";
    GetMessages            "o",   "p",       "p",       Private, "messages/process/action|messages/read+messages/delete";
    UpdateMessage          "o",   "u",       "u",       Private, "messages/write";
    DeleteMessage          "o",   "p",       "p",       Private, "messages/process/action|messages/delete";
    ClearMessages          "o",   "d",       "",        Private, "messages/delete";

    // Table.
    ListTables             "c",   "l",       "",        Private, "tables/read";
    CreateTable            "c",   "a|c|w",   "",        Private, "tables/write";
    DeleteTable            "c",   "d",       "",        Private, "tables/delete";
    ReadTableAcl           "",    "",        "",        Private, "tables/getAcl/action";
    WriteTableAcl          "",    "",        "",        Private, "tables/setAcl/action";
    ReadEntities           "o",   "r",       "r",       Private, "entities/read";
    InsertEntity           "o",   "a",       "a",       Private, "entities/add/action|entities/write";
    UpdateEntity           "o",   "u",       "u",       Private, "entities/update/action|entities/write";
    UpsertEntity           "o",   "au",      "au",      Private, "entities/write|entities/add/action+entities/update/action";
    DeleteEntity           "o",   "d",       "d",       Private, "entities/delete";
}

impl Action {
    /// Whether Data Lake's ACLs can allow it where no role does.
    pub(crate) fn is_on_path(self) -> bool {
        use Action::*;
        matches!(
            self,
            ListBlobs
                | ReadBlob
                | CreateBlob
                | StageBlocks
                | WriteBlob
                | AppendToBlob
                | BreakBlobLease
                | DeleteInSomeWay
                | DeleteBlob
                | RenamePath
                | MoveFromPath
                | MoveToPath
                | ReplacePath
                | ReadAccessControl
                | WriteAccessControl
                | ChangeOwner
                | ChangePermissions
        )
    }
}
