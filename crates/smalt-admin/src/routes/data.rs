//! The routes `/backup` and `/verify`.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use smalt_protocol::{Deadline, Payload, Response, Timeout};

use crate::refusal::Answer;
use crate::route::raw_output;
use crate::{Admin, data};

/// A snapshot holds back the log and the collector, so a client that stops reading for this long loses it.
const STALL_TIME: Duration = Duration::from_secs(60);

const ARCHIVE: &str = "application/octet-stream";
const LINES: &str = "application/x-ndjson";

raw_output!(Archive, ARCHIVE);
raw_output!(Findings, LINES);

fn stream(
    admin: &Admin,
    content_type: &str,
    limit: Timeout,
    chunks: impl Stream<Item = smalt_protocol::Result<Bytes>> + Send + 'static,
) -> Response {
    let deadline = Deadline::new(admin.env.clock.clone(), admin.env.clock.monotonic(), limit, None);
    let mut response = Response::ok().header("content-type", content_type);
    response.payload = Payload::Stream(chunks.boxed(), deadline.into());
    response
}

pub(super) async fn backup(admin: Arc<Admin>, (): ()) -> Answer<Archive> {
    let paused = admin.events.pause().await;
    let chunks = data::backup(&admin.primaries()?).await?;
    drop(paused);
    Ok(Archive(stream(&admin, ARCHIVE, Timeout::PerMegabyte(STALL_TIME), chunks.err_into())))
}

pub(super) async fn verify(admin: Arc<Admin>, (): ()) -> Answer<Findings> {
    let findings = data::verify(admin.primaries()?, admin.env.clone());
    let lines = findings.map(|finding| Ok(format!("{}\n", serde_json::json!(finding)).into()));
    Ok(Findings(stream(&admin, LINES, Timeout::Fixed(Duration::from_secs(24 * 60 * 60)), lines)))
}
