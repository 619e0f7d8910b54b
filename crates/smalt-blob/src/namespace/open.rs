//! Finding a name in a flat container, or a path in a tree.

use bytes::Bytes;
use prost::Message;
use smalt_protocol::Result;
use smalt_service::Account;
use smalt_store::{Key, Store, View};

use super::lookup::BlobLookup;
use super::{containers, names};
use crate::record::acl::AclUser;
use crate::record::blob::Entry;
use crate::record::keys::Keys;

/// The name of a blob, with all that is needed to look for it.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) account: &'a Account,
    /// The account's store. For a request, the handle that counts what is read against that request's memory.
    pub(crate) store: &'a Store,
    pub(crate) container: &'a str,
    /// In a tree, the whole path, which is empty for the root.
    pub(crate) name: &'a str,
}

impl<'a> Target<'a> {
    pub(crate) fn new(account: &'a Account, container: &'a str, name: &'a str) -> Self {
        Self { account, store: &account.store, container, name }
    }

    pub(crate) fn is_in_tree(self) -> bool {
        names::is_hierarchical(self.account, self.container)
    }

    /// Whether this is the other path, or one below it.
    pub(crate) fn is_within(self, other: Target) -> bool {
        self.container == other.container && format!("{}/", self.name).starts_with(&format!("{}/", other.name))
    }

    /// The key at which writers to this name take turns.
    pub(crate) fn contended_key(self) -> Key {
        Keys(self.account.likely_items(self.container)).entry(self.name)
    }

    /// Looks the name up. In a tree, `user` must be allowed through each directory on the path, and nothing more is
    /// checked. The values of the keys `also` are fetched in the same read, which saves a round trip to the store.
    pub(crate) async fn open(
        self,
        view: View,
        user: AclUser<'a>,
        also: &[Key],
    ) -> Result<(BlobLookup<'a>, Vec<Option<Bytes>>)> {
        let Self { account, name, .. } = self;
        let is_tree = self.is_in_tree();
        let first = |keys: Keys| if is_tree { keys.root() } else { keys.entry(name) };
        let wanted = |prefix| [first(Keys(prefix))].into_iter().chain(also.iter().cloned()).collect();
        let (container, mut found) = account.parent_with(&view, self.container, wanted).await?;
        containers::check_namespace(account, &container)?;
        let entry = found.remove(0).as_deref().map(Entry::decode).transpose()?;
        let lookup = match is_tree {
            true => Box::pin(BlobLookup::follow_path(view, account, container, entry, (name, user))).await?,
            false => BlobLookup::new(view, account, container, name, entry),
        };
        Ok((lookup, found))
    }
}
