//! The files of `$blobchangefeed`. The official reader's tests are in `tests/python`.

use super::DAY;
use crate::blob::put;
use crate::harness::TestServer;

const FEED: &str =
    "containers = ['docs']\nchange_feed_retention_days = 2\nversioning = true\nblob_soft_delete_days = 9";

async fn files(smalt: &TestServer) -> Vec<String> {
    smalt.blob("GET /$blobchangefeed?restype=container&comp=list&include=versions,deleted").await.is(200).all("Name")
}

async fn document(smalt: &TestServer, name: &str) -> serde_json::Value {
    smalt.blob(&format!("GET /$blobchangefeed/{name}")).await.is(200).json()
}

#[tokio::test]
async fn a_change_can_be_read_at_once_and_its_segment_ends_with_its_hour() {
    let smalt = TestServer::with("", FEED).await;
    let (first, manifest, chunk) = (
        "idx/segments/1601/01/01/0000/meta.json",
        "idx/segments/2030/01/01/0000/meta.json",
        "log/00/2030/01/01/0000/00000.avro",
    );
    assert_eq!(files(&smalt).await, [first, "meta/segments.json"]);
    put(&smalt, "early", "").await.is(201);
    assert_eq!(files(&smalt).await, [first, manifest, chunk, "meta/segments.json"]);
    let shown = document(&smalt, manifest).await;
    assert_eq!(
        (&shown["status"], &shown["chunkFilePaths"][0]),
        (&"Publishing".into(), &"$blobchangefeed/log/00/2030/01/01/0000/".into())
    );
    assert_eq!(document(&smalt, "meta/segments.json").await["lastConsumable"], "2030-01-01T01:00:00.000Z");
    let read =
        async || smalt.blob(&format!("GET /$blobchangefeed/{chunk}")).await.has("x-ms-blob-type", "AppendBlob").body;
    let before = read().await;
    put(&smalt, "late", "").await.is(201);
    smalt.settle().await;
    let after = read().await;
    assert!(before.starts_with(b"Obj\x01") && after.starts_with(&before) && after.len() > before.len());
    smalt.clock.advance(3600);
    smalt.settle().await;
    assert_eq!(document(&smalt, manifest).await["status"], "Finalized");
    smalt.assert_sound().await;
}

#[tokio::test]
async fn segments_go_after_their_retention() {
    let smalt = TestServer::with("", FEED).await;
    for (writes, count, wait) in [(true, 4, DAY), (true, 6, DAY + 3600), (false, 4, DAY)] {
        if writes {
            put(&smalt, "a", "").await.is(201);
        }
        smalt.settle().await;
        assert_eq!(files(&smalt).await.len(), count);
        smalt.clock.advance(wait);
    }
    smalt.settle().await;
    assert_eq!(files(&smalt).await.len(), 2);
}

#[tokio::test]
async fn the_feed_is_unlisted_and_can_only_be_read() {
    let smalt = TestServer::with("", FEED).await;
    files(&smalt).await;
    assert_eq!(smalt.blob("GET /?comp=list").await.all("Name"), ["docs"]);
    for line in [
        "PUT /$blobchangefeed/a",
        "DELETE /$blobchangefeed/meta/segments.json",
        "DELETE /$blobchangefeed?restype=container",
    ] {
        smalt.blob(line).header("x-ms-blob-type", "BlockBlob").await.fails(403, "InsufficientAccountPermissions");
    }
    smalt.blob("GET /$blobchangefeed/meta/segments.json").root("/test-secondary").await.is(200);
    TestServer::start().await.blob("GET /$blobchangefeed?restype=container").await.fails(404, "ContainerNotFound");
}
