//! Every operation, with every credential that must not open it.

use smalt_service::{Operation, Service};

use crate::auth::{Sas, account_sas, container_sas, sas_by, table_sas};
use crate::harness::{KEY, OTHER_KEY, Request, TestServer};
use crate::{blob, file, table};

const LETTERS: &str = "racwdxyluptfimeo";
const LASTING: &str = "2031-01-01";
const PAST: &str = "2029-01-01";

/// From Microsoft's "Create an account SAS" and "Create a service SAS": the resource types and the permissions that an
/// account SAS needs, and the permissions that a service SAS needs. `c|w` is either, `au` is both, and `-` is never.
/// The Data Lake rows are those of the Blob operations that do the same, and of "Create a user delegation SAS".
const NEEDED: &str = "
    s   l     -     List Containers, List Queues, List Filesystems
    s   r     -     Get Blob Service Properties, Get Queue Service Properties, Get Table Service Properties
    s   r     -     Get Blob Service Stats, Get Queue Service Stats, Get Table Service Stats
    s   w     -     Set Blob Service Properties, Set Queue Service Properties, Set Table Service Properties
    -   -     -     Get User Delegation Key, Get Container ACL, Set Container ACL
    -   -     -     Get Queue ACL, Set Queue ACL, Get Table ACL, Set Table ACL
    c   c|w   -     Create Container, Create Filesystem, Create Queue, Rename Container
    c   r     -     Get Container Properties, Get Container Metadata, Get Filesystem Properties
    c   w     -     Set Container Metadata, Restore Container, Set Filesystem Properties, Set Queue Metadata
    c   w|d   -     Lease Container
    c   d     -     Delete Container, Delete Filesystem, Delete Queue, Delete Table
    c   l     l     List Blobs, List Paths
    so  f     -     Find Blobs by Tags
    co  f     f     Find Blobs by Tags in Container
    o   r     r     Get Blob, Get Blob Properties, Get Blob Metadata, Get Block List, Get Page Ranges
    o   r     r     Get Path Properties, Read File, Query Blob Contents, Peek Messages, Query Entities, Get Entity
    o   c|w   c|w   Put Blob, Put Blob From URL, Copy Blob, Copy Blob From URL, Snapshot Blob, Create Path
    o   c|w   c|w   Put Block, Put Block From URL, Put Block List, Incremental Copy Blob
    o   w     w     Set Blob Properties, Set Blob Metadata, Set Blob Tier, Set Blob Expiry, Set Path Properties
    o   w     w     Abort Copy Blob, Undelete Blob, Append Blob Seal, Put Page, Put Page From URL
    o   a|w   a|w   Append Block, Append Block From URL, Append File, Flush File
    o   w|d   w|d   Lease Blob, Lease Path
    o   d     d     Delete Blob, Delete Path, Delete Entity
    o   t     t     Get Blob Tags, Set Blob Tags
    o   i     i     Set Blob Immutability Policy, Delete Blob Immutability Policy, Set Blob Legal Hold
    o   m|cd|wd m|cd|wd Rename Path
    o   w     p|o   Set Access Control
    o   w     p     Set Access Control Recursive
    o   e|r|l e|r|l Get Access Control, Get Path Status, Check Access
    c   r     r     Get Queue Metadata
    o   a     a     Put Message, Insert Entity
    o   p     p     Get Messages, Delete Message
    o   u     u     Update Message, Update Entity, Merge Entity
    o   d     -     Clear Messages
    c   l     -     Query Tables, Get Table
    c   a|c|w -     Create Table
    o   au    au    Insert Or Replace Entity, Insert Or Merge Entity
    s   l     -     List Shares
    s   r     -     Get File Service Properties
    s   w     -     Set File Service Properties
    -   -     -     Get Share ACL, Set Share ACL
    c   c|w   -     Create Share, Snapshot Share
    c   r     -     Get Share Properties, Get Share Metadata, Get Share Stats
    c   w     -     Set Share Properties, Set Share Metadata, Lease Share, Restore Share
    c   d     -     Delete Share
    co  r     r     Get Permission
    co  c|w   c|w   Create Permission
    c   l     l     List Directories and Files
    o   r     r     Get Directory Properties, Get Directory Metadata, Get File, Get File Properties, Get File Metadata
    o   r     r     List Ranges, List Handles, Get Symbolic Link
    o   c|w   c|w   Create Directory, Create File, Copy File, Create Symbolic Link
    o   w     w     Set Directory Properties, Set Directory Metadata, Set File Properties, Set File Metadata, Lease File
    o   w     w     Put Range, Put Range From URL, Abort Copy File, Force Close Handles, Create Hard Link
    o   w     w     Rename File, Rename Directory
    o   d     d     Delete Directory, Delete File
    sco r|a|c|w|u|d|x|y r|a|c|w|u|d|x|y Blob Batch, Blob Batch in Container, Entity Group Transaction
    sco r|a|c|w|d|x|y|l|u|p|t|f|i|m|e|o r|a|c|w|d|x|y|l|u|p|t|f|i|m|e|o Get Account Information";

