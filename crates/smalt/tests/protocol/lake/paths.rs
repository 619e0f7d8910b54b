use futures_util::future::join_all;
use serde_json::json;

use super::{LAKE, all, append, dfs, list, make, on_disk, paths, rename, start, with_docs};
use crate::blob;
use crate::harness::TestServer;

const LEASE: &str = "11111111-2222-3333-4444-555555555555";

async fn with_paths(paths: &str) -> TestServer {
    let smalt = start().await;
    for path in paths.split(' ') {
        make(&smalt, path).await.is(201);
    }
    smalt
}

#[tokio::test]
async fn the_probes_answer_truly_on_both_kinds_of_account() {
    for (smalt, is_hierarchical) in [(start().await, "true"), (blob::with_container().await, "false")] {
        smalt.blob("GET /?restype=account&comp=properties").await.has("x-ms-is-hns-enabled", is_hierarchical);
        smalt.blob("HEAD /docs?resource=filesystem").await.is(200).has("x-ms-namespace-enabled", is_hierarchical);
        for root in ["/docs", "/docs/", "/docs/%2F"] {
            let reply = smalt.blob(&format!("HEAD {root}?action=getAccessControl")).await;
            if is_hierarchical == "true" {
                reply.is(200).has("x-ms-owner", "$superuser").has("x-ms-acl", "user::rwx,group::r-x,other::---");
            } else {
                reply.fails(400, "HierarchicalNamespaceNotEnabled");
            }
        }
    }
}

#[tokio::test]
async fn the_namespace_is_fixed_once_there_is_data() {
    let folder = on_disk("", "").await.stop().await;
    let config = format!(
        "location = {:?}\nblob_port = 0\nqueue_port = 0\ntable_port = 0\nfile_port = 0\nadmin_port = 0\naccounts.test.keys = ['a2V5']",
        folder.path()
    );
    let refusal = smalt::internal::Instance::start(&toml::from_str(&config).unwrap(), smalt_store::Env::system())
        .await
        .err()
        .unwrap();
    assert!(refusal.to_string().contains("stored with hierarchical_namespace = true"), "{refusal}");
    let smalt = TestServer::in_folder(folder, "", LAKE).await;
    smalt.blob("DELETE /docs?resource=filesystem").await.is(202);
    blob::with_docs(smalt.restart_with(LAKE, "").await).await;
}

#[tokio::test]
async fn file_systems_are_containers() {
    let smalt = start().await;
    smalt.blob("PUT /docs?resource=filesystem").await.fails(409, "FilesystemAlreadyExists");
    smalt.blob("PUT /more?restype=container").header("x-ms-meta-a", "b").await.is(201);
    smalt.blob("HEAD /more?resource=filesystem").await.has("x-ms-properties", "a=Yg==");
    smalt.blob("PATCH /more?resource=filesystem").header("x-ms-properties", "c=ZA==,user.e=6Q==").await.is(200);
    smalt.blob("HEAD /more?resource=filesystem").await.has("x-ms-properties", "c=ZA==,user.e=6Q==");
    smalt
        .blob("PATCH /more?resource=filesystem")
        .header("x-ms-properties", "<=ZA==")
        .await
        .fails(400, "InvalidPropertyName");
    let first = smalt.blob("GET /?resource=account&maxResults=1").await.is(200);
    let second = smalt.blob("GET /?resource=account").query("continuation", first.header("x-ms-continuation")).await;
    assert_eq!(
        json!([first.json()["filesystems"][0]["name"], second.json()["filesystems"][0]["name"]]),
        json!(["docs", "more"])
    );
    let missing = smalt.blob("PUT /none/a?resource=file").await.fails(404, "FilesystemNotFound");
    assert_eq!(
        missing.has("Content-Type", "application/json;charset=utf-8").json()["error"]["code"],
        "FilesystemNotFound"
    );
    let by_host = smalt.blob("GET /docs/none").root("").header("Host", "test.dfs.localhost");
    by_host.await.fails(404, "PathNotFound");
    smalt.blob("GET /docs/none").await.fails(404, "BlobNotFound");
}

