mod batches;
mod blocks;
mod checksums;
mod containers;
mod copies;
mod encryption;
mod guards;
mod history;
mod incremental_copies;
mod listing;
mod pages;
mod properties;
mod reference;
mod renames;
mod signatures;
mod versions;

use crate::harness::{Request, TestServer};

/// A server with the empty container `docs`.
pub async fn with_container() -> TestServer {
    with_docs(TestServer::start().await).await
}

pub async fn with_docs(smalt: TestServer) -> TestServer {
    smalt.blob("PUT /docs?restype=container").await.is(201);
    smalt
}

pub fn create(smalt: &TestServer, name: &str, kind: &str) -> Request {
    smalt.blob(&format!("PUT /docs/{name}")).header("x-ms-blob-type", kind)
}

pub fn put(smalt: &TestServer, name: &str, body: impl Into<Vec<u8>>) -> Request {
    create(smalt, name, "BlockBlob").body(body)
}

pub async fn read(smalt: &TestServer, name: &str) -> String {
    smalt.blob(&format!("GET /docs/{name}")).await.is(200).text()
}

pub fn list(smalt: &TestServer, query: &str) -> Request {
    smalt.blob(&format!("GET /docs?restype=container&comp=list&{query}"))
}

/// A SAS for one blob of `docs`.
pub fn blob_sas(name: &str, permissions: &str) -> crate::auth::Sas {
    let fields = [("sv", "2026-10-06"), ("sr", "b"), ("se", "2031-01-01"), ("sp", permissions)];
    let layout = "sp st se R si sip spr sv sr - ses rscc rscd rsce rscl rsct";
    crate::auth::sas(layout, &format!("/blob/test/docs/{name}"), &fields)
}

/// The ids in these tests are four letters, which are base64 as they are.
fn stage(smalt: &TestServer, name: &str, id: &str) -> Request {
    smalt.blob(&format!("PUT /docs/{name}?comp=block")).query("blockid", id)
}

/// Commits blocks, each written as `Latest:AAAA`.
fn commit(smalt: &TestServer, name: &str, blocks: &str) -> Request {
    let blocks = blocks.split_whitespace().filter_map(|block| block.split_once(':'));
    let list: String = blocks.map(|(source, id)| format!("<{source}>{id}</{source}>")).collect();
    smalt.blob(&format!("PUT /docs/{name}?comp=blocklist")).body(format!("<BlockList>{list}</BlockList>"))
}

async fn snapshot(smalt: &TestServer, name: &str) -> String {
    smalt.blob(&format!("PUT /docs/{name}?comp=snapshot")).await.is(201).header("x-ms-snapshot")
}

/// Bytes in which no two chunks are alike.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

pub fn batch(smalt: &TestServer, scope: &str, requests: &[Request]) -> Request {
    let part = |(index, request): (_, &Request)| {
        format!("--b=1\r\nContent-Type: application/http\r\nContent-ID: {index}\r\n\r\n{}\r\n", request.head())
    };
    let body = requests.iter().enumerate().map(part).collect::<String>() + "--b=1--";
    smalt.blob(&format!("POST {scope}comp=batch")).header("Content-Type", "multipart/mixed; boundary=b=1").body(body)
}
