//! File systems, which are containers under another name.

use serde_json::json;
use smalt_object::reply::{Reply, http_time};
use smalt_protocol::{Response, Result};
use smalt_service::listing::{StrictPaging, records};
use smalt_service::{Call, Parent};

use super::list::page_size;
use crate::api::blob::containers;
use crate::api::wire::dfs;
use crate::namespace::names::is_system;
use crate::record::container;

fn with_namespace(call: &Call, response: Response) -> Response {
    response.header("x-ms-namespace-enabled", call.account.settings.features.hierarchical_namespace)
}

pub(crate) async fn create(call: &Call) -> Result<Response> {
    let metadata = dfs::read_properties(&call.request)?.unwrap_or_default();
    Ok(with_namespace(call, containers::create_with(call, metadata).await?))
}

pub(crate) async fn get_properties(call: &Call) -> Result<Response> {
    let found = containers::get(call).await?;
    let response =
        with_namespace(call, Response::ok().header("x-ms-properties", dfs::write_properties(&found.metadata)));
    Ok(Reply::new(call, response).validators(container::validators(&found)).done())
}

pub(crate) async fn set_properties(call: &Call) -> Result<Response> {
    let metadata = dfs::read_properties(&call.request)?.unwrap_or_default();
    containers::modify(call, |container| container.metadata = metadata.clone()).await
}

pub(crate) async fn list(call: &Call) -> Result<Response> {
    let paging =
        StrictPaging::new(&call.account.settings.strict, call.request.parameter("continuation"), page_size(call)?);
    let start = paging.marker.map(dfs::read_token).transpose()?.unwrap_or_default();
    let named = call.account.parents().text_prefix(call.request.parameter("prefix").unwrap_or_default()).prefix_range();
    let page =
        records::<Parent>(call.store(), named.start.max(call.account.parent_key(&start))..named.end, paging.limit)
            .await?;
    let describe = |found: &Parent| {
        let (etag, modified) = (container::validators(found).etag(), http_time(found.modified));
        json!({ "etag": etag.to_string(), "lastModified": modified.to_string(), "name": found.name })
    };
    let found =
        Vec::from_iter(page.records.iter().filter(|found| !paging.is_empty && !is_system(&found.name)).map(describe));
    Ok(dfs::json(&json!({ "filesystems": found }), paging.next(page.next.map(|next| dfs::token(&next.name)))))
}