#[tokio::test]
async fn creating_makes_the_parents_and_never_changes_a_type() {
    let smalt = with_paths("a//b/c a/b/ a/b/c").await;
    assert_eq!(all(&smalt).await, ["a/", "a/b/", "a/b/c"]);
    for path in ["a/b", "a/b/c/", "a/b/c/d", "a/b/c/d/e/"] {
        make(&smalt, path).await.fails(409, "PathConflict");
    }
    make(&smalt, "a/")
        .header("If-None-Match", "*")
        .await
        .fails(409, "PathAlreadyExists")
        .has("x-ms-existing-resource-type", "directory");
    make(&smalt, "/").await.fails(400, "InvalidUri");
    make(&smalt, "a/../b").await.fails(400, "InvalidUri");
    make(&smalt, &"d/".repeat(61)).await.is(201);
    make(&smalt, &"d/".repeat(62)).await.fails(409, "PathIsTooDeep");
    dfs(&smalt, "PATCH a?action=dance").await.fails(400, "InvalidQueryParameterValue");
    dfs(&smalt, "DELETE a").await.fails(409, "DirectoryNotEmpty");
    dfs(&smalt, "DELETE ?recursive=true").await.fails(400, "InvalidUri");
    dfs(&smalt, "DELETE none/a").await.fails(404, "PathNotFound");
}

#[tokio::test]
async fn listings_go_depth_first_in_both_apis() {
    let smalt = with_paths("A/1 A-B/2 A.txt AB/AB/ AB/4").await;
    let expected = ["A/", "A/1", "A-B/", "A-B/2", "A.txt", "AB/", "AB/4", "AB/AB/"];
    for size in 1..4 {
        assert_eq!(paths(list(&smalt, &format!("recursive=true&maxResults={size}"))).await, expected);
    }
    assert_eq!(paths(list(&smalt, "recursive=false&maxResults=1")).await, ["A/", "A-B/", "A.txt", "AB/"]);
    assert_eq!(paths(list(&smalt, "recursive=true&beginFrom=A-B/1")).await, expected[3..]);
    assert_eq!(paths(list(&smalt, "recursive=false&directory=/AB/&beginFrom=A")).await, ["AB/AB/"]);
    assert_eq!(paths(list(&smalt, "recursive=false&directory=A.txt")).await, ["A.txt"]);
    list(&smalt, "recursive=true&directory=none").await.fails(404, "PathNotFound");
    let listed = &list(&smalt, "recursive=true").await.json()["paths"][1];
    assert_eq!(
        json!([listed["contentLength"], listed["expiryTime"], listed["permissions"]]),
        json!(["0", "0", "rw-r-----"])
    );

    let names = async |query| blob::list(&smalt, query).await.is(200).all("Name");
    assert_eq!(names("").await, expected.map(|path| path.trim_end_matches('/')));
    assert_eq!(names("delimiter=/").await, ["A/", "A-B/", "A.txt", "AB/"]);
    assert_eq!(names("prefix=AB/").await, ["AB/4", "AB/AB"]);
    assert_eq!(names("prefix=A-").await, ["A-B", "A-B/2"]);
    assert_eq!(names("showonly=files&startFrom=A-B").await, ["A-B/2", "A.txt", "AB/4"]);
    assert!(names("prefix=A.txt/").await.is_empty() && names("prefix=A/&startFrom=B").await.is_empty());
    let directory = blob::list(&smalt, "prefix=AB/A&include=metadata,permissions").await;
    directory.says("<hdi_isfolder>true<").says("<ResourceType>directory<").says("<Permissions>rwxr-x---<");
}

#[tokio::test]
async fn the_blob_api_sees_and_keeps_the_tree() {
    let smalt = with_paths("a/f").await;
    blob::put(&smalt, "b/c", "text").await.is(201);
    blob::put(&smalt, "d", "").header("x-ms-meta-hdi_isfolder", "true").await.is(201);
    blob::put(&smalt, "e/", "").await.is(201);
    assert_eq!(all(&smalt).await, ["a/", "a/f", "b/", "b/c", "d/", "e/"]);
    assert_eq!(dfs(&smalt, "GET b/c").await.is(200).text(), "text");
    smalt.blob("HEAD /docs/b").await.has("x-ms-meta-hdi_isfolder", "true").has("x-ms-resource-type", "directory");
    for name in ["a", "a/f/g"] {
        blob::put(&smalt, name, "").await.fails(409, "OperationNotAllowedInCurrentState");
    }
    smalt.blob("DELETE /docs/a").await.fails(409, "DirectoryIsNotEmpty");
    smalt.blob("DELETE /docs/d").await.is(202);
    append(&smalt, "b/c", 4, "more").await.fails(409, "InvalidAppendOperation");
    let page_blob = blob::create(&smalt, "disk", "PageBlob").header("x-ms-blob-content-length", 512);
    for lacking in [page_blob, smalt.blob("PUT /docs/b/c?comp=snapshot"), smalt.blob("GET /?comp=blobs&where=a%3D'b'")]
    {
        lacking.await.fails(409, "FeatureNotYetSupportedForHierarchicalNamespaceAccounts");
    }
}

