//! Put Blob, and what all operations that make a whole new blob share.

use http::StatusCode;
use smalt_object::checksum::{Checksums, Hasher, md5_in};
use smalt_object::content_headers::ContentHeaders;
use smalt_object::reply::Reply;
use smalt_object::uploaded::Uploaded;
use smalt_object::{copy_url, upload};
use smalt_protocol::metadata::Metadata;
use smalt_protocol::{Code, Error, Response, Result, Version};
use smalt_service::Call;

use super::pages;
use super::source_blob::{SourceBlob, copies_tags};
use crate::api::wire::actor::{actor, knows_append_blobs, target};

use crate::api::wire::reply::BlobReply;
use crate::record::blob::{Blob, BlobType};
use crate::record::immutability::Immutability;
use crate::record::revision::Revision;
use crate::record::tags::Tags;
use crate::rules;
use crate::rules::create::NewBlob;
use crate::rules::file_expiry::Expiry;
use crate::rules::guards::Guards;
use crate::rules::tier::TierChange;

const MIB: u64 = 1 << 20;

/// A larger body is not stored before it is known that the write could go ahead.
const UNCHECKED_BYTES: u64 = MIB;

/// The content types that HTTP libraries send when they are given none.
const UNTYPED: [&str; 2] = ["application/octet-stream", "application/x-www-form-urlencoded"];

/// What every operation that makes a whole new blob reads from its request.
pub(crate) fn parse_new_blob(call: &Call, kind: BlobType) -> Result<(NewBlob, Guards)> {
    let request = &call.request;
    Revision::require_current(request)?;
    let blob = Blob {
        kind: kind.into(),
        headers: ContentHeaders::parse(request, "x-ms-blob-")?,
        metadata: Metadata::read(request)?,
        tags: Tags::from_header(call)?,
        immutability: Immutability::parse(call)?,
        ..Blob::default()
    };
    let new_blob = NewBlob {
        blob,
        tier: TierChange::parse(call)?,
        expiry: Expiry::parse(request)?.unwrap_or(Expiry::Never),
        has_trailing_slash: ["/", "%2F", "%2f"].iter().any(|slash| request.uri.path().ends_with(slash)),
    };
    Ok((new_blob, Guards::parse(call)?))
}

/// Stores a block blob with this content, which was hashed whole.
async fn store<'a>(call: &'a Call, mut new_blob: NewBlob, guards: &Guards, uploaded: &Uploaded) -> Result<Reply<'a>> {
    new_blob.blob.headers.md5 = new_blob.blob.headers.md5.take().or(uploaded.checksums.md5.map(Vec::from));
    let blob = rules::create::put_blob(target(call), &actor(call, guards), &new_blob, &uploaded.content).await?;
    Ok(created(call, &blob))
}

pub(crate) fn created<'a>(call: &'a Call, blob: &Blob) -> Reply<'a> {
    Reply::new(call, Response::created())
        .validators(blob.validators())
        .version(blob)
        .stored()
        .encryption(blob.encryption.as_deref())
}

fn size_limit(call: &Call) -> u64 {
    MIB * [(Version::HUGE_BLOCKS, 5000), (Version::LARGE_BLOCKS, 256)]
        .iter()
        .find(|(version, _)| call.version.since(*version))
        .map_or(64, |limit| limit.1)
}

fn kind(call: &Call) -> Result<BlobType> {
    let kind = call.request.header_with("x-ms-blob-type", BlobType::named)?;
    let kind = kind.ok_or_else(|| Error::missing_header("x-ms-blob-type"))?;
    kind.check_known(knows_append_blobs(call)).map(|()| kind)
}

