//! Reading a blob: its content, properties, metadata and tags.

use std::ops::Range;

use smalt_object::download::Download;
use smalt_object::reply::Reply;
use smalt_object::{overrides, range};
use smalt_protocol::xml::Xml;
use smalt_protocol::{Response, Result, Version};
use smalt_service::Call;
use smalt_store::Reader;

use crate::api::wire::actor::{actor, target};
use crate::api::wire::reply::BlobReply;

use crate::namespace::history::FoundBlob;
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::record::blob::BlobType;
use crate::record::revision::Revision;
use crate::rules;
use crate::rules::actor::PAGE_BLOB_THROUGHPUT;
use crate::rules::guards::{Guards, NO_GUARDS};
use crate::rules::read::{read_blob, read_content};

/// Finds the blob that a read names, and checks the read's guards.
pub(crate) async fn find(call: &Call, lookup: &BlobLookup<'_>, guards: &Guards) -> Result<FoundBlob> {
    let found = lookup.find_for_reader(Revision::parse(&call.request)?).await?;
    guards.check_read(&found.blob, lookup.now)?;
    Ok(found)
}

/// Like [`find`], for a read that shows content or metadata, and so needs the blob's key.
async fn unlock(call: &Call, lookup: &BlobLookup<'_>, guards: &Guards) -> Result<FoundBlob> {
    let mut found = find(call, lookup, guards).await?;
    guards.encryption.unlock(&call.account, &mut found.blob).map(|()| found)
}

async fn look(call: &Call) -> Result<FoundBlob> {
    let guards = Guards::parse(call)?;
    read_blob(target(call), &actor(call, &guards), async |lookup| unlock(call, &lookup, &guards).await).await
}

pub(crate) async fn properties(call: &Call) -> Result<Response> {
    overrides::check(call)?;
    let found = look(call).await?;
    let response = Response::ok().header("content-length", found.blob.length());
    Ok(Reply::new(call, response).blob(&found, true).tier(&found.blob).done())
}

pub(crate) async fn metadata(call: &Call) -> Result<Response> {
    let FoundBlob { blob, .. } = look(call).await?;
    Ok(Reply::new(call, Response::ok().metadata(&blob.shown_metadata()))
        .validators(blob.validators())
        .encryption(blob.encryption.as_deref())
        .done())
}

pub(crate) async fn tags(call: &Call) -> Result<Response> {
    let guards = Guards::with_prefix(call, "x-ms-blob-")?;
    let FoundBlob { blob, .. } =
        read_blob(target(call), &actor(call, &guards), async |lookup| find(call, &lookup, &guards).await).await?;
    Ok(Response::ok().xml(Xml::document("Tags", &[], |xml| blob.tags.write(xml))))
}

pub(crate) async fn content(call: &Call) -> Result<Response> {
    overrides::check(call)?;
    let (guards, asked) = (Guards::parse(call)?, range::asked(call));
    let (found, range, reader) = open(call, target(call), &guards, asked.clone()).await?;
    let length = range.end - range.start;
    call.reserve_transfer(length)?;
    if found.blob.kind() == BlobType::Page {
        call.spend(&PAGE_BLOB_THROUGHPUT, &[&call.resource.parent, &call.resource.item], length)?;
    }
    let download = Download::new(call, asked.is_some().then_some(range), found.blob.length())?;
    note_access(call, &found).await;
    download
        .send(reader, |reply| {
            let reply = reply.blob(&found, asked.is_none());
            if call.version.since(Version::TIER_ON_DOWNLOAD) { reply.tier(&found.blob) } else { reply }
        })
        .await
}

/// The read succeeds even if this write does not.
pub(crate) async fn note_access(call: &Call, found: &FoundBlob) {
    if call.account.settings.features.last_access_tracking
        && rules::properties::is_last_access_time_due(found, call.account.now())
        && call.check_writable().is_ok()
    {
        rules::properties::update_last_access_time(target(call), &actor(call, &NO_GUARDS)).await.ok();
    }
}

pub(crate) async fn open(
    call: &Call,
    target: Target<'_>,
    guards: &Guards,
    asked: Option<Range<u64>>,
) -> Result<(FoundBlob, Range<u64>, Reader)> {
    let pin = call.store().pin();
    let (found, range, pages, fetched) = read_content(target, &actor(call, guards), async |lookup| {
        let found = unlock(call, &lookup, guards).await?;
        let blob = &found.blob;
        blob.require_not_incremental()?;
        blob.require_online(lookup.now)?;
        let range = range::clamp(asked.clone(), blob.length())?;
        // Pages are written in place, so the reader needs its own list of them.
        let is_mutable = blob.kind() == BlobType::Page && found.is_current;
        let pages =
            if is_mutable { Some(lookup.view.all_slices(&blob.hold.content, range.clone()).await?) } else { None };
        let fetched = lookup.view.fetched(&blob.hold.content);
        Ok((found, range, pages, fetched))
    })
    .await?;
    let reader = match pages {
        Some(pages) => call.store().reader_of_slices(pin, pages, range.clone()),
        None => call.store().reader(pin, found.blob.hold.content, range.clone()).with_bytes(fetched),
    };
    Ok((found, range, reader.under(guards.encryption.key())))
}