#[tokio::test]
async fn a_rename_replaces_only_its_own_kind_and_only_what_is_empty() {
    let smalt = with_paths("a/b/f full/x empty/ g h").await;
    for (from, to, status, code) in [
        ("none", "new", 404, "SourcePathNotFound"),
        ("g", "none/g", 404, "RenameDestinationParentPathNotFound"),
        ("g", "h/g", 409, "InvalidDestinationPath"),
        ("g", "empty", 409, "InvalidSourceOrDestinationResourceType"),
        ("a", "g", 409, "InvalidSourceOrDestinationResourceType"),
        ("a", "full", 409, "PathAlreadyExists"),
        ("a", "a", 409, "InvalidRenameSourcePath"),
        ("a", "a/b/c", 409, "InvalidRenameSourcePath"),
        ("", "new", 400, "InvalidSourceUri"),
        ("g", "", 400, "InvalidRenameDestinationPath"),
    ] {
        rename(&smalt, from, to).await.fails(status, code);
    }
    rename(&smalt, "g", "h").header("If-None-Match", "*").await.fails(409, "PathAlreadyExists");
    rename(&smalt, "g", "h").header("x-ms-source-if-match", "\"0x1\"").await.fails(412, "SourceConditionNotMet");
    let etag = dfs(&smalt, "HEAD g").await.header("ETag");
    rename(&smalt, "g", "h").await.is(201).has("ETag", &etag);
    rename(&smalt, "a", "empty").await.is(201);
    smalt.blob("PUT /more?resource=filesystem").await.is(201);
    smalt.blob("PUT /more/moved").header("x-ms-rename-source", "/docs/full").await.is(201);
    assert_eq!(all(&smalt).await, ["empty/", "empty/b/", "empty/b/f", "h"]);
    smalt.blob("DELETE /docs?resource=filesystem").await.is(202);
    smalt.settle().await;
    smalt.blob("HEAD /more/moved/x").await.is(200);
}

#[tokio::test]
async fn a_renames_source_is_percent_encoded_in_any_clients_way() {
    let smalt = start().await;
    for source in [
        "/docs/a%20b%25%3F%C3%A9+",
        "%2Fdocs%2Fa%20b%25%3F%C3%A9%2B",
        "/test/docs/a%20b%25%3F%C3%A9+?",
        "docs/a%20b%25%3F%C3%A9+",
    ] {
        make(&smalt, "a%20b%25%3F%C3%A9+").await.is(201);
        dfs(&smalt, "PUT new").header("x-ms-rename-source", source).header("x-ms-source-lease-id", "").await.is(201);
    }
    dfs(&smalt, "PUT newer").root("").header("x-ms-rename-source", "/test/docs/new").await.is(201);
}

