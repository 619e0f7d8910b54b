//! Reading a blob. A read is given a [`BlobLookup`], which cannot write.

use smalt_protocol::Result;
use smalt_store::View;

use super::actor::Actor;
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::record::acl::READ;

/// Reads what is stored under a name. In a tree, the actor needs the permission to read the path.
pub(crate) async fn read_blob<'a, T, F>(
    target: Target<'a>,
    actor: &Actor<'a>,
    work: impl Fn(BlobLookup<'a>) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    target.store.read(async |view| work(open_blob(view, target, actor).await?).await).await
}

/// Like [`read_blob`], for work that goes on to the content.
pub(crate) async fn read_content<'a, T, F>(
    target: Target<'a>,
    actor: &Actor<'a>,
    work: impl Fn(BlobLookup<'a>) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let read = async |view: View| {
        view.fetch_content_too();
        work(open_blob(view, target, actor).await?).await
    };
    target.store.read(read).await
}

/// Reads a path in a tree, for an operation that needs no permission on the path itself or checks that on its own.
pub(crate) async fn read_path<'a, T, F>(
    target: Target<'a>,
    actor: &Actor<'a>,
    work: impl Fn(BlobLookup<'a>) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    target.store.read(async |view| work(open_path(view, target, actor).await?).await).await
}

async fn open_path<'a>(view: View, target: Target<'a>, actor: &Actor<'a>) -> Result<BlobLookup<'a>> {
    let (lookup, _) = target.open(view, actor.user(), &[]).await?;
    actor.charge_request(target, &lookup)?;
    Ok(lookup)
}

pub(super) async fn open_blob<'a>(view: View, target: Target<'a>, actor: &Actor<'a>) -> Result<BlobLookup<'a>> {
    let lookup = open_path(view, target, actor).await?;
    actor.check_knows_blob_type(&lookup)?;
    if lookup.is_in_tree && lookup.entry.live().is_some() {
        lookup.require(READ)?;
    }
    Ok(lookup)
}
