//! Taking the bytes of a copy source: content on this server, or the body of a URL on a host that the operator allows.

use std::ops::Range;

use bytes::Bytes;
use smalt_protocol::{Error, Request, Result};
use smalt_service::Call;
use smalt_store::{ContentKey, Loose, Pin, Reader, Slice, Store, Transaction, Upload};

use crate::checksum::Hasher;
use crate::remote::RemoteSource;
use crate::uploaded::Uploaded;

/// The bytes of a copy source that has been opened, and that the caller may read.
pub struct CopySource<'a> {
    call: &'a Call,
    origin: Origin,
}

enum Origin {
    /// Content of the caller's own account, kept alive for the copy.
    Own(Loose),
    Other(Other),
    Remote(RemoteSource),
}

/// A range of an object whose content cannot be shared: it is in another account, on the secondary, or under another key.
struct Other {
    store: Store,
    pin: Pin,
    slices: Vec<Slice>,
    range: Range<u64>,
    key: Option<ContentKey>,
}

impl<'a> CopySource<'a> {
    /// Content of the caller's own account, which the destination can share. Neither may be encrypted.
    pub fn in_own_account(call: &'a Call, content: Loose) -> Self {
        Self { call, origin: Origin::Own(content) }
    }

    /// A range of content on this server that is to be read, with its key. `pin` must date from before `slices` were read.
    pub fn in_other_store(
        call: &'a Call,
        store: Store,
        pin: Pin,
        slices: Vec<Slice>,
        range: Range<u64>,
        key: Option<ContentKey>,
    ) -> Self {
        Self { call, origin: Origin::Other(Other { store, pin, slices, range, key }) }
    }

    /// Asks another service or host for a range of the source, or all of it. Also returns the headers of its reply.
    pub async fn fetch(call: &'a Call, request: Request, range: Option<Range<u64>>) -> Result<(Self, Request)> {
        let (remote, reply) = RemoteSource::get(call, request, range).await?;
        Ok((Self { call, origin: Origin::Remote(remote) }, reply))
    }

    pub fn length(&self) -> u64 {
        match &self.origin {
            Origin::Own(content) => content.length(),
            Origin::Other(other) => other.range.end - other.range.start,
            Origin::Remote(remote) => remote.length,
        }
    }

    /// Makes the bytes available to the caller's account. Within one account they are shared, and read only to be hashed,
    /// unless they are a small part of what that would keep alive.
    pub async fn take_bytes(self, hasher: Hasher, key: Option<&ContentKey>) -> Result<Uploaded> {
        let is_wasteful = match &self.origin {
            Origin::Own(content) => content.is_wasteful(self.call.store()).await?,
            _ => false,
        };
        self.take(hasher, key, !is_wasteful).await
    }

    async fn take(self, mut hasher: Hasher, key: Option<&ContentKey>, may_share: bool) -> Result<Uploaded> {
        let call = self.call;
        call.reserve_transfer(self.length())?;
        let mut upload = call.store().upload_under(key);
        let shared = match self.origin {
            Origin::Own(content) if may_share && hasher.is_idle() => Some(content),
            Origin::Own(content) => {
                drain(
                    call,
                    content.reader(call.store(), 0..content.length()),
                    &mut hasher,
                    (!may_share).then_some(&mut upload),
                )
                .await?;
                may_share.then_some(content)
            }
            Origin::Other(Other { store, pin, slices, range, key: own_key }) => {
                drain(
                    call,
                    store.reader_of_slices(pin, slices, range).under(own_key.as_ref()),
                    &mut hasher,
                    Some(&mut upload),
                )
                .await?;
                None
            }
            Origin::Remote(mut remote) => {
                while let Some(data) = remote.next(call).await? {
                    pass(call, &data, &mut hasher, Some(&mut upload)).await?;
                }
                None
            }
        };
        let checksums = hasher.finish().await?;
        let content = if let Some(content) = shared { content } else { upload.finish().await? };
        Ok(Uploaded { content, checksums, was_structured: false })
    }

    /// Makes a whole source available to the caller's account, with its blocks and its gaps where they are.
    ///
    /// `is_list` says that the source's content is a list of slices. `needs_list` asks for a list even from another
    /// host, for a destination that is later written in place.
    pub async fn take_with_layout(
        mut self,
        hasher: Hasher,
        key: Option<&ContentKey>,
        is_list: bool,
        needs_list: bool,
    ) -> Result<Uploaded> {
        let (call, length) = (self.call, self.length());
        let mut cleared = Vec::new();
        let (mut uploaded, slices) = match &mut self.origin {
            Origin::Other(other) if is_list => {
                // Only what was written is read, with no gaps.
                cleared.extend(other.slices.extract_if(.., |slice| slice.is_zeros()));
                let slices = other.slices.clone();
                other.range = 0..0;
                for slice in &mut other.slices {
                    slice.start = other.range.end;
                    other.range.end += slice.length;
                }
                (self.take(hasher, key, true).await?, slices)
            }
            Origin::Remote(_) if needs_list => {
                let whole = (length > 0).then(|| Slice { length, ..Slice::default() });
                (self.take(hasher, key, true).await?, whole.into_iter().collect())
            }
            _ => return self.take(hasher, key, true).await,
        };
        // The slices' bytes now lie end to end in one piece of content.
        let lay_out = async |tx: Transaction| {
            let (list, hold, mut offset) = (tx.new_list(length), tx.adopt(&uploaded.content).await?, 0);
            for slice in &slices {
                tx.share_slice(&list.content, Slice { hold, offset, ..slice.clone() });
                offset += slice.length;
            }
            cleared.iter().for_each(|slice| tx.put_slice(&list.content, slice));
            tx.release(hold);
            Ok::<_, Error>(tx.loosen(list))
        };
        uploaded.content = call.store().transact_uncontended(lay_out).await?;
        Ok(uploaded)
    }
}

async fn drain(call: &Call, mut reader: Reader, hasher: &mut Hasher, mut upload: Option<&mut Upload>) -> Result<()> {
    while let Some(data) = reader.next().await? {
        pass(call, &data, hasher, upload.as_deref_mut()).await?;
    }
    Ok(())
}

async fn pass(call: &Call, data: &Bytes, hasher: &mut Hasher, upload: Option<&mut Upload>) -> Result<()> {
    call.deadline.moved(data.len());
    hasher.update(data).await?;
    match upload {
        Some(upload) => Ok(upload.write(data).await?),
        // Reading zeros or cached content never waits, so yield, or other tasks and the deadline could not run.
        None => {
            tokio::task::coop::consume_budget().await;
            Ok(())
        }
    }
}
