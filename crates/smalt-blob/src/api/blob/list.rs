//! List Blobs.

use smalt_auth::Action;
use smalt_protocol::{Code, Response, Result, Version};
use smalt_service::Call;
use smalt_service::listing::Listing;

use super::containers;
use crate::api::lake;
use crate::api::wire::actor::knows_append_blobs;
use crate::api::wire::listed::ListingWriter;
use crate::api::wire::{arrow, marker};
use crate::namespace;
use crate::namespace::list::{Included, ListQuery, ListedItem};
use crate::namespace::names;
use crate::record::revision::Revision;

const INCLUDES: &[&str] = &[
    "copy",
    "deleted",
    "deletedwithversions",
    "immutabilitypolicy",
    "legalhold",
    "metadata",
    "permissions",
    "snapshots",
    "tags",
    "uncommittedblobs",
    "versions",
];

pub(crate) async fn blobs(call: &Call) -> Result<Response> {
    let listing = Listing::parse(call, INCLUDES)?;
    if listing.includes("tags") {
        call.principal.require(Action::ReadTags)?;
    }
    if call.request.parameter("delimiter").is_some_and(|delimiter| !delimiter.is_empty())
        && !call.version.since(Version::SNAPSHOTS_WITH_DELIMITER)
    {
        Code::InvalidQueryParameter.unless(!listing.includes("snapshots"))?;
        Code::InvalidQueryParameterValue.unless(!listing.includes("versions"))?;
    }
    if listing.marker.is_none() {
        containers::prepare(call, &call.resource.parent).await?;
    }
    let start = match listing.marker {
        Some(marker) => marker::read(marker).ok_or_else(|| listing.invalid_marker())?,
        None => (call.request.parameter("startfrom").unwrap_or_default().to_owned(), Revision::FIRST),
    };
    if names::is_hierarchical(&call.account, &call.resource.parent) {
        return Box::pin(lake::list::blobs(call, &listing, &start)).await;
    } else if call.request.parameter("showonly").is_some() {
        return Err(Code::HierarchicalNamespaceNotEnabled.into());
    }
    let given = |name| call.request.parameter(name).filter(|value| !value.is_empty());
    let query = ListQuery {
        container: &call.resource.parent,
        prefix: listing.prefix,
        delimiter: given("delimiter"),
        end_before: given("endbefore"),
        limit: listing.limit,
        included: Included {
            snapshots: listing.includes("snapshots"),
            versions: listing.includes("versions"),
            deleted: listing.includes("deleted"),
            versions_only: listing.includes("deletedwithversions"),
            uncommitted: listing.includes("uncommittedblobs"),
            now: call.account.now(),
        },
    };
    let (items, next) =
        call.store().read(async |view| namespace::list::page(&call.account, &view, &query, &start).await).await?;

    for (_, item) in &items {
        if let ListedItem::Blob(blob, _) = item {
            blob.kind().check_known(knows_append_blobs(call))?;
        }
    }
    let lister = ListingWriter { call, listing: &listing };
    let reply = listing.reply("Blobs", next.as_ref().map(marker::write), |xml| {
        for (name, item) in items {
            match item {
                ListedItem::Prefix => drop(xml.element("BlobPrefix", |xml| _ = xml.encoded_text("Name", &name))),
                ListedItem::Uncommitted => lister.uncommitted(xml, &name),
                ListedItem::Blob(mut blob, listed_as) => {
                    blob.hide_pending_copy(call.account.now());
                    lister.blob(xml, &name, &blob, listed_as);
                }
            }
        }
    });
    if arrow::is_asked(&call.request) { arrow::from_xml(reply) } else { Ok(reply) }
}
