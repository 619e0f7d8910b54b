//! Put Block and Put Block List, and keeping uncommitted blocks. Data Lake's appends are kept in the same way.

use std::collections::HashMap;

use bytes::Bytes;
use prost::Message;
use smalt_auth::Action;
use smalt_protocol::{Code, Result};
use smalt_store::{ContentKey, Hold, Loose, Slice};

use super::actor::Actor;
use super::change::{BlobWriter, change};
use super::change_kind::ChangeKind;
use super::create::NewBlob;
use super::encryption::{require_same, scope_mark};
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::record::blob::{Blob, BlobType, Staging};
use crate::record::encryption::Encryption;

const UNCOMMITTED_BLOCKS: u32 = 100_000;
/// Uncommitted blocks that expiry removes in one commit.
const BLOCKS_PER_COMMIT: usize = 1000;

/// Where Put Block List looks for a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BlockSearch {
    Committed,
    Uncommitted,
    /// Among the uncommitted blocks first.
    Latest,
}

/// Returns what the block is under. That need not be what the blob is under, which the blocks may be meant to replace.
pub(crate) async fn put_block(
    target: Target<'_>,
    actor: &Actor<'_>,
    id: &[u8],
    content: &Loose,
) -> Result<Option<Box<Encryption>>> {
    change(target, actor, ChangeKind::PutBlock, async |mut writer| {
        writer.check_path_type(false)?;
        writer.check_guards(writer.entry.live())?;
        if let Some(blob) = writer.entry.live() {
            Code::UnauthorizedBlobOverwrite.unless(actor.permits(Action::WriteBlob))?;
            blob.require(BlobType::Block)?;
            blob.require_online(writer.now)?;
            blob.require_no_pending_copy(writer.now)?;
        }
        let encryption = writer.offer().choose(&writer)?;
        writer.stage(id, false, content).await?;
        writer.entry.staging =
            writer.entry.staging.map(|staging| Staging { scope_mark: scope_mark(encryption.as_deref()), ..staging });
        Ok(writer.save(encryption))
    })
    .await
}

/// Refuses a list that looks for one block in two ways.
pub(crate) fn check_block_list(blocks: &[(BlockSearch, Bytes)]) -> Result<()> {
    let mut searches = HashMap::new();
    for (search, id) in blocks {
        if *searches.entry(id).or_insert(search) != search {
            return Err(Code::InvalidBlockList.because("A block that is named twice must be named in the same way."));
        }
    }
    Ok(())
}

pub(crate) async fn put_block_list(
    target: Target<'_>,
    actor: &Actor<'_>,
    new: &NewBlob,
    blocks: &[(BlockSearch, Bytes)],
) -> Result<Blob> {
    change(target, actor, ChangeKind::PutBlockList, async |mut writer| {
        Code::OperationNotSupportedOnDirectory.unless(!writer.is_directory())?;
        new.check(&writer, actor, writer.policy)?;
        if writer.staging().is_none_or(|staging| staging.are_appends) {
            writer.discard_staged_blocks().await?;
        }
        let staged_scope = writer.staging().map_or(0, |staging| staging.scope_mark);
        let staged: HashMap<_, _> = writer.take_staged_blocks().await?.into_iter().collect();
        let is_staged = |search: &BlockSearch, id: &[u8]| *search != BlockSearch::Committed && staged.contains_key(id);
        let needs_old = blocks.iter().any(|(search, id)| !is_staged(search, id));
        if let Some(old) = writer.entry.live().filter(|_| needs_old) {
            writer.offer().check_write(&writer, old)?;
        }
        let (own_key, own_scope) =
            (writer.offer().key().map(ContentKey::mark), scope_mark(writer.offer().choose(&writer)?.as_deref()));
        let given = |mark: u32| (mark != 0).then_some(mark);
        for (_, id) in blocks.iter().filter(|(search, id)| is_staged(search, id)) {
            require_same(given(staged[&**id].content.key_mark), own_key)?;
            require_same(given(staged_scope), given(own_scope))?;
        }
        let old = committed_blocks(&writer, writer.entry.live().filter(|_| needs_old)).await?;
        let old: HashMap<_, _> = old.iter().map(|slice| (&*slice.label, slice)).collect();

        let mut unused: HashMap<&[u8], Hold> = staged.iter().map(|(id, hold)| (&**id, *hold)).collect();
        let mut list = writer.tx.new_list(0);
        for (search, id) in blocks {
            let start = list.content.length;
            let slice = if is_staged(search, id) {
                // The first use of a staged block takes its hold over.
                Slice::whole(
                    unused.remove(&**id).unwrap_or_else(|| writer.tx.hold(staged[&**id].content)),
                    start,
                    id.clone(),
                )
            } else {
                let slice =
                    *old.get(&**id).filter(|_| *search != BlockSearch::Uncommitted).ok_or(Code::InvalidBlockList)?;
                Slice { hold: writer.tx.hold(slice.hold.content), start, ..slice.clone() }
            };
            writer.tx.put_slice(&list.content, &slice);
            list.content.length = slice.end();
        }
        for hold in unused.into_values() {
            writer.tx.release(hold);
        }
        new.finish(writer, list).await
    })
    .await
}

