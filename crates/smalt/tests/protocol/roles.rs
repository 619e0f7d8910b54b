//! What each role allows.

use serde_json::json;

use crate::access::{fill, is_guarded, request_for};
use crate::auth::{Sas, account_sas, container_sas};
use crate::harness::{Request, TestServer};
use crate::tokens::{self, ask_for_key, delegated};
use crate::{blob, table};

/// Each built-in role, under a short name.
const ROLES: [(&str, &str); 26] = [
    ("BD", "Storage Blob Delegator"),
    ("BR", "Storage Blob Data Reader"),
    ("BC", "Storage Blob Data Contributor"),
    ("BO", "Storage Blob Data Owner"),
    ("FD", "Storage File Delegator"),
    ("FR", "Storage File Data Privileged Reader"),
    ("FC", "Storage File Data Privileged Contributor"),
    ("SR", "Storage File Data SMB Share Reader"),
    ("SC", "Storage File Data SMB Share Contributor"),
    ("SE", "Storage File Data SMB Share Elevated Contributor"),
    ("QD", "Storage Queue Delegator"),
    ("QR", "Storage Queue Data Reader"),
    ("QS", "Storage Queue Data Message Sender"),
    ("QP", "Storage Queue Data Message Processor"),
    ("QC", "Storage Queue Data Contributor"),
    ("TD", "Storage Table Delegator"),
    ("TR", "Storage Table Data Reader"),
    ("TC", "Storage Table Data Contributor"),
    ("R1", "Reader"),
    ("R2", "User Access Administrator"),
    ("R3", "Role Based Access Control Administrator"),
    ("M1", "Storage Account Contributor"),
    ("M2", "Contributor"),
    ("M3", "Owner"),
    ("K1", "Storage Account Key Operator Service Role"),
    ("K2", "Reader and Data Access"),
];

/// From Microsoft's "Authorize with Microsoft Entra ID" and its list of built-in roles: the roles that allow each operation.
/// A letter alone stands for all roles that begin with it, and `*` for anyone. The Data Lake rows are those of the Blob
/// operations that do the same.
const ALLOWED: &str = "
    BR BC BO R M: List Containers, Get Container Properties, Get Container Metadata, List Filesystems, Get Filesystem Properties
    BC BO M: Create Container, Set Container Metadata, Lease Container, Delete Container, Restore Container, Rename Container
    BC BO M: Create Filesystem, Set Filesystem Properties, Delete Filesystem
    BC BO M: Undelete Blob, Set Blob Legal Hold, Blob Batch, Blob Batch in Container
    BO M: Get Container ACL, Set Container ACL
    BD BR BC BO M: Blob's Get User Delegation Key
    BR BC BO: List Blobs, Get Blob, Get Blob Properties, Get Blob Metadata, Get Block List, Get Page Ranges, Query Blob Contents
    BR BC BO: List Paths, Read File, Get Path Properties, Get Access Control, Get Path Status, Check Access
    BC BO: Put Blob, Put Blob From URL, Set Blob Properties, Set Blob Metadata, Lease Blob, Snapshot Blob, Copy Blob
    BC BO: Copy Blob From URL, Abort Copy Blob, Delete Blob, Set Blob Tier, Put Block, Put Block From URL, Put Block List
    BC BO: Put Page, Put Page From URL, Append Block, Append Block From URL, Append Blob Seal, Set Blob Expiry, Incremental Copy Blob
    BC BO: Create Path, Rename Path, Append File, Flush File, Set Path Properties, Lease Path, Delete Path
    BC BO: Set Access Control, Set Access Control Recursive
    BO: Get Blob Tags, Set Blob Tags, Find Blobs by Tags, Find Blobs by Tags in Container
    BO: Set Blob Immutability Policy, Delete Blob Immutability Policy
    M: Get Account Information, Set Blob Service Properties, Set File Service Properties
    M: Set Queue Service Properties, Set Table Service Properties
    R M: Get Blob Service Properties, Get File Service Properties, Get Queue Service Properties, Get Table Service Properties
    R M: Get Blob Service Stats, Get Queue Service Stats, Get Table Service Stats
    QD M: Queue's Get User Delegation Key
    QR QC R M: List Queues, Get Queue Metadata
    QC M: Create Queue, Delete Queue, Set Queue Metadata
    M: Get Queue ACL, Set Queue ACL, Get Table ACL, Set Table ACL
    QS QC: Put Message
    QR QP QC: Peek Messages
    QP QC: Get Messages, Delete Message
    QC: Update Message, Clear Messages
    TD M: Table's Get User Delegation Key
    TR TC R M: Query Tables, Get Table
    TC M: Create Table, Delete Table
    TR TC: Query Entities, Get Entity
    TC: Insert Entity, Insert Or Merge Entity, Insert Or Replace Entity, Update Entity, Merge Entity, Delete Entity
    *: Entity Group Transaction
    FD M: File's Get User Delegation Key
    R M: List Shares, Get Share Properties, Get Share Metadata, Get Share ACL, Get Share Stats
    M: Create Share, Snapshot Share, Set Share Properties, Set Share Metadata, Delete Share, Restore Share, Set Share ACL, Lease Share
    FR FC: Get Permission, List Directories and Files, Get Directory Properties, Get Directory Metadata, Get File
    FR FC: Get File Properties, Get File Metadata, List Ranges, List Handles, Get Symbolic Link
    FC: Create Permission, Create Directory, Set Directory Properties, Delete Directory, Set Directory Metadata, Rename Directory
    FC: Create File, Set File Properties, Put Range, Put Range From URL, Set File Metadata, Delete File, Copy File
    FC: Abort Copy File, Force Close Handles, Lease File, Rename File, Create Hard Link, Create Symbolic Link";

