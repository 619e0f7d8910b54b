//! Creating, describing and deleting a file or a directory.

use smalt_auth::Principal;
use smalt_object::lease::LeaseAction;
use smalt_object::reply::{Reply, http_time};
use smalt_protocol::{Code, Error, Response, Result};
use smalt_service::Call;

use crate::api::blob::read;
use crate::api::wire::actor::{actor, target};
use crate::api::wire::encryption::KEY_HASH;
use crate::api::wire::reply::BlobReply;
use crate::api::wire::{dfs, sas};
use crate::record::acl::parse_mode;
use crate::record::blob::{Blob, BlobType};
use crate::record::tags::Tags;
use crate::rules;
use crate::rules::access_control::AccessControlChange;
use crate::rules::file_expiry::Expiry;
use crate::rules::flat_paths::Descent;
use crate::rules::guards::Guards;
use crate::rules::paths::NewPath;
use crate::rules::read::read_path;

const CONTEXT_BYTES: usize = 1 << 10;
/// What Create Path takes only in a hierarchical namespace.
const TREE_HEADERS: [&str; 7] = [
    "x-ms-owner",
    "x-ms-group",
    "x-ms-permissions",
    "x-ms-umask",
    "x-ms-acl",
    "x-ms-expiry-option",
    "x-ms-encryption-context",
];

/// Refuses to create or delete the root, or a path that is written with a slash at its end.
fn check_named(call: &Call) -> Result<()> {
    if call.resource.item.is_empty() {
        Err(Code::InvalidUri.because("The root comes and goes only with its file system."))
    } else if call.request.uri.path().ends_with('/') {
        Err(Code::InvalidUri.because("A path may not end with a slash."))
    } else {
        Ok(())
    }
}

pub(crate) async fn create(call: &Call) -> Result<Response> {
    let request = &call.request;
    let is_directory = request
        .parameter("resource")
        .ok_or_else(|| Error::missing_parameter("resource"))?
        .eq_ignore_ascii_case("directory");
    check_named(call)?;
    let kind = request.parameter_with("blobtype", |name| {
        BlobType::named(name).filter(|&kind| kind == BlobType::Block || (kind == BlobType::Append && !is_directory))
    })?;
    let is_in_tree = target(call).is_in_tree();
    if let Some(header) = TREE_HEADERS.iter().find(|header| !is_in_tree && request.has(header)) {
        return Err(Code::HierarchicalNamespaceNotEnabled.because(format_args!("{header} needs one.")));
    }
    let (guards, mut change) = (Guards::parse(call)?, AccessControlChange::parse(call)?);
    let (mode, umask) = (change.mode.take(), request.header_with("x-ms-umask", parse_mode)?);
    let lease = (request.has("x-ms-proposed-lease-id") || request.has("x-ms-lease-duration"))
        .then(|| LeaseAction::acquire(call))
        .transpose()?;
    let context = request
        .header_with("x-ms-encryption-context", |text| (text.len() <= CONTEXT_BYTES).then(|| text.to_owned()))?;
    let expiry = Expiry::parse(request)?.unwrap_or(Expiry::Never);
    let new_blob = Blob {
        kind: kind.unwrap_or(BlobType::Block).into(),
        headers: dfs::content_headers(request)?.with_default_type(),
        metadata: dfs::read_properties(request)?.unwrap_or_default(),
        tags: Tags::from_header(call)?,
        ..Blob::default()
    };
    let new = NewPath {
        blob: new_blob,
        is_directory,
        access: change,
        mode,
        umask,
        lease,
        encryption_context: context,
        expiry,
    };
    let made = match is_in_tree {
        true => rules::paths::create_path(target(call), &actor(call, &guards), &new).await?,
        false => rules::flat_paths::create_path(target(call), &actor(call, &guards), &new).await?,
    };
    Ok(Reply::new(call, Response::created())
        .validators(made)
        .stored()
        .always(KEY_HASH, guards.encryption.key_hash())
        .done())
}

/// Finds a path for its system properties or its ACL, which need no permission on the path itself.
async fn look_at(call: &Call) -> Result<Blob> {
    let guards = Guards::parse(call)?;
    read_path(target(call), &actor(call, &guards), async |lookup| {
        let is_implied =
            implies_directories(call) && lookup.entry.live().is_none() && lookup.flat_path_type().await?.is_some();
        let mut blob = if is_implied { lookup.implied_directory() } else { lookup.live()?.clone() };
        blob.hide_pending_copy(lookup.now);
        guards.check_read(&blob, lookup.now).map(|()| blob)
    })
    .await
}

pub(crate) async fn status(call: &Call) -> Result<Response> {
    let blob = look_at(call).await?;
    let response = Response::ok()
        .header("content-length", blob.length())
        .header("x-ms-creation-time", http_time(blob.created))
        .header("x-ms-server-encrypted", true);
    let reply = Reply::new(call, response).validators(blob.validators());
    Ok(match &blob.node {
        Some(node) => reply.node(&blob, node),
        None => reply.path(&blob),
    }
    .done())
}

/// Get Path Properties. What has no blob in a flat container may still be a directory.
pub(crate) async fn properties(call: &Call) -> Result<Response> {
    match read::properties(call).await {
        Err(error) if error.code() == Code::BlobNotFound && implies_directories(call) => status(call).await,
        result => result,
    }
}

/// Whether names below the path make it a directory. Whoever may read only single blobs is not told of those.
fn implies_directories(call: &Call) -> bool {
    let is_limited = matches!(call.principal, Principal::Anonymous) || sas::is_for_one_blob(call);
    !target(call).is_in_tree() && !is_limited
}

pub(crate) async fn access_control(call: &Call) -> Result<Response> {
    let blob = look_at(call).await?;
    let access = &blob.node()?.access;
    Ok(Reply::new(call, Response::ok()).validators(blob.validators()).ownership(access).acl(access).done())
}

pub(crate) async fn set_properties(call: &Call) -> Result<Response> {
    let (guards, headers) = (Guards::parse(call)?, dfs::content_headers(&call.request)?);
    let metadata = dfs::read_properties(&call.request)?.unwrap_or_default();
    let (target, actor) = (target(call), actor(call, &guards));
    let changed = match target.is_in_tree() {
        true => rules::paths::set_path_properties(target, &actor, &headers, &metadata).await?,
        false => rules::flat_paths::set_path_properties(target, &actor, &headers, &metadata).await?,
    };
    Ok(Reply::new(call, Response::ok()).validators(changed.validators()).done())
}

pub(crate) async fn delete(call: &Call) -> Result<Response> {
    let (guards, is_recursive) = (Guards::parse(call)?, dfs::flag(call, "recursive")? == Some(true));
    check_named(call)?;
    if !target(call).is_in_tree() {
        let start = dfs::continuation(&call.request)?;
        let descent = Descent { start: start.as_deref(), is_permitted: !sas::is_for_one_blob(call) };
        let next = rules::flat_paths::delete_path(target(call), &actor(call, &guards), is_recursive, descent).await?;
        return Ok(Response::ok().optional("x-ms-continuation", next.as_deref().map(dfs::token)));
    }
    let deleted = rules::paths::delete_path(target(call), &actor(call, &guards), is_recursive).await?;
    Ok(Response::ok()
        .header("x-ms-delete-type-permanent", deleted.is_none())
        .optional("x-ms-deletion-id", deleted.map(dfs::file_time)))
}
