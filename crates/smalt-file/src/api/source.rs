//! Opening what `x-ms-copy-source` names. A file on this server is read as Get File would read it.

use std::ops::Range;
use std::sync::Arc;

use smalt_auth::Principal;
use smalt_object::checksum::md5_in;
use smalt_object::content_headers::ContentHeaders;
use smalt_object::copy_source::CopySource;
use smalt_object::copy_url::{is_local, refused, request_for};
use smalt_object::range;
use smalt_protocol::metadata::Metadata;
use smalt_protocol::{Code, Error, Result};
use smalt_service::{Call, Credentials};
use smalt_store::{Transaction, View};

use super::wire::request::{check, find, target};
use crate::namespace::tree::Tree;
use crate::record::descriptor::Descriptor;
use crate::record::node::{Kind, Node};
use crate::rules::guards::check_no_pending_copy;

pub(super) struct Source<'a> {
    /// Its hold is not the caller's to use. Of a blob or another host's source, only the size, headers and metadata.
    pub(super) node: Node,
    pub(super) is_file: bool,
    pub(super) permission: Option<Descriptor>,
    pub(super) content: CopySource<'a>,
}

/// For Put Range From URL, whose source needs credentials of its own.
pub(super) async fn open_range(call: &Call, range: Option<Range<u64>>) -> Result<CopySource<'_>> {
    Ok(open(call, Credentials::Own, range).await?.content)
}

/// For Copy File, which reads a file of its own account with the key or the token of the request.
pub(super) async fn open_whole(call: &Call) -> Result<Source<'_>> {
    let inherits = matches!(call.principal, Principal::Owner | Principal::User(..))
        && request_for(call)?.parameter("sig").is_none();
    open(call, if inherits { Credentials::Inherited } else { Credentials::Own }, None).await
}

async fn open(call: &Call, credentials: Credentials, range: Option<Range<u64>>) -> Result<Source<'_>> {
    let request = request_for(call)?;
    if !is_local(call, &request.uri) {
        let (content, reply) = CopySource::fetch(call, request, range).await?;
        let headers = ContentHeaders::from_standard(|name| reply.header(name).map(String::from));
        let headers = ContentHeaders { md5: md5_in(&reply, "content-md5")?.map(Vec::from), ..headers };
        let node = Node { size: content.length(), headers, metadata: Metadata::read(&reply)?, ..Node::default() };
        return Ok(Source { node, is_file: false, permission: None, content });
    }
    let open = async {
        let read = call.on_behalf(request, credentials).await?;
        Code::InvalidUri.unless(read.operation.name == "Get File")?;
        check(&read)?;
        open_file(call, &read, range).await
    };
    open.await.map_err(|error: Error| match (error.code(), credentials) {
        (Code::ResourceNotFound | Code::ParentNotFound, Credentials::Inherited) => error,
        _ => refused(call, error),
    })
}

async fn open_file<'a>(call: &'a Call, read: &Call, asked: Option<Range<u64>>) -> Result<Source<'a>> {
    let target = target(read)?;
    let look = async |tree: &Tree| {
        let node = find(read, tree).await?.node;
        Code::ResourceTypeMismatch.unless(node.kind() == Kind::File)?;
        check_no_pending_copy(&node, tree.now)?;
        let permission = match node.permission.filter(|_| asked.is_none()) {
            Some(key) => Some(tree.permission(key).await?),
            None => None,
        };
        Ok::<_, Error>((range::clamp(asked.clone(), node.size)?, node, permission))
    };
    let (content, node, permission) = if Arc::ptr_eq(&read.account, &call.account) {
        // The hold lets the destination share the content even if the source is deleted meanwhile.
        let take_hold = async |tx: Transaction| {
            let (range, node, permission) = look(&Tree::open(View::clone(&tx), target).await?).await?;
            let hold = match node.hold.content {
                content if asked.is_some() => tx.excerpt(&content, range).await?,
                content if content.is_list() => tx.fork(&content).await?,
                content => tx.hold(content),
            };
            Ok::<_, Error>((tx.loosen(hold), node, permission))
        };
        let (content, node, permission) = read.store().transact_uncontended(take_hold).await?;
        (CopySource::in_own_account(call, content), node, permission)
    } else {
        let pin = read.store().pin();
        let with_slices = async |tree: Tree| {
            let (range, node, permission) = look(&tree).await?;
            Ok((tree.view.all_slices(&node.hold.content, range.clone()).await?, range, node, permission))
        };
        let (slices, range, node, permission) = target.read(with_slices).await?;
        (CopySource::in_other_store(call, read.store().clone(), pin, slices, range, None), node, permission)
    };
    Ok(Source { node, is_file: true, permission, content })
}