fn allows(role: &str, service: &str, operation: &str) -> bool {
    let is_it = |name: &str| name == operation || name == format!("{service}'s {operation}");
    let mut rows = ALLOWED.lines().filter_map(|line| line.trim().split_once(": "));
    let (roles, _) =
        rows.find(|(_, names)| names.split(", ").any(is_it)).unwrap_or_else(|| panic!("{operation} has no row"));
    roles.split(' ').any(|allowed| allowed == "*" || role.starts_with(allowed))
}

/// The section for an identity that has roles, each with its scope.
pub fn identity(name: &str, roles: &[(&str, &str)]) -> String {
    let roles = Vec::from_iter(roles.iter().map(|(role, scope)| format!("{{ role = {role:?}, scope = {scope:?} }}")));
    format!("[identities.{name}]\nroles = [{}]\n", roles.join(", "))
}

async fn start(sections: &[String], account: &str) -> TestServer {
    fill(TestServer::with(&sections.concat(), account).await).await
}

#[tokio::test]
async fn every_operation_is_open_to_just_the_roles_that_the_reference_names() {
    let mut sections = Vec::from(ROLES.map(|(name, role)| identity(name, &[(role, "test")])));
    let elsewhere = ROLES.map(|(_, role)| [(role, "other"), (role, "test/blob/others"), (role, "test/queue/others")]);
    sections.extend([identity("nobody", &[]), identity("elsewhere", elsewhere.as_flattened())]);
    let servers = [start(&sections, "").await, start(&sections, "hierarchical_namespace = true").await];
    for name in ROLES.map(|(name, _)| name).into_iter().chain(["nobody", "elsewhere"]) {
        let tokens = [servers[0].token(name).await, servers[1].token(name).await];
        for service in [&smalt_blob::SERVICE, &smalt_file::SERVICE, &smalt_queue::SERVICE, &smalt_table::SERVICE] {
            for operation in service.operations.iter().filter(is_guarded) {
                // Only a hierarchical namespace has these, and there no ACL lets any of the identities in.
                let needs_acls = operation.name.contains("Access");
                let (smalt, token) = (&servers[usize::from(needs_acls)], &tokens[usize::from(needs_acls)]);
                let mut request = request_for(smalt, service, operation).bearer(token);
                if needs_acls {
                    request = request.query("fsAction", "r--").query("mode", "modify");
                }
                if operation.name.ends_with("Recursive") {
                    request = request.header("x-ms-acl", "other::---");
                }
                let reply = request.await;
                let code = match operation.name {
                    "Create Container" | "Rename Container" | "Create Filesystem" | "Create Queue" => {
                        "AuthorizationFailure"
                    }
                    _ => "AuthorizationPermissionMismatch",
                };
                let (status, found) = (reply.status, reply.find("x-ms-error-code"));
                match allows(name, service.name, operation.name) {
                    true => assert!(
                        !matches!(status, 401 | 403 | 500..),
                        "{name} cannot {}: {}",
                        operation.name,
                        reply.text()
                    ),
                    false => assert_eq!((status, found), (403, Some(code)), "{name} in {}", operation.name),
                }
            }
        }
    }
}

