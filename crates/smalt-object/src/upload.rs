//! Storing the data of a write, which comes in its body or from its copy source.

use std::ops::Range;

use bytes::Bytes;
use smalt_protocol::{Code, Error, Result};
use smalt_service::Call;
use smalt_store::ContentKey;

use crate::checksum::{Checksums, Hasher};
use crate::copy_source::CopySource;
use crate::range;
use crate::structured::{self, Decoder};
use crate::uploaded::Uploaded;

/// The length of the data in a request's body, without any framing.
pub fn data_length(call: &Call) -> Result<u64> {
    let request = &call.request;
    let body = request.header_as("content-length")?.ok_or(Code::MissingContentLengthHeader)?;
    if structured::is_asked(request)? { request.required_header(structured::DATA_LENGTH) } else { Ok(body) }
}

/// Refuses a body on a request that takes none.
pub fn require_no_body(call: &Call) -> Result<()> {
    call.request.header_with("Content-Length", |length| (length == "0").then_some(()))?;
    call.request.forbid("Transfer-Encoding")
}

/// Stores a request's body of at most `limit` bytes.
pub async fn body(call: &Call, limit: u64, mut hasher: Hasher, key: Option<&ContentKey>) -> Result<Uploaded> {
    let length = data_length(call)?;
    if length > limit {
        return Err(Error::too_large(limit));
    }
    call.reserve_transfer(length)?;
    let was_structured = structured::is_asked(&call.request)?;
    let mut decoder =
        if was_structured { Some(Decoder::new(call.request.required_header("content-length")?)) } else { None };
    let wrong_length = || Code::InvalidHeaderValue.for_header(structured::DATA_LENGTH, &length.to_string());

    let (mut upload, mut left) = (call.store().upload_under(key), length);
    while let Some(mut chunk) = call.next_chunk().await? {
        let mut next_data = || match &mut decoder {
            Some(decoder) => decoder.next(&mut chunk),
            None => Ok(Some(std::mem::take(&mut chunk)).filter(|data: &Bytes| !data.is_empty())),
        };
        while let Some(data) = next_data()? {
            left = left.checked_sub(data.len() as u64).ok_or_else(wrong_length)?;
            hasher.update(&data).await?;
            upload.write(&data).await?;
        }
    }
    decoder.as_ref().map_or(Ok(()), Decoder::finish)?;
    if left > 0 {
        return Err(wrong_length());
    }
    let checksums = hasher.finish().await?;
    Ok(Uploaded { content: upload.finish().await?, checksums, was_structured })
}

/// Stores one block or one range: at least a byte, and at most `limit`. If the request names a copy source in place of
/// a body, `open_source` is asked for the range of it that the request wants.
pub async fn part<'a, F>(
    call: &'a Call,
    limit: u64,
    key: Option<&ContentKey>,
    open_source: impl FnOnce(&'a Call, Option<Range<u64>>) -> F,
) -> Result<Uploaded>
where
    F: Future<Output = Result<CopySource<'a>>>,
{
    let request = &call.request;
    if !request.has("x-ms-copy-source") {
        if data_length(call)? == 0 {
            return Err(Code::InvalidHeaderValue.for_header("Content-Length", "0"));
        }
        return body(call, limit, Hasher::for_part(call, Checksums::of_body(request)?), key).await;
    }
    require_no_body(call)?;
    let hasher = Hasher::for_part(call, Checksums::of_source(request)?);
    let source = open_source(call, request.header_with("x-ms-source-range", range::parse)?).await?;
    match source.length() {
        0 => Err(Code::InvalidInput.because("The copy source is empty.")),
        length if length > limit => Err(Error::too_large(limit)),
        _ => source.take_bytes(hasher, key).await,
    }
}
