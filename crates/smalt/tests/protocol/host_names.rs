//! Any service's port serves the service that a host names.

use crate::access::fill;
use crate::auth::account_sas;
use crate::harness::{Reply, Request, TestServer, encode};

/// A host-style request to the port of `service`.
fn named(smalt: &TestServer, service: fn(&TestServer, &str) -> Request, host: &str, line: &str) -> Request {
    let request = service(smalt, line);
    let port = request.head().lines().find_map(|line| Some(line.strip_prefix("Host: 127.0.0.1")?.to_owned())).unwrap();
    request.root("").header("Host", format!("{host}.localhost{port}")).sas(&account_sas("bfqt", "sco", "rwlc"))
}

#[tokio::test]
async fn each_port_serves_each_service() {
    let smalt = fill(TestServer::start().await).await;
    for port in [TestServer::blob, TestServer::file, TestServer::queue, TestServer::table] {
        named(&smalt, port, "test.blob", "GET /docs/a").await.is(200).has("x-ms-blob-type", "BlockBlob");
        named(&smalt, port, "test-secondary.DFS", "GET /docs?resource=filesystem&recursive=true")
            .await
            .is(200)
            .says("paths");
        named(&smalt, port, "test.file", "GET /docs/a").await.is(200).has("x-ms-type", "File");
        named(&smalt, port, "test.queue", "GET /?comp=list").await.is(200).says("<Queues>");
        named(&smalt, port, "test.table", "GET /Tables")
            .header("Accept", "application/json")
            .await
            .is(200)
            .says("TableName");
    }
}

#[tokio::test]
async fn metadata_keeps_its_case_on_tables_port_or_is_refused() {
    use tokio::io::AsyncWriteExt;

    let smalt = fill(TestServer::start().await).await;
    let set =
        named(&smalt, TestServer::table, "test.blob", "PUT /docs/a?comp=metadata").header("x-ms-meta-MixedCase", "a");
    set.clone().await.is(200);
    smalt.blob("HEAD /docs/a").await.has("x-ms-meta-MixedCase", "a");

    let mut connection = smalt.table("GET /Tables('missing')").open().await;
    Reply::head(&mut connection).await.with_body(&mut connection).await.is(404);
    connection.write_all(set.head().as_bytes()).await.unwrap();
    Reply::head(&mut connection).await.fails(400, "InvalidUri");
}

#[tokio::test]
async fn a_copy_reads_the_service_that_its_source_names() {
    let smalt = fill(TestServer::start().await).await;
    crate::file::put(&smalt, "only", "a file").await.is(201);
    let sas =
        String::from_iter(account_sas("bf", "o", "r").iter().map(|(name, value)| format!("{name}={}&", encode(value))));
    let source =
        |host, name| format!("http://test.{host}.localhost:{}/docs/{name}?{sas}", smalt.address("Blob").port());
    named(&smalt, TestServer::blob, "test.blob", "PUT /docs/copy")
        .header("x-ms-copy-source", source("file", "only"))
        .await
        .is(202);
    named(&smalt, TestServer::blob, "test.file", "PUT /docs/back")
        .header("x-ms-copy-source", source("blob", "copy"))
        .await
        .is(202);
    smalt.file("GET /docs/back").await.is(200).says("a file");
}
