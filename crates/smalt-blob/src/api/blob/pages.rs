//! Put Page and Get Page Ranges, and the headers of page blobs.

use std::ops::Range;

use smalt_object::reply::Reply;
use smalt_object::uploaded::Uploaded;
use smalt_object::{range, upload};
use smalt_protocol::time::parse_iso;
use smalt_protocol::xml::Xml;
use smalt_protocol::{Code, Error, Request, Response, Result, token};
use smalt_service::Call;

use super::{read, source_blob};
use crate::api::wire::actor::{actor, target};
use crate::api::wire::reply::BlobReply;
use crate::namespace::lookup::BlobLookup;
use crate::record::blob::{Blob, BlobType};
use crate::record::revision::Revision;
use crate::rules;
use crate::rules::actor::PAGE_BLOB_THROUGHPUT;
use crate::rules::guards::Guards;
use crate::rules::pages::{PageChange, SequenceConditions, SequenceNumberAction};
use crate::rules::read::read_blob;

pub(crate) const SIZE: &str = "x-ms-blob-content-length";

const PAGE: u64 = 512;
const BLOB_BYTES: u64 = 8 << 40;
const WRITE_BYTES: u64 = 4 << 20;

/// The most ranges in a page of them, and in a reply that did not ask for pages.
const PAGED_RANGES: usize = 10_000;
const UNPAGED_RANGES: usize = 250_000;

pub(crate) fn size(request: &Request) -> Result<Option<u64>> {
    match request.header_with(SIZE, |size| size.parse().ok().filter(|size: &u64| size.is_multiple_of(PAGE)))? {
        Some(size) if size > BLOB_BYTES => Err(Error::too_large(BLOB_BYTES)),
        size => Ok(size),
    }
}

pub(crate) fn sequence_number(request: &Request, header: &str) -> Result<Option<i64>> {
    request.header_with(header, |number| number.parse().ok().filter(|&number| number >= 0))
}

fn sequence_bound(request: &Request, header: &str) -> Result<Option<i64>> {
    match request.header_as(header)? {
        Some(..0) => Err(Code::InvalidInput.because(format_args!("{header} may not be negative."))),
        bound => Ok(bound),
    }
}

pub(crate) async fn put(call: &Call) -> Result<Response> {
    let request = &call.request;
    Revision::require_current(request)?;
    let guards = Guards::parse(call)?;
    let [at_most, below, exactly] =
        ["le", "lt", "eq"].map(|test| sequence_bound(request, &format!("x-ms-if-sequence-number-{test}")));
    let (at_most, below, exactly) = (at_most?, below?, exactly?);
    let is_aligned = |range: &Range<u64>| range.start.is_multiple_of(PAGE) && range.end.is_multiple_of(PAGE);
    let range = request.header_with(range::header(request), |text| range::parse(text).filter(is_aligned))?;
    let range = range.ok_or_else(|| Error::missing_header("Range"))?;
    let action = request.header_with("x-ms-page-write", |action| {
        ["update", "clear"].iter().position(|known| known.eq_ignore_ascii_case(action))
    })?;
    let is_update = action.ok_or_else(|| Error::missing_header("x-ms-page-write"))? == 0;

    let uploaded = if is_update {
        upload::part(call, WRITE_BYTES, guards.encryption.key(), source_blob::open_range)
            .await
            .map_err(|error| source_blob::without_hashes(call, error))?
    } else {
        request.forbid("Content-MD5")?;
        upload::require_no_body(call).map(|()| Uploaded::default())?
    };
    if is_update && uploaded.content.length() != range.end - range.start {
        return Err(Code::InvalidPageRange.because("The range and the data differ in length."));
    }
    call.spend(&PAGE_BLOB_THROUGHPUT, &[&call.resource.parent, &call.resource.item], uploaded.content.length())?;
    let conditions = SequenceConditions { at_most, below, exactly };
    let blob =
        rules::pages::put_page(target(call), &actor(call, &guards), conditions, range, &uploaded.content).await?;
    let reply = Reply::new(call, Response::created()).validators(blob.validators()).sequence_number(&blob);
    Ok(if is_update { reply.uploaded(&uploaded).encryption(blob.encryption.as_deref()) } else { reply }.done())
}

