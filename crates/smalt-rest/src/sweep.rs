//! Deleting a parent: one commit removes it and leaves a tombstone, and a sweep that can be restarted does the rest.
//! The name stays taken until the tombstone goes.

use prost::Message;
use smalt_store::{Key, Transaction};

use crate::{Error, Parent, Result, Tenant};

/// Rows removed in one commit; few enough that other writers hardly notice.
const BATCH: usize = 500;

/// Commits made before a delete is answered. A parent with fewer rows than these take is free again at once.
const BATCHES_BEFORE_REPLY: usize = 10;

/// Commits that one deleted parent gets in a row, before the others and the collector have their turn.
const BATCHES_PER_TURN: usize = 40;

impl Tenant {
    /// Deletes a parent if `check` allows it.
    pub async fn delete_parent<F>(&self, name: &str, check: impl Fn(Transaction, Parent) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let delete = async |tx: Transaction| {
            let parent = self.parent(&tx, name).await?;
            let id = parent.id;
            check(tx.clone(), parent).await?;
            tx.delete(self.parent_key(name));
            self.discard_items(&tx, name, id);
            Ok::<_, Error>(id)
        };
        let id = self.store.transact(self.parent_key(name), delete).await?;
        // The parent is gone whatever happens now; upkeep meets a failure again and reports it.
        self.sweep(&self.tombstone_key(name), id, BATCHES_BEFORE_REPLY).await.ok();
        Ok(())
    }

    /// Stages the removal of all items under an id that nothing refers to any more. `name` is taken meanwhile.
    pub fn discard_items(&self, tx: &Transaction, name: &str, id: u64) {
        tx.put(self.tombstone_key(name), &id);
    }

    /// A part that fails, on a damaged record perhaps, does not keep the others from running.
    pub(crate) async fn upkeep(&self) -> Result<()> {
        let own = match self.service.upkeep {
            Some(upkeep) => upkeep(self).await,
            None => Ok(()),
        };
        loop {
            let swept = self.sweep_each().await;
            self.store.collect_garbage().await?;
            if swept? == 0 {
                return own;
            }
        }
    }

    /// Gives deleted parents a turn each, and counts them.
    async fn sweep_each(&self) -> Result<usize> {
        let tombstones = self.store.read(async |tx| tx.rows(self.store.key(b't').prefix_range(), BATCH).await).await?;
        for (tombstone, id) in &tombstones {
            self.sweep(tombstone, u64::decode(&**id)?, BATCHES_PER_TURN).await?;
        }
        Ok(tombstones.len())
    }

    async fn sweep(&self, tombstone: &Key, id: u64, batches: usize) -> Result<()> {
        let items = self.items(id);
        let remove_batch = async |tx: Transaction| {
            if tx.get(tombstone.clone()).await? != Some(id) {
                return Ok(true);
            }
            let rows = tx.rows_to_delete(items.clone().prefix_range(), BATCH).await?;
            for (key, value) in &rows {
                (self.service.parent.release)(&tx, &key[items.len()..], value)?;
                tx.delete(key.clone());
            }
            if rows.is_empty() {
                tx.delete(tombstone.clone());
            }
            Ok::<_, Error>(rows.is_empty())
        };
        for _ in 0..=batches {
            if self.store.transact(tombstone.clone(), &remove_batch).await? {
                break;
            }
        }
        Ok(())
    }
}
