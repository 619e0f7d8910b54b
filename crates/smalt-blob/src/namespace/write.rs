//! Writing an entry back, with the rows that must stay in step with it.

use smalt_store::{Time, Transaction};

use super::lookup::{BlobLookup, TreePosition};
use super::tree::directory;
use crate::record::blob::{Blob, Entry};
use crate::record::expiry::ExpiryRow;

impl BlobLookup<'_> {
    /// Stages the entry, its rows in the tag index and the expiry index, and in a tree the directories above it.
    ///
    /// This applies no rule. Its one caller outside this module is `BlobWriter::save`.
    pub(crate) fn write(mut self, tx: &Transaction) {
        let key = if self.is_root() { self.keys.root() } else { self.keys.entry(self.name) };
        let expires = self.entry.live().and_then(Blob::expires);
        if let Some(time) = expires {
            self.expire_at(time);
        }
        let Self { keys, name, entry, is_in_tree, .. } = self;
        for old in &self.displaced {
            old.discard(tx);
        }
        let tags = entry.live().map(|blob| blob.tags.clone()).unwrap_or_default();
        // A tree has no tag index, because its rows hold names, and a rename would have to change them all.
        if tags != self.indexed_tags && !is_in_tree {
            let row = |key: &str, value| keys.tagged(key).text(value).text(name);
            for tag in &self.indexed_tags.pairs {
                tx.delete(row(&tag.name, &tag.value));
            }
            for tag in &tags.pairs {
                tx.put(row(&tag.name, &tag.value), &tags);
            }
        }
        let may_expire = expires.is_some()
            || entry.completion.is_some()
            || entry.staging.is_some()
            || entry.deleted > 0
            || entry.blob.as_ref().is_some_and(|blob| blob.deletion.is_some());
        let due = entry.due.filter(|_| may_expire);
        if due != self.listed_due {
            let row = ExpiryRow::entry(self.holder, name);
            if let Some(time) = self.listed_due {
                tx.delete(row.key(tx.store(), Time(time)));
            }
            if let Some(time) = due {
                row.schedule(tx, Time(time));
            }
        }

        if entry.blob.is_none() && entry.staging.is_none() && !entry.has_history() {
            tx.delete(key);
        } else {
            if is_in_tree && !self.was_live {
                tx.put(keys.arrival(entry.id), &());
            }
            if let Some(tree_position) = self.tree_position {
                tree_position.write(tx, name);
            }
            let content = entry.blob.as_ref().and_then(|blob| blob.hold.content.reference());
            tx.put(key, &Entry { due, is_in_tree, content, ..entry });
        }
    }
}

impl TreePosition<'_> {
    /// Makes the missing directories, and tells each directory on the path how far the paths below it now reach.
    fn write(self, tx: &Transaction, name: &str) {
        let mut extent = self.below.through(name);
        for (mut lookup, access) in self.missing.into_iter().rev() {
            lookup.put(&directory(access, lookup.stamp()));
            lookup.entry.widen_extent(extent);
            extent = extent.through(lookup.name);
            lookup.write(tx);
        }
        for mut lookup in self.above.into_iter().rev() {
            let grows = lookup.entry.widen_extent(extent);
            extent = extent.through(lookup.name);
            if grows {
                lookup.write(tx);
            }
        }
    }
}
