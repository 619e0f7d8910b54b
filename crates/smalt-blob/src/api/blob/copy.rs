//! Copy Blob, its synchronous form, and Incremental Copy Blob.

use http::StatusCode;
use smalt_object::checksum::{Checksums, Hasher};
use smalt_object::copy_state::CopyState;
use smalt_object::copy_url;
use smalt_object::reply::Reply;
use smalt_protocol::{Code, Error, Response, Result};
use smalt_service::Call;

use super::put::parse_new_blob;
use super::source_blob::{SourceBlob, copies_tags};
use crate::api::wire::actor::{actor, target};
use crate::api::wire::reply::BlobReply;
use crate::record::blob::{Blob, BlobType};
use crate::record::revision::Revision;
use crate::rules;
use crate::rules::create::NewBlob;
use crate::rules::guards::Guards;

const SYNCHRONOUS_BYTES: u64 = 256 << 20;

pub(crate) async fn blob(call: &Call) -> Result<Response> {
    let is_condition =
        |error: &Error| matches!(error.status(), StatusCode::PRECONDITION_FAILED | StatusCode::NOT_MODIFIED);
    // A condition on tags keeps the general code; the others say which side failed.
    let unmet = |tags, side| Error::from(if call.request.has(tags) { Code::ConditionNotMet } else { side });
    let (new_blob, guards) = parse_new_blob(call, BlobType::Block)?;
    let source = match SourceBlob::open_whole(call, true).await {
        Err(error) if is_condition(&error) => return Err(unmet("x-ms-source-if-tags", Code::SourceConditionNotMet)),
        source => source?,
    };
    match copy(call, new_blob, &guards, source, Hasher::new(Checksums::default(), false, false), true).await {
        Err(error) if error.code() == Code::ConditionNotMet => Err(unmet("x-ms-if-tags", Code::TargetConditionNotMet)),
        result => result,
    }
}

pub(crate) async fn from_url(call: &Call) -> Result<Response> {
    let ((new_blob, guards), claimed) = (parse_new_blob(call, BlobType::Block)?, Checksums::of_source(&call.request)?);
    let source = SourceBlob::open_whole(call, false).await?;
    Code::InvalidSourceBlobType.unless(source.blob.kind() == BlobType::Block)?;
    source.blob.require_online(call.account.now())?;
    if source.content.length() > SYNCHRONOUS_BYTES {
        return Err(copy_url::too_large("synchronous copy", SYNCHRONOUS_BYTES));
    }
    let response = copy(call, new_blob, &guards, source, Hasher::for_part(call, claimed), false).await?;
    Ok(Reply::new(call, response).stored().done())
}

async fn copy(
    call: &Call,
    mut new_blob: NewBlob,
    guards: &Guards,
    source: SourceBlob<'_>,
    hasher: Hasher,
    may_pend: bool,
) -> Result<Response> {
    let (from, now) = (source.blob.clone(), call.account.now());
    if from.require_online(now).is_err() {
        // Copying to an online tier is the other way to rehydrate.
        Code::BlobArchived.unless(new_blob.tier.is_some_and(|tier| !tier.is_archive()))?;
        new_blob.blob.tiering = from.tiering;
        new_blob.blob.tiering.rehydration = None;
    }
    let copied = CopyState::begin(call, source.content.length(), may_pend);
    new_blob.blob = Blob {
        kind: from.kind,
        headers: from.headers,
        metadata: if new_blob.blob.metadata.is_empty() { from.metadata } else { new_blob.blob.metadata },
        tags: if copies_tags(call)? { from.tags } else { new_blob.blob.tags },
        block_count: from.block_count,
        sequence_number: from.sequence_number,
        sealed: from.kind == i32::from(BlobType::Append) && call.request.flag("x-ms-seal-blob")?.unwrap_or(from.sealed),
        copied: Some(copied.clone()),
        ..new_blob.blob
    };
    let uploaded = source.take_whole(hasher, guards).await?;
    let blob = rules::copy::copy_blob(target(call), &actor(call, guards), &new_blob, &uploaded.content).await?;
    let response =
        Response::accepted().header("x-ms-copy-id", &copied.id).header("x-ms-copy-status", copied.first_status());
    Ok(Reply::new(call, response)
        .validators(blob.validators())
        .version(&blob)
        .encryption(blob.encryption.as_deref())
        .checksums(uploaded.checksums)
        .done())
}

/// Azure always answers that it is pending. Here it has ended by then.
pub(crate) async fn incremental(call: &Call) -> Result<Response> {
    Revision::require_current(&call.request)?;
    call.request.required_header::<String>("x-ms-copy-source")?;
    let (guards, source) = (Guards::parse(call)?, SourceBlob::open_whole(call, false).await?);
    let name =
        source.name.clone().ok_or_else(|| Error::not_built("An incremental copy from another host or service"))?;
    Code::InvalidSourceBlobType.unless(source.blob.kind() == BlobType::Page)?;
    Code::IncrementalCopySourceMustBeSnapshot.unless(source.blob.snapshot.is_some())?;
    let (from, copied) = (source.blob.clone(), CopyState::begin(call, source.content.length(), false));
    let taken = source.take_whole(Hasher::new(Checksums::default(), false, false), &guards).await?;
    let blob =
        rules::incremental_copy::copy(target(call), &actor(call, &guards), (&name, &from), &copied, &taken.content)
            .await?;
    let response = Response::accepted().header("x-ms-copy-id", &copied.id).header("x-ms-copy-status", "pending");
    Ok(Reply::new(call, response).validators(blob.validators()).done())
}

pub(crate) async fn abort(call: &Call) -> Result<Response> {
    let id = CopyState::id_to_abort(call)?;
    let guards = Guards::parse(call)?;
    rules::copy::abort_copy(target(call), &actor(call, &guards), id).await?;
    Ok(Response::no_content())
}