#[tokio::test]
async fn a_role_on_one_parent_reaches_no_other_and_not_the_service() {
    let roles = [
        ("Storage Blob Data Contributor", "test/blob/docs"),
        ("Storage Queue Data Contributor", "test/queue/docs"),
        ("Storage Table Data Contributor", "test/table/People"),
        ("Storage File Data Privileged Reader", "test/file/docs"),
    ];
    let smalt = start(&[identity("app", &roles)], "").await;
    let token = smalt.token("app").await;
    let status =
        async |request: Request| request.header("x-ms-file-request-intent", "backup").bearer(&token).await.status;
    for (request, expected) in [
        (smalt.blob("GET /docs/a"), 200),
        (smalt.blob("GET /others/a"), 403),
        (smalt.blob("GET /?comp=list"), 403),
        (ask_for_key(&smalt, TestServer::blob, 600), 403),
        (smalt.queue("GET /docs/messages"), 200),
        (smalt.queue("GET /others/messages"), 403),
        (smalt.file("GET /docs/a"), 200),
        (smalt.file("GET /others/a"), 403),
        (table::create(&smalt, "others"), 403),
        (table::create(&smalt, "people"), 201),
        (smalt.table("GET /PEOPLE"), 200),
        (smalt.table("GET /docs"), 403),
        (smalt.table("GET /Tables"), 403),
    ] {
        assert_eq!(status(request.clone()).await, expected, "{}", request.head());
    }
    smalt.blob("GET /docs/a").root("/test-secondary").bearer(&token).await.is(200);
    smalt.blob("GET /docs/a").root("/other").bearer(&token).await.is(403);
}

#[tokio::test]
async fn a_refusal_names_the_identity_the_action_and_a_role_that_has_it() {
    let smalt = start(&[identity("reader", &[("storage-blob-data-reader", "TEST")])], "").await;
    let token = smalt.token("Reader").await;
    blob::put(&smalt, "b", "text").bearer(&token).await.fails(403, "AuthorizationPermissionMismatch");
    smalt.admin("GET /requests?status=failed").await.says(
        "The identity reader lacks Microsoft.Storage/storageAccounts/blobServices/containers/blobs/write on \
         test/blob/docs. The role Storage Blob Data Contributor allows this.",
    );
}