impl PageChange {
    pub(crate) fn parse(request: &Request) -> Result<Option<Self>> {
        const ACTION: &str = "x-ms-sequence-number-action";
        const NUMBER: &str = "x-ms-blob-sequence-number";
        let action = request.header(ACTION).map(str::to_ascii_lowercase);
        let sequence = match (action.as_deref(), sequence_number(request, NUMBER)?) {
            (None, None) => None,
            (Some("max"), Some(number)) => Some(SequenceNumberAction::Max(number)),
            (Some("update"), Some(number)) => Some(SequenceNumberAction::Update(number)),
            (Some("increment"), None) => Some(SequenceNumberAction::Increment),
            (None, Some(_)) => return Err(Error::missing_header(ACTION)),
            (Some("max" | "update"), None) => return Err(Error::missing_header(NUMBER)),
            (Some("increment"), Some(number)) => {
                return Err(Code::InvalidHeaderValue.for_header(NUMBER, &number.to_string()));
            }
            (Some(action), _) => return Err(Code::InvalidHeaderValue.for_header(ACTION, action)),
        };
        let size = size(request)?;
        Ok((size.is_some() || sequence.is_some()).then_some(Self { size, sequence }))
    }
}

/// The time after which slices differ from the snapshot that the request compares with, if it names one.
async fn compared_with(call: &Call, lookup: &BlobLookup<'_>, blob: &Blob) -> Result<Option<i64>> {
    let Some(time) = call.request.parameter_with("prevsnapshot", parse_iso)? else { return Ok(None) };
    rules::pages::changed_since(lookup, blob, time).await.map(Some)
}

pub(crate) async fn ranges(call: &Call) -> Result<Response> {
    let request = &call.request;
    let guards = Guards::parse(call)?;
    let read_marker = |marker: &str| match marker {
        "" => Some(0),
        _ => token::unwrap(2, marker)?.split('!').nth(1)?.parse::<u64>().ok(),
    };
    let (resume, size) =
        (request.parameter_with("marker", read_marker)?, request.number("maxresults", 1..=i32::MAX.into())?);
    let is_paged = resume.is_some() || size.is_some();
    let limit =
        if is_paged { size.map_or(PAGED_RANGES, |size| PAGED_RANGES.min(size as usize)) } else { UNPAGED_RANGES };

    let (blob, runs) = read_blob(target(call), &actor(call, &guards), async |lookup| {
        let blob = read::find(call, &lookup, &guards).await?.blob;
        blob.require(BlobType::Page)?;
        blob.require_not_incremental()?;
        let asked = range::clamp(range::asked(call), blob.length())?;
        let pages = (asked.start / PAGE * PAGE).max(resume.unwrap_or(0))..asked.end.next_multiple_of(PAGE);
        let runs =
            rules::pages::page_ranges(&lookup.view, &blob, pages, compared_with(call, &lookup, &blob).await?, limit)
                .await?;
        Ok((blob, runs))
    })
    .await?;

    let next = runs
        .get(limit)
        .map(|(run, _)| run.start.to_string())
        .map(|start| token::wrap(2, &format!("{:06}!{start}!", start.len())));
    let response = Response::ok().header(SIZE, blob.length()).xml(Xml::document("PageList", &[], |xml| {
        for (run, cleared) in runs.iter().take(limit) {
            xml.element(if *cleared { "ClearRange" } else { "PageRange" }, |xml| {
                xml.text("Start", run.start).text("End", run.end - 1);
            });
        }
        xml.optional("NextMarker", next.or(is_paged.then(String::new)));
    }));
    Ok(Reply::new(call, response).validators(blob.validators()).done())
}
