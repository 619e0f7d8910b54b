//! Snapshots, versions, soft delete and immutability.

use super::{list, pattern, put, read, snapshot, stage, with_container, with_docs};
use crate::harness::TestServer;

const DAY: u64 = 86_400;

fn retain(smalt: &TestServer, policy: &str) -> crate::harness::Request {
    let body = format!(
        "<StorageServiceProperties><DeleteRetentionPolicy>{policy}</DeleteRetentionPolicy></StorageServiceProperties>"
    );
    smalt.blob("PUT /?restype=service&comp=properties").body(body)
}

#[tokio::test]
async fn a_snapshot_is_read_only_and_must_be_deleted_on_purpose() {
    let smalt = with_container().await;
    put(&smalt, "a", "old").await.is(201);
    let old = format!("a?snapshot={}", snapshot(&smalt, "a").await);
    put(&smalt, "a", "new").await.is(201);
    assert_eq!(read(&smalt, &old).await, "old");
    put(&smalt, &old, "x").await.fails(400, "InvalidQueryParameterValue");
    smalt.blob("DELETE /docs/a").await.fails(409, "SnapshotsPresent");
    smalt.blob("DELETE /docs/a").header("x-ms-delete-snapshots", "only").await.is(202);
    smalt.blob(&format!("GET /docs/{old}")).await.fails(404, "BlobNotFound");
    assert_eq!(read(&smalt, "a").await, "new");
}

#[tokio::test]
async fn with_versioning_writes_and_deletes_keep_the_past() {
    let smalt = with_docs(TestServer::with("", "versioning = true").await).await;
    let mut versions = Vec::new();
    for write in [put(&smalt, "a", "one"), put(&smalt, "a", "two"), smalt.blob("PUT /docs/a?comp=metadata")] {
        versions.push(write.await.header("x-ms-version-id"));
    }
    let at = |method: &str, index: usize| smalt.blob(&format!("{method} /docs/a?versionid={}", versions[index]));
    at("GET", 2).await.has("x-ms-is-current-version", "true");
    at("DELETE", 2).await.fails(403, "OperationNotAllowedOnRootBlob");
    smalt.blob("DELETE /docs/a").await.is(202);
    at("DELETE", 1).await.is(202);

    smalt.blob("GET /docs/a").await.is(404);
    assert_eq!([at("GET", 0).await.text(), at("GET", 2).await.text()], ["one", "two"]);
    assert_eq!(list(&smalt, "include=versions").await.all("VersionId"), [&*versions[0], &versions[2]]);
    assert_eq!(list(&smalt, "include=deletedwithversions").await.all("HasVersionsOnly"), ["true"]);
    assert_eq!(list(&smalt, "").await.all("Name"), [""; 0]);
}

#[tokio::test]
async fn soft_deleted_data_can_be_restored_until_its_retention_runs_out_by_itself() {
    let smalt = with_docs(TestServer::on_disk().await).await;
    retain(&smalt, "<Enabled>true</Enabled><Days>2</Days>").await.is(202);
    for size in [300_000, 400_000] {
        put(&smalt, "a", pattern(size)).await.is(201);
    }
    smalt.blob("DELETE /docs/a").await.has("x-ms-delete-type-permanent", "false");
    smalt.blob("GET /docs/a").await.is(404);
    assert_eq!(list(&smalt, "include=deleted,snapshots").await.all("RemainingRetentionDays"), ["1", "1"]);
    smalt.blob("PUT /docs/a?comp=undelete").await.is(200);
    assert_eq!(list(&smalt, "include=snapshots").await.all("Content-Length"), ["300000", "400000"]);

    smalt.clock.advance(DAY);
    smalt.blob("DELETE /docs/a").header("x-ms-delete-snapshots", "include").await.is(202);
    stage(&smalt, "never-committed", "AAAA").body(pattern(300_000)).await.is(201);
    for (days, files) in [(1, 3), (1, 1), (5, 0)] {
        smalt.clock.advance(days * DAY + 1);
        smalt.settle().await;
        assert_eq!(smalt.extent_files(), files);
    }
    smalt.blob("PUT /docs/a?comp=undelete").await.fails(404, "BlobNotFound");
}

#[tokio::test]
async fn a_soft_deleted_snapshot_can_be_purged_if_the_account_allows_it() {
    let smalt = with_docs(TestServer::with("", "blob_soft_delete_days = 3").await).await;
    smalt.blob("GET /?restype=service&comp=properties").await.says("<Days>3</Days>");
    put(&smalt, "a", "x").await.is(201);
    let delete = smalt.blob("DELETE /docs/a").query("snapshot", snapshot(&smalt, "a").await);
    let purge = || delete.clone().query("deletetype", "permanent");
    purge().await.is(409);
    retain(&smalt, "<Enabled>true</Enabled><Days>1</Days><AllowPermanentDelete>true</AllowPermanentDelete>")
        .await
        .is(202);
    purge().await.is(409);
    delete.clone().await.is(202);
    purge().await.is(202);
    assert_eq!(list(&smalt, "include=deleted,snapshots").await.all("Name"), ["a"]);
}