struct Needed {
    resource_types: &'static str,
    account_sas: &'static str,
    service_sas: &'static str,
}

fn needed_by(operation: &str) -> Needed {
    let row = NEEDED.lines().skip(1).find_map(|mut line| {
        let [resource_types, account_sas, service_sas] = [(); 3].map(|()| {
            let field;
            (field, line) = line.trim_start().split_once(' ').unwrap();
            field.trim_matches('-')
        });
        line.trim().split(", ").any(|name| name == operation).then_some(Needed {
            resource_types,
            account_sas,
            service_sas,
        })
    });
    row.unwrap_or_else(|| panic!("it is not written down what {operation} needs"))
}

/// The letters of each way to satisfy what is needed, in the order that a SAS must have them.
fn ways(needed: &str) -> impl Iterator<Item = String> {
    let ways = needed.split('|').filter(|way| !way.is_empty());
    ways.map(|way| LETTERS.chars().filter(|&letter| way.contains(letter)).collect())
}

async fn with_everything() -> TestServer {
    with_namespace(false).await
}

fn is_lake(operation: &Operation) -> bool {
    ["lake", "file system", "path"].contains(&operation.route.level.0)
}

async fn with_namespace(is_hierarchical: bool) -> TestServer {
    fill(TestServer::with("", &format!("hierarchical_namespace = {is_hierarchical}")).await).await
}

/// Gives each service a parent `docs`, and Blob and File an item `a` in it.
pub async fn fill(smalt: TestServer) -> TestServer {
    let smalt = blob::with_docs(smalt).await;
    blob::put(&smalt, "a", "secret").await.is(201);
    smalt.file("PUT /docs?restype=share").await.is(201);
    file::put(&smalt, "a", "secret").await.is(201);
    smalt.queue("PUT /docs").await.is(201);
    table::create(&smalt, "docs").await.is(201);
    smalt
}

/// A request that is routed to an operation. All parents are called `docs`.
pub fn request_for(smalt: &TestServer, service: &Service, operation: &Operation) -> Request {
    let route = operation.route;
    let path = match route.level.0 {
        "service" | "account" => "/",
        "container" | "share" | "queue" | "table" => "/docs",
        "blob" | "directory" | "file" | "handles" => "/docs/a",
        "lake" => "/?resource=account",
        "file system" => "/docs?resource=filesystem",
        "path" => "/docs/a?resource=file",
        "messages" => "/docs/messages",
        "message" => "/docs/messages/00000000-0000-0000-0000-000000000000",
        "tables" => "/Tables",
        "table entry" => "/Tables('docs')",
        "entity" => "/docs(PartitionKey='p',RowKey='r')",
        "batch" => "/$batch",
        other => panic!("no path is known for the level {other}"),
    };
    let line = format!("{} {path}", route.methods[0]);
    let mut request = match service.name {
        "Blob" => smalt.blob(&line),
        "File" => smalt.file(&line).header("x-ms-file-rename-source", file::url(smalt, "b")),
        "Queue" => smalt.queue(&line),
        _ => smalt.table(&line),
    };
    for (name, value) in [("restype", route.restype), ("comp", route.comp)] {
        request = if value.is_empty() { request } else { request.query(name, value) };
    }
    let signed = String::from_iter(
        account_sas("b", "o", "r").iter().map(|(name, value)| format!("{name}={}&", crate::harness::encode(value))),
    );
    let copying =
        request.clone().header("x-ms-copy-source", format!("http://{}/test/docs/a?{signed}", smalt.address("Blob")));
    match operation.name {
        _ if route.when.is_none() => request,
        "Copy Blob From URL" => copying.header("x-ms-requires-sync", true),
        "Put Blob From URL" => copying.header("x-ms-blob-type", "BlockBlob"),
        "Rename Path" => request.header("x-ms-rename-source", "/docs/b"),
        "Append File" => request.query("action", "append"),
        "Flush File" => request.query("action", "flush"),
        "Set Path Properties" => request.query("action", "setProperties"),
        "Get Path Status" => request.query("action", "getStatus"),
        name if is_lake(operation) => request.query("action", name.replace(' ', "")),
        "Peek Messages" => request.query("peekonly", true),
        "Update Entity" | "Merge Entity" => request.header("If-Match", "*"),
        name if name.starts_with("Copy") || name.ends_with("From URL") => copying,
        name => panic!("it is not known how to reach {name}"),
    }
}

