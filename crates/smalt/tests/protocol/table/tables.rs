use serde_json::json;

use super::{create, fill, keys_of, with_table};
use crate::harness::TestServer;

#[tokio::test]
async fn names_ignore_case_but_keep_it() {
    let smalt = TestServer::start().await;
    create(&smalt, "People").await.is(201);
    create(&smalt, "PEOPLE").await.fails(409, "TableAlreadyExists");
    smalt.table("GET /people()").await.is(200);
    assert_eq!(smalt.table("GET /Tables").await.json()["value"], json!([{ "TableName": "People" }]));
    smalt.table("DELETE /Tables('peoplE')").await.is(204);
    smalt.table("DELETE /Tables('People')").await.fails(404, "ResourceNotFound");
    smalt.table("GET /people()").await.fails(404, "TableNotFound");
}

#[tokio::test]
async fn a_bad_name_gets_the_error_for_its_fault() {
    let smalt = TestServer::start().await;
    for (name, code) in [
        ("ab", "OutOfRangeInput"),
        (&"a".repeat(64), "OutOfRangeInput"),
        ("1abc", "InvalidResourceName"),
        ("a-b", "InvalidResourceName"),
        ("tables", "InvalidInput"),
    ] {
        create(&smalt, name).await.fails(400, code);
    }
    create(&smalt, &"a".repeat(63)).await.is(201);
}

#[tokio::test]
async fn a_small_table_can_be_created_again_at_once_and_is_empty() {
    let smalt = with_table().await;
    fill(&smalt, "p", 1200).await;
    smalt.table("DELETE /Tables('people')").await.is(204);
    create(&smalt, "people").await.is(201);
    assert_eq!(keys_of(&smalt.table("GET /people").await), [""; 0]);
    smalt.table("GET /people(PartitionKey='p',RowKey='0001')").await.fails(404, "ResourceNotFound");
}

#[tokio::test]
async fn a_large_table_keeps_its_name_until_it_is_swept_even_across_a_restart() {
    let smalt = TestServer::on_disk().await;
    create(&smalt, "people").await.is(201);
    fill(&smalt, "p", 6000).await;
    smalt.table("DELETE /Tables('people')").await.is(204);
    let smalt = smalt.restart().await;
    create(&smalt, "people").await.fails(409, "TableBeingDeleted");
    smalt.table("GET /people").await.fails(404, "TableNotFound");
    smalt.settle().await;
    create(&smalt, "people").await.is(201);
}

#[tokio::test]
async fn tables_are_paged_by_size_and_by_time() {
    const NEXT: &str = "x-ms-continuation-NextTableName";
    let smalt = TestServer::start().await;
    for number in 0..40 {
        create(&smalt, &format!("t{number:02}")).await.is(201);
    }
    let first = smalt.table("GET /Tables?$top=39").await;
    let last = smalt.table("GET /Tables?$top=39").query("NextTableName", first.header(NEXT)).await.lacks(NEXT);
    assert_eq!(last.json()["value"], json!([{ "TableName": "t39" }]));
    smalt.table("GET /Tables?NextTableName=t39").await.fails(400, "InvalidInput");

    smalt.clock.tick_per_reading(5000);
    let slow = smalt.table("GET /Tables").query("$filter", "TableName eq 't39'").await.is(200);
    assert_eq!((&slow.json()["value"], slow.find(NEXT).is_some()), (&json!([]), true));
}