#[tokio::test]
async fn a_lease_guards_a_path_and_moves_with_it() {
    let smalt = with_paths("a/f").await;
    let lease = dfs(&smalt, "POST a").header("x-ms-lease-action", "acquire").header("x-ms-lease-duration", -1);
    lease.header("x-ms-proposed-lease-id", LEASE).await.is(201);
    rename(&smalt, "a", "b").await.fails(412, "LeaseIdMissing");
    rename(&smalt, "a", "b").header("x-ms-source-lease-id", LEASE).await.is(201);
    dfs(&smalt, "DELETE b?recursive=true")
        .header("x-ms-lease-id", LEASE.replace('1', "9"))
        .await
        .fails(412, "LeaseIdMismatch");
    dfs(&smalt, "DELETE b/f").header("x-ms-lease-id", LEASE).await.fails(412, "LeaseNotPresent");
    dfs(&smalt, "DELETE b?recursive=true").header("x-ms-lease-id", LEASE).await.is(200);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_renames_and_deletes_make_no_cycle_and_lose_nothing() {
    let smalt = on_disk("", "").await;
    for round in 0..25 {
        let [a, b, empty] = ["a", "b", "empty"].map(|name| format!("{round}/{name}"));
        for path in [format!("{a}/f"), format!("{b}/g"), format!("{empty}/")] {
            make(&smalt, &path).await.is(201);
        }
        let race = [
            rename(&smalt, &a, &format!("{b}/a")),
            rename(&smalt, &b, &format!("{a}/b")),
            dfs(&smalt, &format!("DELETE {empty}")),
            make(&smalt, &format!("{empty}/h")),
        ];
        let replies = join_all(race.map(IntoFuture::into_future)).await;
        assert_eq!(replies[..2].iter().filter(|reply| reply.status == 201).count(), 1);
        let left = paths(list(&smalt, &format!("recursive=true&directory={round}"))).await;
        assert_eq!(left.iter().filter(|path| !path.ends_with('/')).count(), 3, "{left:?}");
    }
}

#[tokio::test]
async fn a_deleted_tree_can_be_restored_until_its_retention_ends_and_then_frees_its_space() {
    let smalt = on_disk("", "blob_soft_delete_days = 2").await;
    let delete =
        async |path| dfs(&smalt, &format!("DELETE {path}?recursive=true")).await.is(200).header("x-ms-deletion-id");
    let undelete = |path, source: String| {
        smalt.blob(&format!("PUT /docs/{path}?comp=undelete")).header("x-ms-undelete-source", source)
    };
    blob::put(&smalt, "a/b/large", vec![1; 300_000]).await.is(201);
    make(&smalt, "a/b/open").await.is(201);
    append(&smalt, "a/b/open", 0, vec![2; 300_000]).await.is(202);
    let first = delete("a").await;
    make(&smalt, "a/new").await.is(201);
    undelete("a", format!("a?deletionid={first}")).await.fails(409, "BlobAlreadyExists");
    let second = delete("a").await;
    let page = blob::list(&smalt, "showonly=deleted&maxresults=1").await;
    let rest = blob::list(&smalt, "showonly=deleted").query("marker", &page.all("NextMarker")[0]).await;
    assert_eq!([page.all("DeletionId"), rest.all("DeletionId")].concat(), [first.clone(), second.clone()]);
    smalt.assert_sound().await;
    undelete("back", format!("a?deletionid={first}")).await.is(200).has("x-ms-resource-type", "directory");
    assert_eq!(all(&smalt).await, ["back/", "back/b/", "back/b/large", "back/b/open"]);
    delete("back").await;
    smalt.clock.advance(3 * 24 * 60 * 60);
    undelete("a", format!("a?deletionid={second}")).await.fails(404, "BlobNotFound");
    smalt.settle().await;
    assert_eq!(smalt.extent_files(), 0);
    smalt.assert_sound().await;
}

#[tokio::test]
async fn an_undelete_leaves_a_live_file_alone_and_drops_an_expiry_that_has_passed() {
    let smalt = on_disk("", "blob_soft_delete_days = 2").await;
    let undelete = || smalt.blob("PUT /docs/f?comp=undelete");
    make(&smalt, "f").header("x-ms-expiry-option", "RelativeToNow").header("x-ms-expiry-time", 60_000).await.is(201);
    undelete().await.is(200);
    dfs(&smalt, "DELETE f").await.is(200);
    smalt.clock.advance(61);
    undelete().await.is(200);
    smalt.settle().await;
    dfs(&smalt, "HEAD f").await.is(200).lacks("x-ms-expiry-time");
}

#[tokio::test]
async fn a_file_expires_wherever_it_has_moved() {
    let smalt = on_disk("", "").await;
    let expiring = |request: crate::harness::Request, time| {
        request.header("x-ms-expiry-option", "RelativeToNow").header("x-ms-expiry-time", time)
    };
    expiring(make(&smalt, "a/f"), 60_000).await.is(201);
    append(&smalt, "a/f", 0, vec![1; 300_000]).query("flush", true).await.is(202);
    expiring(smalt.blob("PUT /docs/a?comp=expiry"), 1000).await.fails(400, "OperationNotSupportedOnDirectory");
    expiring(smalt.blob("PUT /docs/a/f?comp=expiry"), 30_000).await.is(200);
    rename(&smalt, "a/f", "g").await.is(201);
    smalt.blob("HEAD /docs/g").await.has("x-ms-expiry-time", &smalt.date_in(30));
    smalt.clock.advance(31);
    dfs(&smalt, "GET g").await.fails(404, "PathNotFound");
    assert_eq!(all(&smalt).await, ["a/"]);
    smalt.settle().await;
    assert_eq!(smalt.extent_files(), 0);
}

#[tokio::test]
async fn it_works_on_the_secondary_in_strict_mode_and_under_fault_rules() {
    let smalt = super::with_docs(TestServer::with("strict = true\nseed = 1\ngeo_lag = '0s'", LAKE).await).await;
    smalt
        .admin("POST /faults")
        .json(json!({"operation": "Rename Path", "error": "ServerBusy", "afterCommit": true, "times": 1}))
        .await
        .is(200);
    make(&smalt, "a/b/c").await.is(201);
    assert_eq!(rename(&smalt, "a", "z").await.is(503).json()["error"]["code"], "ServerBusy");
    smalt.admin("POST /geo/wait").await.is(200);
    assert_eq!(paths(list(&smalt, "recursive=true").root("/test-secondary")).await, ["z/", "z/b/", "z/b/c"]);
    make(&smalt, "f").root("/test-secondary").await.fails(403, "InsufficientAccountPermissions");
}

#[tokio::test]
async fn a_name_with_a_final_dot_is_the_same_wherever_it_stands() {
    let smalt = start().await;
    make(&smalt, "Acme./a").await.is(201);
    make(&smalt, "Acme/b.").await.is(201);
    assert_eq!(all(&smalt).await, ["Acme/", "Acme/a", "Acme/b"]);
}

#[tokio::test]
async fn a_file_system_may_have_the_name_of_its_account() {
    let smalt = start().await;
    make(&smalt, "f").await.is(201);
    smalt.blob("PUT /test?resource=filesystem").await.is(201);
    for source in ["/test/docs/f", "/test/test/docs/f"] {
        smalt.blob("PUT /test/docs/f?resource=file").await.is(201);
        smalt.blob("PUT /test/g").header("x-ms-rename-source", source).await.is(201);
        smalt.blob("HEAD /test/docs/f").await.is(404);
        assert_eq!(all(&smalt).await, ["f"]);
    }
}

#[tokio::test]
async fn files_and_directories_cannot_pose_as_each_other() {
    let smalt = start().await;
    blob::create(&smalt, "d/", "AppendBlob").await.fails(400, "OperationNotSupportedOnDirectory");
    make(&smalt, "f").header("x-ms-properties", "hdi_isfolder=dHJ1ZQ==").await.is(201);
    smalt.blob("HEAD /docs/f").await.lacks("x-ms-meta-hdi_isfolder");
    make(&smalt, "f").header("x-ms-properties", "k=YQ==,K=Yg==").await.fails(400, "InvalidPropertyName");
    make(&smalt, "f").header("x-ms-properties", "k=DQo=").await.fails(400, "InvalidHeaderValue");
}

#[tokio::test]
async fn no_rename_pushes_a_path_beyond_what_a_request_can_name() {
    for (step, fitting) in [("d".repeat(100), 10), (["d"; 50].join("/"), 5)] {
        let smalt = start().await;
        make(&smalt, "a/file").await.is(201);
        let (mut top, mut next) = ("a", "b");
        for round in 0..=fitting {
            let directory = step.rsplit_once('/').map_or("", |(directory, _)| directory);
            make(&smalt, &format!("{next}/{directory}/")).await.is(201);
            let moved = rename(&smalt, top, &format!("{next}/{step}")).await;
            if round == fitting {
                moved.fails(409, "PathIsTooDeep");
            } else {
                moved.is(201);
                (top, next) = (next, top);
            }
        }
        let deepest = format!("{top}/{}file", format!("{step}/").repeat(fitting));
        dfs(&smalt, &format!("GET {deepest}")).await.is(200);

        // What counts is what the directory holds now.
        dfs(&smalt, &format!("DELETE {top}/{step}/{step}?recursive=true")).await.is(200);
        rename(&smalt, top, &format!("{next}/{step}")).await.is(201);
        smalt.assert_sound().await;
    }
}

#[tokio::test]
async fn a_path_that_was_made_long_stays_within_reach_when_its_directory_moves() {
    let smalt = with_docs(TestServer::with("", &format!("{LAKE}\nblob_soft_delete_days = 1")).await).await;
    make(&smalt, "a/").await.is(201);
    make(&smalt, &format!("a/b/{}", "f".repeat(1019))).await.is(201);
    make(&smalt, "a/").await.is(201);
    rename(&smalt, "a", "abc").await.fails(409, "PathIsTooDeep");
    rename(&smalt, "a/b", "a/bcd").await.fails(409, "PathIsTooDeep");
    rename(&smalt, "a", "ab").await.is(201);

    dfs(&smalt, "DELETE ab?recursive=true").await.is(200);
    let undelete = |to| smalt.blob(&format!("PUT /docs/{to}?comp=undelete")).header("x-ms-undelete-source", "ab");
    make(&smalt, "x/").await.is(201);
    undelete("x/y").await.fails(409, "PathIsTooDeep");
    undelete("xy").await.is(200);
}

#[tokio::test]
async fn a_path_is_not_created_or_deleted_with_a_slash_at_its_end() {
    let smalt = with_paths("d/").await;
    for line in ["PUT e/?resource=directory", "DELETE d/?recursive=true"] {
        dfs(&smalt, line).await.fails(400, "InvalidUri").says("The request URI is invalid.");
    }
}
