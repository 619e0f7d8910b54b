//! List Paths, and List Blobs in a tree.

use serde::Serialize;
use smalt_object::reply::http_time;
use smalt_protocol::{Code, Error, Response, Result};
use smalt_service::Call;
use smalt_service::listing::{Listing, PAGE_ITEMS, StrictPaging};
use smalt_store::compare_text;

use super::deleted;
use crate::api::wire::actor::{actor, target};
use crate::api::wire::listed::ListingWriter;
use crate::api::wire::{dfs, marker};
use crate::namespace::flat_paths::FlatPath;
use crate::namespace::list::{ListedAs, Marker};
use crate::namespace::lookup::BlobLookup;
use crate::namespace::names::path_name;
use crate::namespace::open::Target;
use crate::namespace::tree_list;
use crate::namespace::walk::{Walk, WalkedPath};
use crate::record::blob::Blob;
use crate::record::path::PathType;
use crate::record::revision::Revision;
use crate::rules::guards::NO_GUARDS;

use crate::rules::read::read_path;

pub(crate) fn page_size(call: &Call) -> Result<usize> {
    Ok(call
        .request
        .number("maxresults", 1..=i32::MAX.into())?
        .map_or(PAGE_ITEMS, |limit| PAGE_ITEMS.min(limit as usize)))
}

/// As in Azure, every value is a text.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed<'a> {
    #[serde(rename = "EncryptionContext", skip_serializing_if = "Option::is_none")]
    encryption_context: Option<&'a str>,
    #[serde(rename = "EncryptionScope", skip_serializing_if = "Option::is_none")]
    encryption_scope: Option<&'a str>,
    content_length: String,
    creation_time: String,
    etag: String,
    expiry_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_directory: Option<&'static str>,
    last_modified: String,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permissions: Option<String>,
}

#[derive(Serialize)]
struct Paths<'a> {
    paths: Vec<Listed<'a>>,
}

fn listed<'a>(path: &'a str, blob: &'a Blob) -> Listed<'a> {
    let node = blob.node.as_deref();
    Listed {
        encryption_context: node.and_then(|node| node.encryption_context.as_deref()),
        encryption_scope: blob.scope(),
        content_length: blob.length().to_string(),
        creation_time: dfs::file_time(blob.created).to_string(),
        etag: blob.validators().etag().to_string(),
        expiry_time: node.and_then(|node| node.expires).map_or(0, dfs::file_time).to_string(),
        group: node.map(|node| &*node.access.group),
        is_directory: (blob.path_type() == PathType::Directory).then_some("true"),
        last_modified: http_time(blob.modified).to_string(),
        name: path,
        owner: node.map(|node| &*node.access.owner),
        permissions: node.map(|node| node.access.permissions()),
    }
}

/// Paths with their blobs, and where the next page begins, relative to the directory.
type Page = (Vec<(String, Box<Blob>)>, Option<String>);

async fn page_of_tree(lookup: BlobLookup<'_>, start: &str, is_recursive: bool, limit: usize) -> Result<Page> {
    let (directory, blob) = (lookup.tree_position()?.path, lookup.live()?);
    if !blob.is_directory() {
        return Ok((vec![(directory.to_owned(), blob.clone().into())], None));
    }
    let (found, next) = tree_list::page(Walk::new(&lookup, "", start, is_recursive)?, limit, |_| true).await?;
    let found = found.into_iter().map(|walked| (walked.path, walked.blob)).collect();
    Ok((found, next.map(|path| dfs::relative(&path, directory).to_owned())))
}

async fn flat_page(lookup: BlobLookup<'_>, start: &str, is_recursive: bool, limit: usize) -> Result<Page> {
    let (found, next) = match lookup.flat_path_type().await?.ok_or(Code::BlobNotFound)? {
        PathType::File => (vec![(lookup.name.to_owned(), lookup.entry.blob.clone())], None),
        PathType::Directory => lookup.flat_paths(start, is_recursive, limit).await?,
    };
    let shown = |(path, blob): FlatPath| {
        let mut blob = blob.unwrap_or_else(|| lookup.implied_directory().into());
        blob.hide_pending_copy(lookup.now);
        (path, blob)
    };
    Ok((found.into_iter().map(shown).collect(), next))
}