#[tokio::test]
async fn the_parts_of_a_batch_the_source_of_a_copy_and_tags_need_their_own_role() {
    let blobs = [("Storage Blob Data Contributor", "test/blob/mine"), ("Contributor", "test")];
    let sections = [identity("app", &blobs), identity("reader", &[("Storage Table Data Reader", "test")])];
    let smalt = start(&sections, "").await;
    let token = smalt.token("app").await;
    smalt.blob("PUT /mine?restype=container").await.is(201);
    let put = |name| smalt.blob(&format!("PUT /mine/{name}")).bearer(&token);
    let upload = |name| put(name).header("x-ms-blob-type", "BlockBlob");
    upload("a").await.is(201);
    upload("tagged").header("x-ms-tags", "a=b").await.fails(403, "AuthorizationPermissionMismatch").says("tags/write");
    smalt.blob("GET /mine?restype=container&comp=list&include=tags").bearer(&token).await.is(403);

    let url = |path| format!("https://{}/test/{path}", smalt.address("Blob"));
    put("copy").header("x-ms-copy-source", url("mine/a")).await.is(202);
    put("copy").header("x-ms-copy-source", url("docs/a")).await.fails(403, "CannotVerifyCopySource");
    let from_url = |token: &str| {
        upload("copy")
            .header("x-ms-copy-source", url("docs/a"))
            .header("x-ms-copy-source-authorization", format!("Bearer {token}"))
    };
    from_url(&token).await.fails(403, "CannotVerifyCopySource");
    from_url(&smalt.token("owner").await).await.is(201);

    let parts = ["DELETE /docs/a", "DELETE /mine/a"].map(|line| smalt.blob(line).bearer(&token));
    assert_eq!(blob::batch(&smalt, "/?", &parts).bearer(&token).await.is(202).part_statuses(), [403, 202]);
    let upsert = ("PUT /docs(PartitionKey='p',RowKey='r')".to_owned(), "{}".to_owned());
    assert_eq!(
        table::batch(&smalt, [upsert]).bearer(&smalt.token("reader").await).await.is(202).part_statuses(),
        [403]
    );
}

#[tokio::test]
async fn a_custom_role_has_its_patterns_less_its_exceptions() {
    let roles = "[roles.Adder]\ndata_actions = ['microsoft.storage/storageAccounts/blobServices/containers/blobs/add/action']\n\
                 [roles.Keeper]\ndata_actions = ['*']\nnot_data_actions = ['*/delete']\n";
    let smalt =
        start(&[roles.into(), identity("adder", &[("Adder", "test")]), identity("keeper", &[("keeper", "test")])], "")
            .await;
    let (adder, keeper) = (smalt.token("adder").await, smalt.token("keeper").await);
    blob::put(&smalt, "new", "text").bearer(&adder).await.is(201);
    blob::put(&smalt, "new", "text").bearer(&adder).await.is(403);
    smalt.blob("PUT /docs/staged?comp=block&blockid=AAAA").body("text").bearer(&adder).await.is(403);
    smalt.blob("GET /docs/new").bearer(&adder).await.is(403);
    blob::put(&smalt, "new", "text").bearer(&keeper).await.is(201);
    smalt.blob("DELETE /docs/new").bearer(&keeper).await.is(403);
    smalt.blob("GET /docs?restype=container").bearer(&keeper).await.is(403);
}

#[tokio::test]
async fn a_group_gives_its_members_its_roles() {
    const TEAM: &str = "22222222-2222-2222-2222-222222222222";
    let team = identity("team", &[("Storage Blob Data Reader", "test")]) + &format!("object_id = '{TEAM}'\n");
    let smalt = start(&[team, identity("member", &[]) + &format!("groups = ['{TEAM}']\n")], "").await;
    let token = smalt.token("member").await;
    smalt.blob("GET /docs/a").bearer(&token).await.is(200);
}

