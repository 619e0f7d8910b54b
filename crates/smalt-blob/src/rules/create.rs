//! Put Blob, and what it shares with every change that makes a whole new blob: Put Block List and Copy Blob.

use smalt_auth::Action;
use smalt_object::conditions::Validators;

use smalt_protocol::{Code, Result, Version};
use smalt_store::{Hold, Loose};

use super::actor::Actor;
use super::change::{BlobWriter, Saved, admit, change};
use super::change_kind::ChangeKind;
use super::file_expiry::Expiry;
use super::policy::AccountPolicy;
use super::tier::TierChange;
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::namespace::tree;
use crate::record::blob::{Blob, BlobType};
use crate::record::immutability::Immutability;

/// A blob that is to be made, and that has no content yet.
pub(crate) struct NewBlob {
    pub(crate) blob: Blob,
    pub(crate) tier: Option<TierChange>,
    pub(crate) expiry: Expiry,
    /// Whether its name was sent with a slash at the end, which a path in a tree does not keep.
    pub(crate) has_trailing_slash: bool,
}

impl NewBlob {
    /// Tools that know flat accounts make a directory by putting an empty blob with a mark, or with a slash at its end.
    fn is_directory(&self, lookup: &BlobLookup) -> bool {
        lookup.is_in_tree && (self.blob.has_folder_mark() || self.has_trailing_slash)
    }

    /// Checks that the actor may put this blob in place of whatever the name has.
    pub(super) fn check(&self, lookup: &BlobLookup, actor: &Actor, policy: AccountPolicy) -> Result<()> {
        lookup.check_path_type(self.is_directory(lookup))?;
        let (guards, kind) = (actor.guards(), self.blob.kind());
        if lookup.is_in_tree && kind == BlobType::Page {
            return Err(tree::unsupported("page blobs"));
        }
        guards.encryption.choose(lookup)?;
        let old = lookup.entry.live();
        if old.is_some() || actor.version().since(Version::LEASE_CHECK_ON_CREATE) {
            guards.check_lease(old, true, lookup.now)?;
        }
        if old.is_some() && guards.conditions.only_creates() {
            // Azure lets a lease's holder past this condition, and the SDKs' uploads send it by default.
            Code::BlobAlreadyExists.unless(guards.names_lease())?;
            guards.check_tags(old)?;
        } else {
            guards.check_conditions(old)?;
        }
        let Some(old) = old else {
            // Uncommitted blocks have no ETag, but they give the name a date.
            return match lookup.staging().filter(|_| !guards.conditions.has_etags()) {
                Some(staging) => guards.conditions.check_write(Some(Validators::new(staging.last_put, None))),
                None => Ok(()),
            };
        };
        Code::UnauthorizedBlobOverwrite.unless(actor.permits(Action::WriteBlob))?;
        old.require(kind)?;
        old.require_online(lookup.now)?;
        old.require_no_pending_copy(lookup.now)?;
        if policy.versioning { Ok(()) } else { old.immutability.check_change() }
    }

    /// Makes the blob current, once [`Self::check`] has passed.
    pub(super) async fn finish(&self, mut writer: BlobWriter<'_>, hold: Hold) -> Result<Saved<Blob>> {
        let mut blob = Blob { hold, ..self.blob.clone() };
        let expires = self.expiry.time(writer.now, writer.now)?;
        if writer.is_in_tree || expires.is_some() {
            let is_directory = self.is_directory(&writer);
            Code::OperationNotSupportedOnDirectory.unless(
                !is_directory
                    || (blob.length() == 0
                        && blob.kind() == BlobType::Block
                        && expires.is_none()
                        && !self.tier.is_some_and(TierChange::is_archive)),
            )?;
            if blob.immutability != Immutability::default() {
                return Err(tree::unsupported("immutability for single blobs"));
            }
            blob.node = Some(writer.new_node(is_directory, None, None)?);
            blob.node_mut()?.expires = expires;
        }
        writer.offer().protect(&writer, &mut blob)?;
        if let Some(tier) = self.tier {
            tier.apply(&mut blob, writer.policy.is_premium, writer.now)?;
        }
        let blob = writer.replace(blob).await?;
        Ok(writer.save(blob))
    }
}

/// Refuses a Put Blob that would be refused as things stand, so that a large body need not be stored first.
pub(crate) async fn check_put_blob(target: Target<'_>, actor: &Actor<'_>, new: &NewBlob) -> Result<()> {
    let check = async |view| {
        let (lookup, policy, _) = admit(view, target, actor, ChangeKind::PutBlob).await?;
        new.check(&lookup, actor, policy)
    };
    target.store.read(check).await
}

/// Put Blob and Put Blob From URL, of a block blob.
pub(crate) async fn put_blob(target: Target<'_>, actor: &Actor<'_>, new: &NewBlob, content: &Loose) -> Result<Blob> {
    change(target, actor, ChangeKind::PutBlob, async |writer| {
        new.check(&writer, actor, writer.policy)?;
        let hold = writer.tx.adopt(content).await?;
        new.finish(writer, hold).await
    })
    .await
}

/// Put Blob of an append blob, or of a page blob with this many zeros.
pub(crate) async fn put_empty_blob(target: Target<'_>, actor: &Actor<'_>, new: &NewBlob, length: u64) -> Result<Blob> {
    change(target, actor, ChangeKind::PutBlob, async |writer| {
        new.check(&writer, actor, writer.policy)?;
        let hold = writer.tx.new_list(length);
        new.finish(writer, hold).await
    })
    .await
}
