//! What a customer's key costs, and how fast a query scans.

use std::fmt::Write;
use std::path::Path;
use std::time::Instant;

use base64::prelude::*;
use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::blobs::LARGE_BYTES;
use crate::report::{self, figure};
use crate::request::{Check, Draft, Service};
use crate::server::Server;
use crate::{Result, load};

const ROUNDS: usize = 3;
const BLOCKS: usize = 256;
const BLOCK_BYTES: usize = 4 << 20;

fn start(smalt: &Path) -> Result<Server> {
    let server = Server::smalt(smalt, &[])?;
    let create = server.target.draft(Service::Blob, "PUT", "bench").query("restype", "container");
    load::send(create.expect(201, Check::StatusOnly)).map(|()| server)
}

fn with_key(draft: Draft) -> Draft {
    draft
        .header("x-ms-encryption-key", BASE64_STANDARD.encode([7; 32]))
        .header("x-ms-encryption-key-sha256", BASE64_STANDARD.encode(Sha256::digest([7; 32])))
        .header("x-ms-encryption-algorithm", "AES256")
}

pub fn keys(smalt: &Path) -> Result<()> {
    let (server, content) = (start(smalt)?, Bytes::from(load::random_bytes(LARGE_BYTES, 0)));
    report::heading(&["64 MiB, MB/s", "Without a key", "With a key", "Percent"]);
    for (name, method, connections) in [("Put Blob", "PUT", 4), ("Get Blob", "GET", 4), ("Get Blob", "GET", 1)] {
        let mut rates = [Vec::new(), Vec::new()];
        // The two take turns, so that a slow minute of the machine falls on both.
        for has_key in [false, true].repeat(ROUNDS) {
            let draft = server.target.draft(Service::Blob, method, &format!("bench/{has_key}"));
            let draft = if has_key { with_key(draft) } else { draft };
            let request = match method {
                "GET" => draft.expect(200, Check::Content(content.clone())),
                _ => draft
                    .header("x-ms-blob-type", "BlockBlob")
                    .body("application/octet-stream", content.clone())
                    .expect(201, Check::StatusOnly),
            };
            rates[usize::from(has_key)].push(load::repeated(&[request], connections)? * LARGE_BYTES as f64 / 1e6);
        }
        let [plain, keyed] = rates.map(|mut rates| *rates.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
        report::row(&[
            &format!("{name}, c={connections}"),
            &figure(plain),
            &figure(keyed),
            &figure(100.0 * keyed / plain),
        ]);
    }
    Ok(())
}

pub fn query(smalt: &Path) -> Result<()> {
    let (mut server, mut rows, mut list, mut count) = (start(smalt)?, String::new(), String::new(), 0);
    while rows.len() < BLOCK_BYTES {
        let (customer, amount) = (load::random_text(12, count), count * 7919 % 100_000);
        let (day, cents) = (1 + count % 28, count % 100);
        writeln!(
            rows,
            "{count},2026-03-{day:02}T12:00:00Z,{customer},\"Main Street {day}, Springfield\",{amount}.{cents:02},shipped"
        )?;
        count += 1;
    }
    let matches = BLOCKS * (0..count).filter(|number| number * 7919 % 100_000 >= 99_000).count();
    let (rows, draft) =
        (Bytes::from(rows), |server: &Server, method| server.target.draft(Service::Blob, method, "bench/rows.csv"));
    for id in (0..BLOCKS).map(|number| format!("{number:04}")) {
        write!(list, "<Latest>{id}</Latest>")?;
        let block = draft(&server, "PUT").query("comp", "block").query("blockid", id).body("text/csv", rows.clone());
        load::send(block.expect(201, Check::StatusOnly))?;
    }
    let commit = draft(&server, "PUT")
        .query("comp", "blocklist")
        .body("application/xml", format!("<BlockList>{list}</BlockList>"));
    load::send(commit.expect(201, Check::StatusOnly))?;
    server.restart()?;
    let sql = "SELECT _1, _3, _6 FROM BlobStorage WHERE CAST(_5 AS FLOAT) >= 99000";
    let document = format!("<QueryRequest><QueryType>SQL</QueryType><Expression>{sql}</Expression></QueryRequest>");
    let megabytes = (BLOCKS * rows.len()) as f64 / 1e6;
    report::heading(&["A filter over 1 GiB of CSV", "MB/s", "MB for a second of processor time", "Peak MiB"]);
    for run in ["First", "Second", "Third"] {
        let query = draft(&server, "POST").query("comp", "query").body("application/xml", document.clone());
        let (started, spent) = (Instant::now(), server.processor_time()?);
        load::send(query.expect(200, Check::Counts(vec![(",shipped\n".into(), matches)])))?;
        let [rate, on_one_core] =
            [started.elapsed(), server.processor_time()? - spent].map(|time| figure(megabytes / time.as_secs_f64()));
        report::row(&[run, &rate, &on_one_core, &figure(server.peak_mebibytes()?)]);
    }
    Ok(())
}