/// A SAS for the container `docs`.
async fn delegation_sas(smalt: &TestServer, token: &str, fields: &[(&'static str, &str)]) -> Sas {
    let key = ask_for_key(smalt, TestServer::blob, 600).bearer(token).await.is(200);
    let layout = "sp st se R K saoid suoid scid sip spr sv sr - ses rscc rscd rsce rscl rsct";
    delegated(&key, layout, "/blob/test/docs", &[&[("sv", "2020-12-06"), ("sr", "c"), ("sp", "rwd")], fields].concat())
}

#[tokio::test]
async fn a_delegation_sas_can_do_only_what_its_signer_can() {
    let settings = identity("reader", &[("Storage Blob Data Reader", "test")]);
    let smalt = fill(TestServer::on_disk_with(&settings).await).await;
    let sas = delegation_sas(&smalt, &smalt.token("reader").await, &[]).await;
    smalt.blob("GET /docs/a").sas(&sas).await.is(200);
    smalt.blob("DELETE /docs/a").sas(&sas).await.fails(403, "AuthorizationPermissionMismatch").says("reader lacks");

    let smalt = smalt.restart_with("Data Reader", "Delegator").await;
    smalt.blob("GET /docs/a").sas(&sas).await.fails(403, "AuthorizationPermissionMismatch");
}

#[tokio::test]
async fn without_shared_key_access_nothing_that_a_key_signed_gets_in() {
    let smalt = fill(TestServer::on_disk_with("tls = true\noauth = 'basic'").await).await;
    let from_the_key = delegation_sas(&smalt, &tokens::token(&smalt, json!({})), &[]).await;
    let smalt = smalt
        .restart_with("oauth = 'basic'", "")
        .await
        .restart_with("[accounts.test]", "[accounts.test]\nshared_key_access = false")
        .await;
    let read = || smalt.blob("GET /docs/a");
    for refused in [
        read(),
        read().sas(&account_sas("b", "o", "r")),
        read().sas(&container_sas(&[("sp", "r")])),
        smalt.table("GET /Tables"),
    ] {
        refused.await.fails(403, "KeyBasedAuthenticationNotPermitted");
    }
    read().sas(&from_the_key).await.fails(403, "AuthenticationFailed");
    let token = smalt.token("owner").await;
    read().bearer(&token).await.is(200);
    read().sas(&delegation_sas(&smalt, &token, &[]).await).await.is(200);
    smalt.admin("GET /storage/blob/test/docs/a").await.is(200);
}

#[tokio::test]
async fn an_account_can_forbid_public_access() {
    let smalt = fill(TestServer::on_disk().await).await;
    let publish = |smalt: &TestServer, line| smalt.blob(line).header("x-ms-blob-public-access", "blob");
    publish(&smalt, "PUT /docs?restype=container&comp=acl").await.is(200);
    let smalt = smalt.restart_with("[accounts.test]", "[accounts.test]\npublic_access = false").await;
    let read = || smalt.blob("GET /docs/a").anonymous();
    read().await.fails(401, "NoAuthenticationInformation");
    read().without("x-ms-version").await.fails(409, "PublicAccessNotPermitted");
    for line in ["PUT /new?restype=container", "PUT /docs?restype=container&comp=acl"] {
        publish(&smalt, line).await.fails(409, "PublicAccessNotPermitted");
    }
}

#[tokio::test]
async fn a_declared_user_has_its_roles_under_oauth_too() {
    const USER: &str = "33333333-3333-3333-3333-333333333333";
    let reader = identity("reader", &[("Storage Blob Data Reader", "test")]) + &format!("object_id = '{USER}'\n");
    let smalt = fill(TestServer::on_disk_with(&format!("tls = true\noauth = 'basic'\n{reader}")).await).await;
    let delete = |changes| smalt.blob("DELETE /docs/a").bearer(&tokens::token(&smalt, changes));
    delete(json!({ "oid": USER })).await.is(403);
    delete(json!({})).await.is(202);
}

mod in_data_lake {
    use super::*;

    const USER: &str = "44444444-4444-4444-4444-444444444444";

    /// The identity `user` has this role, and an object id that ACLs can name.
    async fn lake(role: &str) -> (TestServer, String) {
        let user = identity("user", &[(role, "test")]) + &format!("object_id = '{USER}'\n");
        let smalt = start(&[user], "hierarchical_namespace = true").await;
        let token = smalt.token("user").await;
        (smalt, token)
    }

    fn set_acl(smalt: &TestServer, path: &str, bits: &str) -> Request {
        let acl = format!("user::rwx,group::---,other::---,user:{USER}:{bits}");
        smalt.blob(&format!("PATCH /docs/{path}?action=setAccessControl")).header("x-ms-acl", acl)
    }

    #[tokio::test]
    async fn with_no_role_and_no_acl_no_operation_succeeds() {
        let (smalt, token) = lake("Storage Queue Data Reader").await;
        for operation in smalt_blob::SERVICE.operations.iter().filter(is_guarded) {
            let request = request_for(&smalt, &smalt_blob::SERVICE, operation).bearer(&token);
            assert!(matches!(request.await.status, 400 | 403), "{}", operation.name);
        }
        for request in [
            blob::put(&smalt, "b", "text"),
            smalt.blob("PUT /docs/a?comp=block&blockid=AAAA").body("text"),
            smalt.blob("PUT /docs/a?comp=tier").header("x-ms-access-tier", "Cool"),
            smalt
                .blob("PUT /docs/a?comp=lease")
                .header("x-ms-lease-action", "acquire")
                .header("x-ms-lease-duration", 15),
            smalt.blob("PUT /docs/a?comp=expiry").header("x-ms-expiry-option", "NeverExpire"),
            smalt.blob("GET /docs?restype=container&comp=list"),
            smalt.blob("GET /$logs?restype=container&comp=list"),
            smalt.blob("PATCH /docs/?action=setAccessControl").header("x-ms-owner", USER),
            set_acl(&smalt, "", "rwx"),
        ] {
            request.bearer(&token).await.fails(403, "AuthorizationPermissionMismatch");
        }
    }

    #[tokio::test]
    async fn acls_allow_what_no_role_does() {
        let (smalt, token) = lake("Storage Queue Data Reader").await;
        smalt.blob("GET /docs/a").bearer(&token).await.is(403).says("lacks --x").says("Storage Blob Data Reader");
        set_acl(&smalt, "", "--x").await.is(200);
        set_acl(&smalt, "a", "r--").await.is(200);
        smalt.blob("GET /docs/a").bearer(&token).await.is(200);
        for line in ["DELETE /docs/a", "GET /docs/a?comp=tags", "DELETE /docs?resource=filesystem"] {
            smalt.blob(line).bearer(&token).await.is(403);
        }
    }

    #[tokio::test]
    async fn a_reader_needs_no_acl_to_read_and_no_r_to_append() {
        let (smalt, token) = lake("Storage Blob Data Reader").await;
        smalt.blob("GET /docs/a").bearer(&token).await.is(200);
        smalt.blob("PUT /docs/log?resource=file").await.is(201);
        let append = || smalt.blob("PATCH /docs/log?action=append&position=0").body("text").bearer(&token);
        append().await.is(403);
        set_acl(&smalt, "", "--x").await.is(200);
        set_acl(&smalt, "log", "-w-").await.is(200);
        append().await.is(202);
    }

    #[tokio::test]
    async fn a_contributor_changes_only_its_own_acls_and_an_owner_any() {
        for (role, status) in [("Storage Blob Data Contributor", 403), ("Storage Blob Data Owner", 200)] {
            let (smalt, token) = lake(role).await;
            smalt.blob("PUT /docs/mine?resource=file").bearer(&token).await.is(201);
            smalt.blob("HEAD /docs/mine?action=getAccessControl").bearer(&token).await.has("x-ms-owner", USER);
            set_acl(&smalt, "mine", "r--").bearer(&token).await.is(200);
            set_acl(&smalt, "a", "r--").bearer(&token).await.is(status);
            smalt
                .blob("PATCH /docs/mine?action=setAccessControl")
                .header("x-ms-owner", "another")
                .bearer(&token)
                .await
                .is(status);
            smalt
                .blob("GET /docs/a")
                .sas(&delegation_sas(&smalt, &token, &[("saoid", "another")]).await)
                .await
                .is(status);
            smalt.blob("DELETE /docs/a").bearer(&token).await.is(202);
        }
    }
}
