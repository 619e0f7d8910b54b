//! The static website: the blobs of `$web`, for anyone, on a host of its own.

use http::StatusCode;
use smalt_object::download::Download;
use smalt_object::range;
use smalt_object::reply::http_time;
use smalt_protocol::{Code, Response, Result};
use smalt_service::Call;

use super::blob::read;
use super::wire::actor::target;
use crate::namespace::names::{blob_name, path_name};
use crate::namespace::open::Target;
use crate::record::blob::Blob;
use crate::record::path::PathType;
use crate::rules::actor::Actor;
use crate::rules::guards::{Guards, NO_GUARDS};
use crate::rules::read::read_blob;

/// The stored name and the blob of the file at a path, if there is one.
async fn find(call: &Call, path: &str) -> Result<Option<(String, Blob)>> {
    let name = if target(call).is_in_tree() { path_name(path) } else { blob_name(path) };
    let Some(name) = name.ok().filter(|name| !name.is_empty() && !path.ends_with('/')) else { return Ok(None) };
    match read_blob(Target { name: &name, ..target(call) }, &Actor::Server, async |lookup| {
        Ok(lookup.entry.live().cloned())
    })
    .await
    {
        Ok(blob) => Ok(blob.filter(|blob| blob.path_type() == PathType::File).map(|blob| (name, blob))),
        Err(error) if error.code() == Code::ContainerNotFound => Ok(None),
        Err(error) => Err(error),
    }
}

pub(crate) async fn content(call: &Call) -> Result<Response> {
    let site =
        call.account.properties().await?.static_website.filter(|site| site.enabled).ok_or(Code::WebsiteDisabled)?;
    let given =
        |document: Option<String>| Some(document?.trim_start_matches('/').to_owned()).filter(|name| !name.is_empty());
    let (path, folder) = (&call.resource.item, call.resource.item.trim_end_matches('/'));
    let index =
        given(site.index_document).map(|index| if folder.is_empty() { index } else { format!("{folder}/{index}") });
    for path in [Some(path.clone()), index, given(site.default_index_document_path)].into_iter().flatten() {
        if let Some((name, blob)) = find(call, &path).await? {
            // A client that has a part of another version gets the whole.
            let validators = blob.validators();
            let is_same = |known: &str| {
                known.trim_matches('"') == validators.etag().to_string()
                    || known == http_time(validators.modified).to_string()
            };
            let asked = range::asked(call).filter(|_| call.request.header("if-range").is_none_or(is_same));
            return send(call, &name, &Guards::parse(call)?, asked).await;
        }
    }
    let page = find(call, &given(site.error_document404_path).unwrap_or_default()).await?;
    let mut response = send(call, &page.ok_or(Code::WebContentNotFound)?.0, &NO_GUARDS, None).await?;
    response.status = StatusCode::NOT_FOUND;
    Ok(response)
}

/// A visitor gets none of a blob's metadata.
async fn send(call: &Call, name: &str, guards: &Guards, asked: Option<std::ops::Range<u64>>) -> Result<Response> {
    let (found, range, reader) = read::open(call, Target { name, ..target(call) }, guards, asked.clone()).await?;
    call.reserve_transfer(range.end - range.start)?;
    let (blob, md5_of_whole) = (found.blob, asked.as_ref().map(|_| "x-ms-blob-content-md5"));
    let download = Download::new(call, asked.map(|_| range), blob.length())?;
    download
        .send(reader, |reply| {
            reply
                .validators(blob.validators())
                .content_headers(&blob.headers, md5_of_whole)
                .always("accept-ranges", Some("bytes"))
        })
        .await
}