/// The slices that are a blob's committed blocks. A blob that was put whole has none.
pub(crate) async fn committed_blocks(lookup: &BlobLookup<'_>, blob: Option<&Blob>) -> Result<Vec<Slice>> {
    let Some(blob) = blob.filter(|blob| blob.block_count > 0) else { return Ok(Vec::new()) };
    Ok(lookup.view.all_slices(&blob.hold.content, 0..blob.length()).await?)
}

impl BlobWriter<'_> {
    /// Adds an uncommitted block, or an append, in place of any with its id.
    pub(super) async fn stage(&mut self, id: &[u8], are_appends: bool, content: &Loose) -> Result<()> {
        if self.staging().is_none_or(|staging| staging.are_appends != are_appends) {
            self.discard_staged_blocks().await?;
        }
        let id_length = id.len() as u32;
        let mut staging = self.entry.staging.unwrap_or(Staging { id_length, are_appends, ..Staging::default() });
        if staging.id_length != id_length {
            return Err(Code::InvalidBlobOrBlock.because("All block ids of a blob must have the same length."));
        }
        let key = self.blocks().bytes(id);
        match if staging.count > 0 { self.tx.get::<Hold>(key.clone()).await? } else { None } {
            Some(replaced) => self.tx.release(replaced),
            None => staging.count += 1,
        }
        if staging.count > UNCOMMITTED_BLOCKS {
            return Err(Code::BlockCountExceedsLimit
                .saying("The uncommitted block count cannot exceed the maximum limit of 100,000 blocks."));
        }
        self.tx.put(key, &self.tx.adopt(content).await?);
        staging.last_put = self.now.0;
        self.entry.staging = Some(staging);
        self.expire_at(staging.expires());
        Ok(())
    }

    /// Removes the uncommitted blocks, and gives their holds to the caller.
    pub(super) async fn take_staged_blocks(&mut self) -> Result<Vec<(Vec<u8>, Hold)>> {
        let blocks = self.staged_blocks().await?;
        for (id, _) in &blocks {
            self.tx.delete(self.blocks().bytes(id));
        }
        self.entry.staging = None;
        Ok(blocks)
    }

    /// Discards as many uncommitted blocks as suit one commit. They must have expired, or the rest would show.
    pub(super) async fn discard_some_staged_blocks(&mut self) -> Result<()> {
        let Some(staging) = self.entry.staging else { return Ok(()) };
        let rows = self.tx.rows(self.blocks().prefix_range(), BLOCKS_PER_COMMIT).await?;
        let count = if rows.is_empty() { 0 } else { staging.count.saturating_sub(rows.len() as u32) };
        for (key, hold) in rows {
            self.tx.release(Hold::decode(hold)?);
            self.tx.delete(key);
        }
        self.entry.staging = (count > 0).then_some(Staging { count, ..staging });
        Ok(())
    }

    pub(super) async fn discard_staged_blocks(&mut self) -> Result<()> {
        for (_, hold) in self.take_staged_blocks().await? {
            self.tx.release(hold);
        }
        Ok(())
    }
}
