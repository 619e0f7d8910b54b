//! Append blobs.

use smalt_object::reply::Reply;
use smalt_object::upload;
use smalt_protocol::{Response, Result, Version};
use smalt_service::Call;

use super::source_blob;
use crate::api::wire::actor::{actor, target};
use crate::api::wire::reply::BlobReply;
use crate::record::revision::Revision;
use crate::rules;
use crate::rules::guards::Guards;

/// The usual guards, and the length that the blob must have.
fn parse_guards(call: &Call) -> Result<(Guards, Option<u64>)> {
    Revision::require_current(&call.request)?;
    Ok((Guards::parse(call)?, call.request.header_as("x-ms-blob-condition-appendpos")?))
}

pub(crate) async fn block(call: &Call) -> Result<Response> {
    let (guards, position) = parse_guards(call)?;
    let largest: Option<u64> = call.request.header_as("x-ms-blob-condition-maxsize")?;
    let uploaded = upload::part(
        call,
        if call.version.since(Version::LARGE_APPENDS) { 100 << 20 } else { 4 << 20 },
        guards.encryption.key(),
        source_blob::open_range,
    )
    .await;
    let uploaded = uploaded.map_err(|error| source_blob::without_hashes(call, error))?;

    let (blob, offset) =
        rules::append::append_block(target(call), &actor(call, &guards), position, largest, &uploaded.content).await?;
    let response = Response::created()
        .header("x-ms-blob-append-offset", offset)
        .header("x-ms-blob-committed-block-count", blob.block_count);
    Ok(Reply::new(call, response)
        .validators(blob.validators())
        .uploaded(&uploaded)
        .encryption(blob.encryption.as_deref())
        .done())
}

pub(crate) async fn seal(call: &Call) -> Result<Response> {
    let (guards, position) = parse_guards(call)?;
    let sealed = rules::append::seal(target(call), &actor(call, &guards), position).await?;
    Ok(Reply::new(call, Response::ok().header("x-ms-blob-sealed", true)).validators(sealed.validators()).done())
}
