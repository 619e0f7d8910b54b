//! Text that looks like a path, markup or an escape comes back as it went in, or is refused as Azure refuses it.

use quick_xml::escape::{escape, unescape};
use serde_json::json;

use crate::harness::{Reply, TestServer, encode};
use crate::{blob, table};

const TEXTS: [&str; 12] = [
    "../../up",
    "it's \"so\"",
    "<a>&amp;]]>",
    "two\r\nlines",
    "nul\0",
    "100%2F%",
    "\u{1f980}\u{e000}",
    " spaced ",
    "a+b=c;d",
    "'; DROP TABLE kv; --",
    "\u{202e}rtl",
    "$(x)`y`",
];

fn has_control(text: &str) -> bool {
    text.contains(char::is_control)
}

fn texts(reply: &Reply, element: &str) -> Vec<String> {
    reply.all(element).iter().map(|text| unescape(text).unwrap().into_owned()).collect()
}

#[tokio::test]
async fn in_a_blobs_name_and_metadata() {
    let smalt = TestServer::on_disk().await;
    smalt.blob("PUT /docs?restype=container").await.is(201);
    for text in TEXTS {
        let put = blob::put(&smalt, &encode(text), text.repeat(300_000 / text.len())).await;
        if has_control(text) {
            put.fails(400, "InvalidUri");
            continue;
        }
        put.is(201);
        assert!(
            smalt.blob(&format!("GET /docs/{}", encode(text))).await.is(200).text()
                == text.repeat(300_000 / text.len())
        );
        let list = || smalt.blob("GET /docs?restype=container&comp=list&include=metadata").query("prefix", text);
        assert_eq!(texts(&list().await, "Name"), [text]);

        let set =
            smalt.blob(&format!("PUT /docs/{}?comp=metadata", encode(text))).header("x-ms-meta-m", text.trim()).await;
        if text.is_ascii() {
            set.is(200);
            assert_eq!(texts(&list().await, "m"), [text.trim()]);
        } else {
            set.fails(400, "InvalidMetadata");
        }
    }
    assert_eq!(smalt.extent_files(), TEXTS.iter().filter(|text| !has_control(text)).count());
}

#[tokio::test]
async fn in_an_entitys_keys_and_values_and_in_a_filter() {
    let smalt = table::with_table().await;
    for (number, text) in TEXTS.into_iter().enumerate() {
        let literal = format!("'{}'", text.replace('\'', "''"));
        smalt
            .table("POST /people")
            .json(json!({ "PartitionKey": "p", "RowKey": number.to_string(), "Text": text }))
            .await
            .is(201);
        let found = smalt.table("GET /people").query("$filter", format!("Text eq {literal}")).await.is(200).json();
        assert_eq!((&found["value"][0]["Text"], found["value"].get(1)), (&json!(text), None));

        let insert = table::insert(&smalt, text, text).await;
        if has_control(text) || text.contains('/') {
            insert.fails(400, "OutOfRangeInput");
            continue;
        }
        insert.is(201);
        let read = smalt.table(&format!("GET /people(PartitionKey={0},RowKey={0})", encode(&literal))).await.is(200);
        assert_eq!(read.json()["RowKey"], text);
    }
}

#[tokio::test]
async fn in_a_message() {
    let smalt = TestServer::start().await;
    smalt.queue("PUT /jobs").await.is(201);
    for text in TEXTS {
        let body =
            format!("<QueueMessage><MessageText>{}</MessageText></QueueMessage>", escape(text).replace('\r', "&#xD;"));
        let put = smalt.queue("POST /jobs/messages").body(body).await;
        if text.contains('\0') {
            put.fails(400, "InvalidXmlDocument");
            continue;
        }
        put.is(201);
        assert_eq!(texts(&smalt.queue("GET /jobs/messages").await.is(200), "MessageText"), [text]);
    }
}