/// List Paths.
pub(crate) async fn paths(call: &Call) -> Result<Response> {
    let request = &call.request;
    let is_recursive = dfs::flag(call, "recursive")?.ok_or_else(|| Error::missing_parameter("recursive"))?;
    let directory = path_name(request.parameter("directory").unwrap_or_default())?;
    let paging = StrictPaging::new(&call.account.settings.strict, request.parameter("continuation"), page_size(call)?);
    let first = request
        .parameter_with("beginfrom", |path| path_name(path).ok().filter(|path| is_recursive || !path.contains('/')))?;
    let start = paging.marker.map(dfs::read_token).transpose()?.or(first).unwrap_or_default();
    let read = async |lookup: BlobLookup<'_>| match lookup.is_in_tree {
        true => page_of_tree(lookup, &start, is_recursive, paging.limit).await,
        false => flat_page(lookup, &start, is_recursive, paging.limit).await,
    };
    let (found, next) = read_path(Target { name: &directory, ..target(call) }, &actor(call, &NO_GUARDS), read).await?;
    let paths = found.iter().filter(|_| !paging.is_empty).map(|(path, blob)| listed(path, blob)).collect();
    Ok(dfs::json(&Paths { paths }, paging.next(next.as_deref().map(dfs::token))))
}

/// Orders paths as a walk meets them.
fn precedes(left: &str, right: &str) -> bool {
    let [left, right] = [left, right].map(|path| path.replace('/', "\0"));
    compare_text(left.as_bytes(), right.as_bytes()).is_lt()
}

/// List Blobs. Soft-deleted paths come after all others, and a marker among them has the time of a deletion.
pub(crate) async fn blobs(call: &Call, listing: &Listing<'_>, resume @ (start, revision): &Marker) -> Result<Response> {
    let request = &call.request;
    let has_delimiter = request
        .parameter_with("delimiter", |delimiter| ["", "/"].iter().position(|known| *known == delimiter))?
        == Some(1);
    let kind =
        |kind: &str| ["deleted", "files", "directories"].into_iter().find(|known| known.eq_ignore_ascii_case(kind));
    let only = request.parameter_with("showonly", kind)?;
    if only == Some("deleted") {
        if listing.includes("deleted") {
            return Err(Code::InvalidQueryParameter.because("showonly=deleted does not go with include=deleted."));
        }
        return deleted::list(call, listing, resume).await;
    } else if request.parameter("endbefore").is_some_and(|end| !end.is_empty()) {
        return Err(Code::UnsupportedQueryParameter.for_parameter("endBefore", ""));
    }
    let (directory, prefix) = listing.prefix.rsplit_once('/').unwrap_or(("", listing.prefix));
    let directory = path_name(directory)?;
    let is_among_deleted = listing.includes("deleted") && listing.marker.is_some() && *revision != Revision::Current;
    let shows = |blob: &Blob| only.is_none_or(|only| (only == "directories") == blob.is_directory());
    let read = async |lookup: BlobLookup<'_>| {
        let below = start
            .strip_prefix(&directory)
            .and_then(|rest| if directory.is_empty() { Some(rest) } else { rest.strip_prefix('/') });
        if is_among_deleted || !lookup.is_directory() || (below.is_none() && precedes(&directory, start)) {
            return Ok((Vec::new(), None));
        }
        let walk = Walk::new(&lookup, prefix, below.unwrap_or_default(), !has_delimiter)?;
        let shows = |walked: &WalkedPath| shows(&walked.blob);
        tree_list::page(walk.showing_uncommitted(listing.includes("uncommittedblobs")), listing.limit, shows).await
    };
    let (found, next) = read_path(Target { name: &directory, ..target(call) }, &actor(call, &NO_GUARDS), read).await?;
    let (mut deleted, mut next) = (Vec::new(), next.map(|path| (path, Revision::Current)));
    if next.is_none() && listing.includes("deleted") {
        let first = if is_among_deleted { resume.clone() } else { (String::new(), Revision::FIRST) };
        (deleted, next) = match deleted::page(call, listing.prefix, &first, listing.limit - found.len()).await {
            // Whoever may not list what is deleted still gets the rest.
            Err(refusal) if refusal.code() == Code::AuthorizationPermissionMismatch => (Vec::new(), None),
            page => page?,
        };
        deleted.retain(|(path, blob)| shows(blob) && !(has_delimiter && path[listing.prefix.len()..].contains('/')));
    }
    let lister = ListingWriter { call, listing };
    Ok(listing.reply("Blobs", next.as_ref().map(marker::write), |xml| {
        for WalkedPath { path, blob, entry, .. } in &found {
            match entry.staging {
                Some(_) if blob.node.is_none() => lister.uncommitted(xml, path),
                _ if has_delimiter && blob.is_directory() => lister.directory(xml, path, blob),
                _ => lister.blob(xml, path, blob, ListedAs::Current),
            }
        }
        for (path, blob) in &deleted {
            lister.blob(xml, path, blob, ListedAs::Past);
        }
    }))
}
