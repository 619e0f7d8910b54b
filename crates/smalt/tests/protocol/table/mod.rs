mod batches;
mod entities;
mod filters;
mod model;
mod paging;
mod tables;

use serde_json::json;

use crate::harness::{Reply, Request, TestServer};

pub fn create(smalt: &TestServer, name: &str) -> Request {
    smalt.table("POST /Tables").json(json!({ "TableName": name }))
}

/// A server with the empty table `people`.
pub async fn with_table() -> TestServer {
    let smalt = TestServer::start().await;
    create(&smalt, "people").await.is(201);
    smalt
}

pub fn insert(smalt: &TestServer, partition: &str, row: &str) -> Request {
    smalt.table("POST /people").json(json!({ "PartitionKey": partition, "RowKey": row }))
}

/// A change set of `(request line and any headers, body)`.
pub fn batch(smalt: &TestServer, operations: impl IntoIterator<Item = (String, String)>) -> Request {
    let part = |(head, body): (String, String)| {
        let (line, headers) = head.split_once('\n').unwrap_or((&head, "Accept: application/json"));
        format!(
            "--set\r\nContent-Type: application/http\r\n\r\n{} HTTP/1.1\r\n{headers}\r\n\r\n{body}\r\n",
            line.replacen(" /", " http://host/test/", 1)
        )
    };
    let parts: String = operations.into_iter().map(part).collect();
    let body = format!("--all\r\nContent-Type: multipart/mixed; boundary=set\r\n\r\n{parts}--set--\r\n--all--\r\n");
    smalt.table("POST /$batch").header("Content-Type", "multipart/mixed; boundary=all").body(body)
}

/// Adds the rows `0000` and on to a partition, each with its number as `n`.
pub async fn fill(smalt: &TestServer, partition: &str, count: usize) {
    let row = |n| {
        ("POST /people".into(), json!({ "PartitionKey": partition, "RowKey": format!("{n:04}"), "n": n }).to_string())
    };
    for first in (0..count).step_by(100) {
        assert_eq!(batch(smalt, (first..count.min(first + 100)).map(row)).await.part_statuses()[0], 201);
    }
}

#[track_caller]
pub fn keys_of(reply: &Reply) -> Vec<String> {
    let key = |entity: &serde_json::Value| {
        format!("{}/{}", entity["PartitionKey"].as_str().unwrap(), entity["RowKey"].as_str().unwrap())
    };
    reply.json()["value"].as_array().unwrap_or_else(|| panic!("{}", reply.text())).iter().map(key).collect()
}

/// The query that goes on after a page, unless that was the last.
pub fn next_page(query: Request, page: &Reply) -> Option<Request> {
    let partition = page.find("x-ms-continuation-NextPartitionKey")?;
    Some(query.query("NextPartitionKey", partition).query("NextRowKey", page.header("x-ms-continuation-NextRowKey")))
}
