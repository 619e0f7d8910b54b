use super::{create, fill, insert, keys_of, next_page, with_table};
use crate::harness::TestServer;

const PARTITION: &str = "x-ms-continuation-NextPartitionKey";
const ROW: &str = "x-ms-continuation-NextRowKey";

#[tokio::test]
async fn a_page_holds_1000_and_the_last_has_no_token() {
    let smalt = with_table().await;
    fill(&smalt, "Smith", 2000).await;
    let first = smalt.table("GET /people").await.has(PARTITION, "1!8!U21pdGg-").has(ROW, "1!8!MTAwMA--");
    let last = next_page(smalt.table("GET /people"), &first).unwrap().await.lacks(PARTITION).lacks(ROW);
    assert_eq!((keys_of(&first).len(), keys_of(&last).len()), (1000, 1000));
    smalt.table("GET /people?$top=5").query("$filter", "n lt 5").await.lacks(PARTITION);
}

#[tokio::test]
async fn top_and_tokens_are_checked() {
    let smalt = with_table().await;
    for (partition, row) in [("", ""), ("Smith", ""), ("Smith", "b")] {
        insert(&smalt, partition, row).await.is(201);
    }
    assert_eq!(keys_of(&smalt.table("GET /people?NextPartitionKey=1!8!U21pdGg-").await), ["Smith/", "Smith/b"]);
    assert_eq!(keys_of(&smalt.table("GET /people?$top=0").await), [""; 0]);
    smalt.table("GET /people?$top=1").await.has(ROW, "1!0!");
    for query in [
        "$top=1001",
        "$top=-1",
        "$top=x",
        "NextPartitionKey=Smith",
        "NextPartitionKey=1!0!&NextRowKey=",
        "NextRowKey=1!0!",
    ] {
        smalt.table(&format!("GET /people?{query}")).await.fails(400, "InvalidInput");
    }
}

#[tokio::test]
async fn a_token_survives_a_restart() {
    let smalt = TestServer::on_disk().await;
    create(&smalt, "people").await.is(201);
    fill(&smalt, "p", 3).await;
    let first = smalt.table("GET /people?$top=2").await;
    let smalt = smalt.restart().await;
    assert_eq!(keys_of(&next_page(smalt.table("GET /people"), &first).unwrap().await), ["p/0002"]);
}

#[tokio::test]
async fn after_five_seconds_a_page_ends_with_a_token_even_if_it_is_empty() {
    let smalt = with_table().await;
    fill(&smalt, "p", 300).await;
    smalt.clock.tick_per_reading(1000);
    let query = || smalt.table("GET /people").query("$filter", "n eq 299");
    let mut pages = vec![query().await.is(200)];
    while let Some(next) = next_page(query(), pages.last().unwrap()) {
        pages.push(next.await.is(200));
    }
    // The clock is read every 16 rows, so five seconds are 80 of them, or 64 if the deadline looks at it meanwhile.
    assert!((4..=5).contains(&pages.len()));
    assert_eq!(keys_of(&pages.pop().unwrap()), ["p/0299"]);
    assert!(pages.iter().all(|page| keys_of(page).is_empty()));
}

#[tokio::test]
async fn under_a_short_timeout_a_page_ends_in_time_to_be_answered() {
    let smalt = with_table().await;
    fill(&smalt, "p", 1000).await;
    smalt.clock.tick_per_reading(50);
    let page = smalt.table("GET /people?timeout=1").await.is(200);
    assert!((1..1000).contains(&keys_of(&page).len()) && page.find(ROW).is_some());
}

#[tokio::test]
async fn a_filter_on_the_keys_seeks() {
    let smalt = with_table().await;
    for partition in ["a", "b", "c"] {
        fill(&smalt, partition, 200).await;
    }
    // There is time for 16 rows only, so a query that scanned would end with a token.
    smalt.clock.tick_per_reading(5000);
    for (filter, expected) in [
        ("PartitionKey eq 'c' and RowKey eq '0150'", &["c/0150"][..]),
        ("PartitionKey eq 'b' and RowKey gt '0197'", &["b/0198", "b/0199"]),
        ("PartitionKey eq 'c' and RowKey eq '0199' or PartitionKey eq 'a' and RowKey lt '0001'", &["a/0000", "c/0199"]),
        (
            "(PartitionKey eq 'a' or PartitionKey eq 'c') and (RowKey eq '0007' or RowKey eq '0190') and n gt 7",
            &["a/0190", "c/0190"],
        ),
        ("not (PartitionKey lt 'b' or RowKey ne '0100')", &["b/0100", "c/0100"]),
        ("RowKey eq '0100'", &["a/0100", "b/0100", "c/0100"]),
        ("PartitionKey gt 'a' and PartitionKey lt 'b'", &[]),
    ] {
        assert_eq!(keys_of(&smalt.table("GET /people").query("$filter", filter).await.lacks(PARTITION)), expected);
    }
}

#[tokio::test]
async fn a_page_of_large_entities_ends_at_a_size() {
    let smalt = with_table().await;
    let body = serde_json::Value::Object((0..15).map(|n| (format!("p{n}"), "x".repeat(32_768).into())).collect());
    for row in 0..20 {
        smalt.table(&format!("PUT /people(PartitionKey='p',RowKey='{row}')")).json(&body).await.is(204);
    }
    let first = smalt.table("GET /people").await;
    let second = next_page(smalt.table("GET /people"), &first).unwrap().await;
    assert_eq!(keys_of(&first).len() + keys_of(&second).len(), 20);
}
