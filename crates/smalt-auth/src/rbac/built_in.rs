//! Azure's built-in roles that concern storage, with their ids.

use std::sync::{Arc, LazyLock};

use super::role::{Role, RoleDefinition};

/// A name, an id, actions and data actions. A pattern that begins with `~` has `Microsoft.Storage/storageAccounts` there,
/// and one that begins with `!` is an exception. The narrower roles come first, so the first that fits is the one to suggest.
#[rustfmt::skip]
const TABLE: &[(&str, &str, &str, &str)] = &[
    ("Storage Blob Delegator", "db58b8e5-c6ad-4a2a-8342-4190687cbf4a", "~/blobServices/generateUserDelegationKey/action", ""),
    ("Storage Blob Data Reader", "2a2b9908-6ea1-4ae2-8e65-a410df84e7d1",
        "~/blobServices/containers/read ~/blobServices/generateUserDelegationKey/action",
        "~/blobServices/containers/blobs/read"),
    ("Storage Blob Data Contributor", "ba92f5b4-2d11-453d-a403-e96b0029c9fe",
        "~/blobServices/containers/delete ~/blobServices/containers/read ~/blobServices/containers/write
         ~/blobServices/generateUserDelegationKey/action",
        "~/blobServices/containers/blobs/delete ~/blobServices/containers/blobs/read ~/blobServices/containers/blobs/write
         ~/blobServices/containers/blobs/move/action ~/blobServices/containers/blobs/add/action"),
    ("Storage Blob Data Owner", "b7e6dc6d-f1e8-4753-8033-0f276bb0955b",
        "~/blobServices/containers/* ~/blobServices/generateUserDelegationKey/action",
        "~/blobServices/containers/blobs/*"),

    ("Storage File Delegator", "765a04e0-5de8-4bb2-9bf6-b2a30bc03e91", "~/fileServices/generateUserDelegationKey/action", ""),
    ("Storage File Data Privileged Reader", "b8eda974-7b85-4f76-af95-65846b26df6d", "",
        "~/fileServices/fileshares/files/read ~/fileServices/readFileBackupSemantics/action"),
    ("Storage File Data Privileged Contributor", "69566ab7-960f-475b-8e7c-b3118f30c6bd", "",
        "~/fileServices/fileshares/files/read ~/fileServices/fileshares/files/write ~/fileServices/fileshares/files/delete
         ~/fileServices/fileshares/files/modifypermissions/action
         ~/fileServices/readFileBackupSemantics/action ~/fileServices/writeFileBackupSemantics/action"),
    ("Storage File Data SMB Share Reader", "aba4ae5f-2193-4029-9191-0cb91df5e314", "", "~/fileServices/fileshares/files/read"),
    ("Storage File Data SMB Share Contributor", "0c867c2a-1d8c-454a-a3db-ab2ea1bdc8bb", "",
        "~/fileServices/fileshares/files/read ~/fileServices/fileshares/files/write ~/fileServices/fileshares/files/delete"),
    ("Storage File Data SMB Share Elevated Contributor", "a7264617-510b-434b-a828-9731dc254ea7", "",
        "~/fileServices/fileshares/files/read ~/fileServices/fileshares/files/write ~/fileServices/fileshares/files/delete
         ~/fileServices/fileshares/files/modifypermissions/action"),

    ("Storage Queue Delegator", "7ee386e9-84f0-448e-80a6-f185f6533131", "~/queueServices/generateUserDelegationKey/action", ""),
    ("Storage Queue Data Reader", "19e7f393-937e-4f77-808e-94535e297925",
        "~/queueServices/queues/read",
        "~/queueServices/queues/messages/read"),
    ("Storage Queue Data Message Sender", "c6a89b2d-59bc-44d0-9896-0f6e12d7b80a", "", "~/queueServices/queues/messages/add/action"),
    ("Storage Queue Data Message Processor", "8a0f0c08-91a1-4084-bc3d-661d67233fed", "",
        "~/queueServices/queues/messages/read ~/queueServices/queues/messages/process/action"),
    ("Storage Queue Data Contributor", "974c5e8b-45b9-4653-ba55-5f855dd0fb88",
        "~/queueServices/queues/delete ~/queueServices/queues/read ~/queueServices/queues/write",
        "~/queueServices/queues/messages/delete ~/queueServices/queues/messages/read ~/queueServices/queues/messages/write
         ~/queueServices/queues/messages/process/action"),

    ("Storage Table Delegator", "965033a5-c8eb-4f35-b82f-fef460a3606d", "~/tableServices/generateUserDelegationKey/action", ""),
    ("Storage Table Data Reader", "76199698-9eea-4c19-bc75-cec21354c6b6",
        "~/tableServices/tables/read",
        "~/tableServices/tables/entities/read"),
    ("Storage Table Data Contributor", "0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3",
        "~/tableServices/tables/read ~/tableServices/tables/write ~/tableServices/tables/delete",
        "~/tableServices/tables/entities/read ~/tableServices/tables/entities/write ~/tableServices/tables/entities/delete
         ~/tableServices/tables/entities/add/action ~/tableServices/tables/entities/update/action"),

    ("Reader", "acdd72a7-3385-48ef-bd42-f606fba81ae7", "*/read", ""),
    ("EventGrid EventSubscription Contributor", "428e0ff0-5e57-4d9c-a221-2c70d0e0a443",
        "Microsoft.EventGrid/eventSubscriptions/* Microsoft.Authorization/*/read Microsoft.Resources/subscriptions/resourceGroups/read", ""),
    ("Storage Account Key Operator Service Role", "81a9662b-bebf-436f-a333-f67b29880f12", "~/listkeys/action ~/regeneratekey/action", ""),
    ("Reader and Data Access", "c12c1c16-33a1-487b-954d-41c89c60f349", "~/listKeys/action ~/ListAccountSas/action ~/read", ""),
    ("Storage Account Contributor", "17d1049b-9a84-46fb-8f53-869881c3d3ab",
        "~/* Microsoft.Authorization/*/read Microsoft.Resources/deployments/* Microsoft.Resources/subscriptions/resourceGroups/read", ""),
    ("Role Based Access Control Administrator", "f58310d9-a9f6-439a-9e8d-f62e7b41a168",
        "Microsoft.Authorization/roleAssignments/write Microsoft.Authorization/roleAssignments/delete */read", ""),
    ("User Access Administrator", "18d7d88d-d35e-4fb5-a5c3-7773c20a72d9", "*/read Microsoft.Authorization/*", ""),
    ("Contributor", "b24988ac-6180-42a0-ab88-20f7382dd24c",
        "* !Microsoft.Authorization/*/Delete !Microsoft.Authorization/*/Write !Microsoft.Authorization/elevateAccess/Action", ""),
    ("Owner", "8e3af657-a8ff-443c-a75c-2fe8c4bcb635", "*", ""),
];

pub(super) static BUILT_IN: LazyLock<Vec<Arc<Role>>> = LazyLock::new(|| {
    let patterns = |list: &str, are_exceptions: bool| {
        let chosen = list.split_ascii_whitespace().filter(|pattern| pattern.starts_with('!') == are_exceptions);
        chosen
            .map(|pattern| pattern.trim_start_matches('!').replace('~', "Microsoft.Storage/storageAccounts"))
            .collect()
    };
    let role = |&(name, id, actions, data_actions): &(&str, &str, &str, &str)| {
        Arc::new(Role::built_in(RoleDefinition {
            id: id.into(),
            name: name.into(),
            actions: patterns(actions, false),
            not_actions: patterns(actions, true),
            data_actions: patterns(data_actions, false),
            ..RoleDefinition::default()
        }))
    };
    TABLE.iter().map(role).collect()
});
