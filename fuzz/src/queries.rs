//! Targets for Query Blob Contents: its SQL, and its readers of records.

use std::sync::Arc;

use base64::prelude::*;
use bytes::Bytes;
use quick_xml::escape::escape;
use smalt_query::{Query, Sink};

use crate::Target;

const CSV: &str = "<Type>csv</Type><DelimitedTextConfiguration><HasHeaders>true</HasHeaders><EscapeChar>\\</EscapeChar></DelimitedTextConfiguration>";
const JSON: &str = "<Type>json</Type>";
const ARROW: &str = "<Type>arrow</Type><ArrowConfiguration><Schema><Field><Type>decimal</Type><Precision>4</Precision></Field></Schema></ArrowConfiguration>";
const ROWS: &[u8] =
    "\u{feff}n,when,word\r\n7,2020-02-29T23:59:59.5+05:30,\"é, \"\"\\\"\"\n-9223372036854775808,9999T,\n".as_bytes();
const DOCUMENTS: &[u8] = br#"{"n": 1.5e3, "when": "0000T", "word": ["a", {"b": null}]} [1, true]"#;
/// Two rows, with a number and a list of texts.
const PARQUET: &str = "UEFSMRUEFRAVFEwVAhUAEgAACBwBAAAAAAAAABUGFQoVClwVBBUCFQQVEBUEFQASHAAAAAMBAQIAFQQVChUOTBUCFQASAAAFEAEA\
    AABhFQYVEBUQXBUEFQIVBBUQFQYVBBIcAAAABAADBwABAgAVBBlcNQAYBnNjaGVtYRUEABUEJQIYAW4ANQIYAXcVAhUGTDwAAAA1\
    BBgEbGlzdBUCABUMJQIYB2VsZW1lbnQlAEwcAAAAFgQZHBksJgAcFQQZNQAGEBkYAW4VAhYEFmYWaiY4JggpLBUEFQAVAgAVABUQ\
    FQIAPCkGGSYCAgAAACYAHBUMGTUABhAZOAF3BGxpc3QHZWxlbWVudBUCFgQWZhZqJpwBJnIpLBUEFQAVAgAVABUQFQIAPBYCGSYE\
    ABlGAAIAAgAAABbMARYEJggW1AEAKCBwYXJxdWV0LWNwcC1hcnJvdyB2ZXJzaW9uIDI3LjAuMBksHAAAHAAAAP4AAABQQVIx";

struct Nowhere;

impl Sink for Nowhere {
    fn send(&self, _: Bytes) -> bool {
        true
    }
}

fn runs(sql: &str, content: &[u8], input: &str, output: &str) -> bool {
    let document = format!(
        "<QueryRequest><QueryType>SQL</QueryType><Expression>{}</Expression><InputSerialization><Format>{input}</Format>\
         </InputSerialization><OutputSerialization><Format>{output}</Format></OutputSerialization></QueryRequest>",
        escape(sql)
    );
    let content = Arc::new(Bytes::copy_from_slice(content));
    Query::parse(document.as_bytes()).and_then(|query| query.run(content, &Nowhere, 0, [0; 16])).is_ok()
}

pub const SQL: Target = Target {
    name: "sql",
    seeds: || {
        let seeds = [
            "SELECT -n * 2 % 3 / 1.5, \"word\" AS w, _1 FROM BlobStorage WHERE n NOT BETWEEN 1 AND 2 OR word LIKE '%!__' ESCAPE '!' LIMIT 5;",
            "SELECT TO_STRING(DATE_ADD(month, n, when), 'yy MMM d hh:mm:ss.SSS a XXX'), DATE_DIFF('year', when, UTCNOW() - 0.5) FROM BlobStorage",
            "SELECT TRIM(LEADING 'é' FROM SUBSTRING(UPPER(word), n, 2)), COALESCE(NULLIF(n, 7), EXTRACT(day FROM when)) FROM BlobStorage",
            "SELECT SUM(CAST(n AS INT)) FROM BlobStorage WHERE NOT n IN (1, NULL, TRUE)",
            "SELECT b FROM BlobStorage[*].word[*] WHERE word[1].b IS NOT MISSING",
            "SELECT sys.split(10485760) FROM BlobStorage",
        ];
        seeds.map(Vec::from).into()
    },
    run: |input| {
        let sql = String::from_utf8_lossy(input);
        runs(&sql, ROWS, CSV, JSON) | runs(&sql, ROWS, CSV, ARROW) | runs(&sql, DOCUMENTS, JSON, CSV)
    },
};

pub const TEXT_RECORDS: Target = Target {
    name: "text-records",
    seeds: || vec![ROWS.into(), DOCUMENTS.into()],
    run: |input| {
        runs("SELECT * FROM BlobStorage", input, CSV, JSON)
            | runs("SELECT * FROM BlobStorage", input, JSON, CSV)
            | runs("SELECT n + 1, word[1].b FROM BlobStorage[*]", input, JSON, JSON)
    },
};

pub const PARQUET_RECORDS: Target = Target {
    name: "parquet",
    seeds: || vec![BASE64_STANDARD.decode(PARQUET).expect("it is base64")],
    run: |input| {
        // The library panics on some damage, which the reader catches. A fuzzer's hook would end the process first.
        let hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(|_| {}));
        let outcome =
            std::panic::catch_unwind(|| runs("SELECT * FROM BlobStorage", input, "<Type>parquet</Type>", JSON));
        std::panic::set_hook(hook);
        outcome.expect("the reader lets no panic out")
    },
};