#[tokio::test]
async fn a_policy_or_a_legal_hold_protects_a_blob_and_its_container() {
    let smalt = with_container().await;
    put(&smalt, "a", "x").header("x-ms-legal-hold", true).await.is(201);
    let refusals = async |code| {
        for request in [
            smalt.blob("DELETE /docs/a"),
            smalt.blob("PUT /docs/a?comp=metadata"),
            put(&smalt, "a", "y"),
            smalt.blob("DELETE /docs?restype=container"),
        ] {
            request.await.fails(409, code);
        }
    };
    refusals("BlobImmutableDueToLegalHold").await;
    let policy = |seconds, mode| {
        let request = smalt.blob("PUT /docs/a?comp=immutabilityPolicies").header("x-ms-immutability-policy-mode", mode);
        request.header("x-ms-immutability-policy-until-date", smalt.date_in(seconds))
    };
    policy(100, "Locked").await.has("x-ms-immutability-policy-mode", "locked");
    smalt.blob("PUT /docs/a?comp=legalhold").header("x-ms-legal-hold", false).await.is(200);
    refusals("BlobImmutableDueToPolicy").await;
    for weaker in
        [policy(50, "Locked"), policy(200, "Unlocked"), smalt.blob("DELETE /docs/a?comp=immutabilityPolicies")]
    {
        weaker.await.is(409);
    }
    smalt.clock.advance(100);
    smalt.blob("DELETE /docs/a").await.is(202);
    smalt.blob("DELETE /docs?restype=container").await.is(202);
}

#[tokio::test]
async fn a_hold_on_an_aborted_copy_can_be_lifted() {
    let smalt = with_docs(TestServer::with("strictness = { pending_copies = true }", "").await).await;
    put(&smalt, "a", "x").await.is(201);
    let copy =
        smalt.blob("PUT /docs/b").header("x-ms-copy-source", format!("http://{}/test/docs/a", smalt.address("Blob")));
    let id = copy.header("x-ms-legal-hold", true).await.is(202).header("x-ms-copy-id");
    smalt.blob("PUT /docs/b?comp=copy").query("copyid", id).header("x-ms-copy-action", "abort").await.is(204);
    smalt.blob("DELETE /docs?restype=container").await.fails(409, "BlobImmutableDueToLegalHold");
    smalt.blob("PUT /docs/b?comp=legalhold").header("x-ms-legal-hold", false).await.is(200);
    smalt.blob("DELETE /docs?restype=container").await.is(202);
}

#[tokio::test]
async fn a_history_too_large_for_one_commit_is_deleted_restored_and_expired_whole() {
    const SNAPSHOTS: usize = 400;
    let smalt = with_docs(TestServer::on_disk().await).await;
    retain(&smalt, "<Enabled>true</Enabled><Days>1</Days>").await.is(202);
    put(&smalt, "a", pattern(300_000)).header("x-ms-meta-large", "m".repeat(8000)).await.is(201);
    let mut last = String::new();
    for _ in 0..SNAPSHOTS {
        last = snapshot(&smalt, "a").await;
    }
    let count = async |include| list(&smalt, &format!("include={include}")).await.is(200).all("Name").len();
    let delete = || smalt.blob("DELETE /docs/a").header("x-ms-delete-snapshots", "include");
    for held in [format!("&snapshot={last}"), String::new()] {
        let hold = smalt.blob(&format!("PUT /docs/a?comp=legalhold{held}"));
        hold.clone().header("x-ms-legal-hold", true).await.is(200);
        delete().await.fails(409, "BlobImmutableDueToLegalHold");
        assert_eq!(count("snapshots").await, SNAPSHOTS + 1);
        hold.header("x-ms-legal-hold", false).await.is(200);
    }
    delete().await.is(202);
    assert_eq!([count("snapshots").await, count("snapshots,deleted").await], [0, SNAPSHOTS + 1]);
    smalt.blob("PUT /docs/a?comp=undelete").await.is(200);
    assert_eq!(count("snapshots").await, SNAPSHOTS + 1);

    delete().await.is(202);
    smalt.clock.advance(DAY + 1);
    smalt.settle().await;
    assert_eq!(smalt.extent_files(), 0);
    smalt.assert_sound().await;
}
