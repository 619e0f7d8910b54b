//! Incremental Copy Blob.

use super::{create, snapshot, with_container};
use crate::harness::{OTHER_KEY, Request, TestServer};

async fn write(smalt: &TestServer, action: &str, start: u64) {
    let page = smalt.blob("PUT /docs/disk?comp=page").header("x-ms-page-write", action);
    let body = if action == "update" { vec![7; 512] } else { Vec::new() };
    page.header("x-ms-range", format!("bytes={start}-{}", start + 511)).body(body).await.is(201);
}

#[tokio::test]
async fn each_copy_makes_a_snapshot_that_differs_from_the_last_as_the_sources_do() {
    for account in ["test", "other"] {
        let smalt = with_container().await;
        let there = |line: &str| -> Request {
            if account == "test" {
                smalt.blob(line)
            } else {
                smalt.blob(line).root("/other").signed_by("other", OTHER_KEY)
            }
        };
        there("PUT /vault?restype=container").await.is(201);
        smalt.blob("PUT /docs?restype=container&comp=acl").header("x-ms-blob-public-access", "blob").await.is(200);
        let new_disk = |name| create(&smalt, name, "PageBlob").header("x-ms-blob-content-length", 2048);
        let copy = |name: &str, taken: &str| {
            let source = format!("http://{}/test/docs/{name}?snapshot={taken}", smalt.address("Blob"));
            there("PUT /vault/disk?comp=incrementalcopy").header("x-ms-copy-source", source)
        };
        new_disk("disk").await.is(201);
        write(&smalt, "update", 0).await;
        let first = snapshot(&smalt, "disk").await;
        write(&smalt, "clear", 0).await;
        write(&smalt, "update", 1024).await;
        let (second, mut made) = (snapshot(&smalt, "disk").await, Vec::new());
        copy("disk", "").await.fails(409, "IncrementalCopySourceMustBeSnapshot");
        for taken in [&first, &second] {
            copy("disk", taken).await.is(202).has("x-ms-copy-status", "pending");
            let shown =
                there("HEAD /vault/disk").await.has("x-ms-incremental-copy", "true").has("x-ms-copy-status", "success");
            made.push(shown.header("x-ms-copy-destination-snapshot"));
        }
        assert_eq!(there("GET /vault/disk").query("snapshot", &made[0]).await.is(200).body[511..513], [7, 0]);
        let difference =
            there("GET /vault/disk?comp=pagelist").query("snapshot", &made[1]).query("prevsnapshot", &made[0]);
        difference.await.says("<ClearRange><Start>0</Start><End>511</End></ClearRange><PageRange><Start>1024</Start>");
        for line in ["GET /vault/disk", "PUT /vault/disk?comp=metadata", "PUT /vault/disk?comp=snapshot"] {
            there(line).await.fails(409, "OperationNotAllowedOnIncrementalCopyBlob");
        }
        copy("disk", &first).await.fails(409, "IncrementalCopyOfEarlierSnapshotNotAllowed");
        for (name, code) in [("another", "IncrementalCopyBlobMismatch"), ("disk", "BlobOverwritten")] {
            new_disk(name).await.is(201);
            copy(name, &snapshot(&smalt, name).await).await.fails(409, code);
        }
        smalt.assert_sound().await;
        there("DELETE /vault/disk").header("x-ms-delete-snapshots", "include").await.is(202);
        smalt.assert_sound().await;
    }
}