fn account(key: &str, service: &str, types: &str, permissions: &str, expiry: &str) -> Sas {
    let fields = [("sv", "2026-10-06"), ("ss", service), ("srt", types), ("sp", permissions), ("se", expiry)];
    sas_by(key, "A sp ss srt st se sip spr sv ses -", "", &fields)
}

fn of_parent(service: &Service, parent: &str, permissions: &str, expiry: &str) -> Sas {
    let (layout, own) = match service.name {
        "Blob" => ("sp st se R si sip spr sv sr - ses rscc rscd rsce rscl rsct", Some(("sr", "c"))),
        "File" => ("sp st se R si sip spr sv rscc rscd rsce rscl rsct", Some(("sr", "s"))),
        "Queue" => ("sp st se R si sip spr sv", None),
        _ => ("sp st se R si sip spr sv spk srk epk erk", Some(("tn", parent))),
    };
    let fields = Vec::from_iter([("sv", "2026-10-06"), ("sp", permissions), ("se", expiry)].into_iter().chain(own));
    sas_by(KEY, layout, &format!("/{}/test/{parent}", service.name.to_lowercase()), &fields)
}

fn with_all_permissions(mut sas: Sas) -> Sas {
    sas.iter_mut().filter(|(name, _)| *name == "sp").for_each(|(_, value)| *value = LETTERS.into());
    sas
}

/// Whether it is built, and not the static website, which is for anyone.
pub fn is_guarded(operation: &&Operation) -> bool {
    operation.handler.is_some() && operation.name != "Get Web Content"
}

/// The most letters that fall short of what is needed: one is missing from each way to satisfy it.
fn short_of(needed: &str, all: &str) -> String {
    all.chars().filter(|&letter| !needed.split('|').any(|way| way.ends_with(letter))).collect()
}

#[tokio::test]
async fn no_operation_is_open_to_a_credential_that_falls_short() {
    let servers = [with_namespace(false).await, with_namespace(true).await];
    for service in [&smalt_blob::SERVICE, &smalt_file::SERVICE, &smalt_queue::SERVICE, &smalt_table::SERVICE] {
        let own = service.name[..1].to_lowercase();
        for operation in service.operations.iter().filter(is_guarded) {
            let smalt = &servers[usize::from(is_lake(operation))];
            let (access, request) = (needed_by(operation.name), request_for(smalt, service, operation));
            let other_types = String::from_iter("sco".chars().filter(|&kind| !access.resource_types.contains(kind)));
            let mut signatures = vec![
                ("an expired account SAS", account(KEY, &own, "sco", LETTERS, PAST)),
                ("an altered account SAS", with_all_permissions(account(KEY, &own, "sco", "l", LASTING))),
                ("another account's SAS", account(OTHER_KEY, &own, "sco", LETTERS, LASTING)),
                ("another service's SAS", account(KEY, &"bfqt".replace(&own, ""), "sco", LETTERS, LASTING)),
                ("a SAS for other types", account(KEY, &own, &other_types, LETTERS, LASTING)),
                ("a weak account SAS", account(KEY, &own, "sco", &short_of(access.account_sas, LETTERS), LASTING)),
                ("an expired service SAS", of_parent(service, "docs", LETTERS, PAST)),
                ("an altered service SAS", with_all_permissions(of_parent(service, "docs", "l", LASTING))),
                ("a weak service SAS", of_parent(service, "docs", &short_of(access.service_sas, LETTERS), LASTING)),
            ];
            // A Table batch names no table itself; its parts are tried below.
            if operation.route.level.0 != "batch" {
                signatures.push(("another parent's SAS", of_parent(service, "others", LETTERS, LASTING)));
            }
            let attempts = [
                ("nothing", request.clone().anonymous()),
                ("a wrong key", request.clone().signed_by("test", OTHER_KEY)),
                ("another account's key", request.clone().signed_by("other", OTHER_KEY)),
                ("a token", request.clone().bearer("a.b.c")),
            ];
            for (credential, attempt) in
                attempts.into_iter().chain(signatures.iter().map(|(name, sas)| (*name, request.clone().sas(sas))))
            {
                for root in ["/test", "/test-secondary"] {
                    let status = attempt.clone().root(root).await.status;
                    assert!(matches!(status, 401 | 403), "{} at {root} with {credential}: {status}", operation.name);
                }
            }
            if operation.writes {
                request.clone().root("/test-secondary").await.fails(403, "InsufficientAccountPermissions");
            }

            // The same request does get in with just what is needed.
            let names_a_parent = !matches!(operation.route.level.0, "service" | "account" | "lake");
            let of_account =
                ways(access.account_sas).map(|way| account(KEY, &own, access.resource_types, &way, LASTING));
            let of_service = ways(access.service_sas).map(|way| of_parent(service, "docs", &way, LASTING));
            for sas in &Vec::from_iter(of_account.chain(of_service.filter(|_| names_a_parent))) {
                let fresh = with_namespace(is_lake(operation)).await;
                // Permission to create does not reach to a blob that exists.
                if sas.contains(&("sp", "c".into())) {
                    fresh.blob("DELETE /docs/a").await.is(202);
                    fresh.file("DELETE /docs/a").await.is(202);
                }
                let status = request_for(&fresh, service, operation).sas(sas).await.status;
                assert!(!matches!(status, 401 | 403 | 500..), "{} with {sas:?}: {status}", operation.name);
            }
        }
    }
    for smalt in servers {
        smalt.blob("GET /docs/a").await.is(200).says("secret");
        smalt.file("GET /docs/a").await.is(200).says("secret");
    }
}

