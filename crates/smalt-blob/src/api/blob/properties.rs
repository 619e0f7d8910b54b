//! Writes that change what is known about a blob, and leave its bytes alone.

use smalt_object::checksum::Checksums;
use smalt_object::content_headers::ContentHeaders;
use smalt_object::reply::Reply;
use smalt_protocol::metadata::Metadata;
use smalt_protocol::{Error, Response, Result, Version};
use smalt_service::Call;

use crate::api::wire::actor::{actor, target};
use crate::api::wire::lease;
use crate::api::wire::reply::{BlobReply, iso_time};
use crate::record::immutability::{Immutability, ImmutabilityPolicy};
use crate::record::revision::Revision;
use crate::record::tags::Tags;
use crate::rules;
use crate::rules::file_expiry::Expiry;
use crate::rules::guards::Guards;
use crate::rules::immutability::ImmutabilityChange;
use crate::rules::pages::PageChange;
use crate::rules::tier::TierChange;

const TAGS_BYTES: u64 = 64 << 10;

/// The guards of an operation that takes only the current blob.
fn current_guards(call: &Call) -> Result<Guards> {
    Revision::require_current(&call.request)?;
    Guards::parse(call)
}

pub(crate) async fn set(call: &Call) -> Result<Response> {
    let (guards, pages) = (current_guards(call)?, PageChange::parse(&call.request)?);
    let headers = ContentHeaders::parse(&call.request, "x-ms-blob-")?;
    let blob = rules::properties::set_properties(target(call), &actor(call, &guards), &headers, pages.as_ref()).await?;
    Ok(Reply::new(call, Response::ok()).validators(blob.validators()).sequence_number(&blob).done())
}

pub(crate) async fn set_metadata(call: &Call) -> Result<Response> {
    let (guards, metadata) = (current_guards(call)?, Metadata::read(&call.request)?);
    let blob = rules::properties::set_metadata(target(call), &actor(call, &guards), &metadata).await?;
    Ok(Reply::new(call, Response::ok())
        .validators(blob.validators())
        .version(&blob)
        .stored()
        .encryption(blob.encryption.as_deref())
        .done())
}

pub(crate) async fn set_tags(call: &Call) -> Result<Response> {
    let guards = Guards::with_prefix(call, "x-ms-blob-")?;
    let tags = Tags::from_xml(&Checksums::checked_body(call, TAGS_BYTES).await?.0)?;
    rules::properties::set_tags(target(call), &actor(call, &guards), Revision::parse(&call.request)?, &tags).await?;
    Ok(Response::no_content())
}

pub(crate) async fn set_tier(call: &Call) -> Result<Response> {
    let guards = Guards::parse(call)?;
    let change = TierChange::parse(call)?.ok_or_else(|| Error::missing_header("x-ms-access-tier"))?;
    let blob =
        rules::properties::set_tier(target(call), &actor(call, &guards), Revision::parse(&call.request)?, change)
            .await?;
    Ok(if blob.tiering.rehydration.is_some() { Response::accepted() } else { Response::ok() })
}

pub(crate) async fn set_expiry(call: &Call) -> Result<Response> {
    let guards = current_guards(call)?;
    let expiry = Expiry::parse(&call.request)?.ok_or_else(|| Error::missing_header("x-ms-expiry-option"))?;
    let blob = rules::properties::set_expiry(target(call), &actor(call, &guards), expiry).await?;
    Ok(Reply::new(call, Response::ok()).validators(blob.validators()).done())
}

pub(crate) async fn lease(call: &Call) -> Result<Response> {
    let (guards, action) = (current_guards(call)?, lease::action(call)?);
    let (validators, outcome) = rules::properties::lease(target(call), &actor(call, &guards), action).await?;
    Ok(match call.version.since(Version::LEASE_KEEPS_ETAG) {
        true => Reply::new(call, outcome.into()).validators(validators).done(),
        false => outcome.into(),
    })
}

pub(crate) async fn snapshot(call: &Call) -> Result<Response> {
    let (guards, metadata) = (current_guards(call)?, Metadata::read(&call.request)?);
    let (snapshot, blob) = rules::snapshot::snapshot_blob(target(call), &actor(call, &guards), &metadata).await?;
    Ok(Reply::new(call, Response::created().header("x-ms-snapshot", iso_time(snapshot.time)))
        .validators(snapshot.validators)
        .version(&blob)
        .since(Version::SERVER_ENCRYPTION, "x-ms-request-server-encrypted", Some(!metadata.is_empty()))
        .encryption(blob.encryption.as_deref().filter(|_| !metadata.is_empty()))
        .done())
}

async fn set_immutability(call: &Call, change: ImmutabilityChange) -> Result<()> {
    let (guards, revision) = (Guards::parse(call)?, Revision::parse(&call.request)?);
    rules::immutability::set_immutability(target(call), &actor(call, &guards), revision, change).await
}

pub(crate) async fn set_policy(call: &Call) -> Result<Response> {
    let policy = ImmutabilityPolicy::required(&call.request, call.account.now())?;
    set_immutability(call, ImmutabilityChange::SetPolicy(policy)).await?;
    Ok(Reply::new(call, Response::ok()).immutability(Immutability { policy: Some(policy), legal_hold: None }).done())
}

pub(crate) async fn delete_policy(call: &Call) -> Result<Response> {
    set_immutability(call, ImmutabilityChange::DeletePolicy).await.map(|()| Response::ok())
}

pub(crate) async fn set_legal_hold(call: &Call) -> Result<Response> {
    let held = call.request.flag("x-ms-legal-hold")?.ok_or_else(|| Error::missing_header("x-ms-legal-hold"))?;
    set_immutability(call, ImmutabilityChange::SetLegalHold(held)).await?;
    Ok(Response::ok().header("x-ms-legal-hold", held))
}