pub(crate) async fn blob(call: &Call) -> Result<Response> {
    let (request, kind) = (&call.request, kind(call)?);
    let (mut new_blob, guards) = parse_new_blob(call, kind)?;
    let standard = ContentHeaders::from_upload(|name| request.header(name).map(String::from));
    new_blob.blob.headers = new_blob.blob.headers.filled_from(standard).with_default_type();
    if kind != BlobType::Page {
        request.forbid(pages::SIZE)?;
    }
    if kind == BlobType::Block {
        if upload::data_length(call)? > UNCHECKED_BYTES {
            rules::create::check_put_blob(target(call), &actor(call, &guards), &new_blob).await?;
        }
        let claimed = Checksums::of_body(request)?;
        let stated = md5_in(request, "x-ms-blob-content-md5")?;
        let claimed = Checksums { md5: stated.or(claimed.md5), ..claimed };
        let uploaded =
            upload::body(call, size_limit(call), Hasher::for_whole(claimed), guards.encryption.key()).await?;
        return Ok(store(call, new_blob, &guards, &uploaded).await?.uploaded(&uploaded).done());
    }

    upload::require_no_body(call)?;
    let mut length = 0;
    if kind == BlobType::Page {
        length = pages::size(request)?.ok_or_else(|| Error::missing_header(pages::SIZE))?;
        new_blob.blob.sequence_number = pages::sequence_number(request, "x-ms-blob-sequence-number")?.unwrap_or(0);
    }
    let blob = rules::create::put_empty_blob(target(call), &actor(call, &guards), &new_blob, length).await?;
    Ok(created(call, &blob).done())
}

pub(crate) async fn from_url(call: &Call) -> Result<Response> {
    if kind(call)? != BlobType::Block {
        return Err(Code::InvalidHeaderValue.for_header("x-ms-blob-type", kind(call)?.name()));
    }
    upload::require_no_body(call)?;
    let ((mut new_blob, guards), copies_tags) = (parse_new_blob(call, BlobType::Block)?, copies_tags(call)?);
    let (of_source, of_body) = (Checksums::of_source(&call.request)?, Checksums::of_body(&call.request)?);
    let source = SourceBlob::open(call, None).await;
    let source = source
        .map_err(|error| with_side_of_condition(call, error, "x-ms-source-if-match", Code::SourceConditionNotMet))?;
    if source.content.length() > size_limit(call) {
        return Err(copy_url::too_large("copy source", size_limit(call)));
    }
    let copies_properties = call.request.flag("x-ms-copy-source-blob-properties")? != Some(false);
    let stated_md5 = new_blob.blob.headers.md5.clone();
    let copied = if copies_properties { source.blob.headers.clone() } else { ContentHeaders::default() };
    // HTTP libraries give even an empty body a default type, which must not replace the source's.
    let standard = |name: &str| call.request.header(name).filter(|value| !UNTYPED.contains(value)).map(String::from);
    let fallback = ContentHeaders::from_upload(standard).filled_from(ContentHeaders { md5: None, ..copied });
    new_blob.blob.headers = new_blob.blob.headers.filled_from(fallback).with_default_type();
    if copies_properties && new_blob.blob.metadata.is_empty() {
        new_blob.blob.metadata = source.blob.metadata.clone();
    }
    if copies_tags {
        new_blob.blob.tags = source.blob.tags.clone();
    }
    let md5 = of_source.md5.or(stated_md5.and_then(|md5| md5.try_into().ok()));
    let claimed = Checksums { md5, crc64: of_source.crc64.or(of_body.crc64) };
    let uploaded = source.content.take_bytes(Hasher::for_whole(claimed), guards.encryption.key()).await?;
    let reply = store(call, new_blob, &guards, &uploaded).await;
    let reply = reply.map_err(|error| with_side_of_condition(call, error, "if-match", Code::TargetConditionNotMet))?;
    Ok(reply.checksums(uploaded.checksums.shown_for(call, of_source)).done())
}

/// Put Blob From URL says which side's condition failed only if its ETag is none that Azure could have given.
fn with_side_of_condition(call: &Call, error: Error, header: &str, side: Code) -> Error {
    let is_foreign = call.request.header(header).is_some_and(|etag| etag != "*" && !etag.contains("0x"));
    if is_foreign && error.status() == StatusCode::PRECONDITION_FAILED { side.into() } else { error }
}