#[tokio::test]
async fn the_parts_of_a_batch_and_the_source_of_a_copy_need_their_own_right() {
    let smalt = with_everything().await;
    let delete = || smalt.blob("DELETE /docs/a");
    let parts = [
        delete().anonymous(),
        delete().signed_by("test", OTHER_KEY),
        delete().sas(&container_sas(&[("sp", "r")])),
        delete().sas(&container_sas(&[("sp", "d"), ("se", PAST)])),
    ];
    assert_eq!(blob::batch(&smalt, "/?", &parts).await.is(202).part_statuses(), [401, 403, 403, 403]);

    table::create(&smalt, "people").await.is(201);
    let upsert = |table: &str, partition: &str| {
        (format!("PUT /{table}(PartitionKey='{partition}',RowKey='r')"), "{}".to_owned())
    };
    let ranged = table_sas(&[("sp", "rau"), ("spk", "b"), ("epk", "c")]);
    for (part, sas, status) in [
        (upsert("docs", "b"), &ranged, 403),
        (upsert("people", "a"), &ranged, 403),
        (upsert("people", "d"), &ranged, 403),
        (upsert("people", "b"), &table_sas(&[("sp", "ra")]), 403),
        (upsert("people", "b"), &ranged, 204),
    ] {
        assert_eq!(table::batch(&smalt, [part]).sas(sas).await.is(202).part_statuses(), [status]);
    }
    table::insert(&smalt, "d", "r").await.is(201);
    assert_eq!(table::keys_of(&smalt.table("GET /people").sas(&ranged).await.is(200)), ["b/r"]);

    let source = format!("http://{}/test/docs/a", smalt.address("Blob"));
    smalt.blob("PUT /mine?restype=container").root("/other").signed_by("other", OTHER_KEY).await.is(201);
    let own_account = smalt.blob("PUT /docs/copy").sas(&container_sas(&[("sp", "w")]));
    for copy in [own_account, smalt.blob("PUT /mine/copy").root("/other").signed_by("other", OTHER_KEY)] {
        copy.header("x-ms-copy-source", &source).await.fails(401, "CannotVerifyCopySource");
    }
}

#[tokio::test]
async fn the_admin_api_opens_to_its_token_alone() {
    let smalt = TestServer::with("geo_secret = 'link secret'", "").await;
    for line in ["GET /geo", "POST /geo/pause", "POST /geo/failover", "GET /backup", "GET /verify", "GET /unknown"] {
        let plain = smalt.admin(line).without("Authorization");
        for attempt in [
            plain.clone(),
            plain.clone().bearer("link secret"),
            plain.clone().bearer(KEY),
            plain.signed_by("test", KEY),
        ] {
            attempt.await.is(401);
        }
    }
    smalt.admin("POST /link/2").await.is(401);
    smalt.admin("GET /geo").await.is(200);
}
