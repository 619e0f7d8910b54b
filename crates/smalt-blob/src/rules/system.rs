//! Writing to the containers that the server keeps itself: `$logs` and `$blobchangefeed`.

use std::ops::Range;

use prost::Message;
use smalt_protocol::{Code, Error, Result};
use smalt_service::{Account, Parent};
use smalt_store::{Loose, Transaction, View, split_text};

use super::actor::Actor;
use super::change::BlobWriter;
use super::change_kind::ChangeKind;
use super::policy::AccountPolicy;
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::record::blob::{Blob, Entry};
use crate::record::keys::Keys;

/// Blobs deleted in one commit.
const BATCH: usize = 256;

/// Makes the container if this is the first time that it is needed.
pub(super) async fn container(account: &Account, name: &str) -> Result<Parent> {
    let find_or_make = async |tx: Transaction| match tx.get(account.parent_key(name)).await? {
        Some(container) => Ok(container),
        None => {
            let container = account.new_parent(name);
            account.insert_parent(&tx, &container).await.map(|()| container)
        }
    };
    account.store.transact(account.parent_key(name), find_or_make).await
}

pub(super) async fn upload(account: &Account, bytes: &[u8]) -> Result<Loose> {
    let mut upload = account.store.upload();
    upload.write(bytes).await?;
    Ok(upload.finish().await?)
}

/// Stages a block blob, in place of any of its name.
pub(super) async fn put(tx: &Transaction, target: Target<'_>, blob: &Blob, content: &Loose) -> Result<()> {
    let mut writer = BlobWriter::open_beside(tx, target, ChangeKind::Publish).await?;
    writer.replace(Blob { hold: tx.adopt(content).await?, ..blob.clone() }).await?;
    writer.save(());
    Ok(())
}

/// Deletes some blobs whose names are in a range, for good, and says whether there may be more.
pub(super) async fn delete_some(account: &Account, container: &str, range: Range<String>) -> Result<bool> {
    let delete = async |tx: Transaction| {
        let Some(container) = tx.get::<Parent>(account.parent_key(container)).await? else { return Ok(false) };
        let names = Keys(account.items(container.id)).names();
        let old = names.clone().text_prefix(&range.start)..names.clone().text_prefix(&range.end);
        let keys = Vec::from_iter(tx.rows(old, BATCH).await?.into_iter().map(|(key, _)| key));
        let (mut deleted, policy) = (0, AccountPolicy::read(account, &tx).await?);
        for (key, entry) in keys.iter().zip(tx.get_all(keys.clone()).await?) {
            let (name, _) = split_text(&key[names.len()..]).ok_or(Code::InternalError)?;
            let entry = entry.map(Entry::decode).transpose()?;
            let lookup = BlobLookup::new(View::clone(&tx), account, container.clone(), &name, entry);
            let mut writer = BlobWriter::new(tx.clone(), lookup, &Actor::Server, policy, ChangeKind::Expire);
            if writer.entry.blob.is_some() {
                writer.delete_current()?;
                writer.save(());
                deleted += 1;
            }
        }
        Ok::<_, Error>(deleted == BATCH)
    };
    account.store.transact_uncontended(delete).await
}
