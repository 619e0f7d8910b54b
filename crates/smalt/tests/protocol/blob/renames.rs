//! Rename Container.

use super::{put, with_container};
use crate::harness::{Request, TestServer};
use crate::roles::identity;

fn rename(smalt: &TestServer, old: &str, new: &str) -> Request {
    smalt.blob(&format!("PUT /{new}?restype=container&comp=rename")).header("x-ms-source-container-name", old)
}

#[tokio::test]
async fn a_container_takes_its_blobs_to_a_free_name() {
    let smalt = with_container().await;
    put(&smalt, "a", "text").await.is(201);
    let lease = smalt.blob("PUT /docs?restype=container&comp=lease").header("x-ms-lease-action", "acquire");
    let id = lease.header("x-ms-lease-duration", -1).await.header("x-ms-lease-id");
    rename(&smalt, "docs", "papers").await.fails(412, "LeaseIdMissing");
    rename(&smalt, "docs", "docs").header("x-ms-source-lease-id", &id).await.fails(409, "ContainerAlreadyExists");
    rename(&smalt, "docs", "papers").header("x-ms-source-lease-id", &id).await.is(200);
    rename(&smalt, "docs", "again").await.fails(404, "ContainerNotFound");
    rename(&smalt, "papers", "$root").await.is(400);
    smalt.blob("GET /papers/a").await.says("text");
    smalt.blob("GET /papers?restype=container").await.has("x-ms-lease-state", "available");
    smalt.blob("GET /docs/a").await.fails(404, "ContainerNotFound");
    smalt.assert_sound().await;
}

#[tokio::test]
async fn a_role_on_the_new_name_does_not_reach_the_old() {
    let on = |container| ("Storage Blob Data Owner", container);
    let identities =
        identity("one", &[on("test/blob/mine")]) + &identity("both", &[on("test/blob/mine"), on("test/blob/docs")]);
    let smalt = TestServer::in_folder(tempfile::tempdir().unwrap(), &identities, "containers = ['docs']").await;
    for (name, status) in [("one", 403), ("both", 200)] {
        rename(&smalt, "docs", "mine").bearer(&smalt.token(name).await).await.is(status);
    }
}
