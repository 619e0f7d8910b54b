//! Collecting garbage. Every step can be repeated, and the dead row goes last, so a crash anywhere leaks nothing.

use std::collections::HashSet;

use prost::Message;

use super::{Content, Hold, Kind, Slice};
use crate::{Error, ExtentId, Key, Read, Result, Step, Store, Transaction, Visitor};

/// Rows handled in one commit; few enough that other writers hardly notice.
const BATCH: usize = 500;

impl Store {
    /// Removes released holds, and the content that nobody holds any more. What a reader is using, here, on another server or on a
    /// follower, waits for a later call, and so does what the follower does not know to be dead.
    /// Everything waits while a snapshot is open.
    pub async fn collect_garbage(&self) -> Result<()> {
        let mut range = self.key(b'D').prefix_range();
        loop {
            let mut rows = self.read(async |tx| tx.rows(range.clone(), BATCH).await).await?;
            let Some((last, _)) = rows.last().filter(|_| !self.0.database.pins.is_frozen()) else { return Ok(()) };
            let rows_start = std::mem::replace(&mut range.start, last.clone().successor());

            let mut in_use = self.0.database.pins.in_use().await;
            if let Some(horizon) = self.0.database.horizon(self.env().clock.real()).await? {
                in_use.extend(horizon.in_use);
                let keys = rows.iter().map(|(row, _)| row.clone()).collect();
                let mut entries = self.0.database.keys.read(Read { keys, scan: None }).await?.entries.into_iter();
                rows.retain(|_| entries.next().flatten().is_some_and(|entry| entry.version <= horizon.version));
                if rows.is_empty() {
                    return Ok(());
                }
            }
            let mut dead = Vec::with_capacity(rows.len());
            for (row, value) in rows {
                let hold = Hold::decode(value)?;
                if !in_use.contains(&hold.content.id()) {
                    dead.push((row, hold));
                }
            }
            self.bury(&dead).await?;
            if dead.iter().any(|(_, hold)| hold.content.is_list()) {
                // A list's slices die now, which by a clock that stands still is not after the rows just seen.
                range.start = rows_start;
            }
        }
    }

    async fn bury(&self, dead: &[(Key, Hold)]) -> Result<()> {
        // An upload takes its dead row back when it is adopted, and drops its pin. That may have happened since the rows
        // were read, so they are checks here, as the hold's row is in the adoption.
        let unhold = async |tx: Transaction| {
            let rows = tx.get_all(dead.iter().map(|(row, _)| row.clone()).collect()).await?;
            let still_dead = Vec::from_iter(dead.iter().zip(rows).filter_map(|(dead, row)| row.and(Some(dead))));
            still_dead.iter().for_each(|(_, hold)| tx.delete(hold.key(self)));
            Ok::<_, Error>(still_dead)
        };
        let dead = self.transact(self.key(b'D'), unhold).await?;
        let unheld = self.unheld(dead.iter().map(|(_, hold)| hold.content).collect()).await?;
        for list in unheld.iter().filter(|content| content.is_list()) {
            self.dissolve(list).await?;
        }
        let extents = unheld.iter().filter(|content| content.kind() == Kind::Extent);
        self.0.database.extents.delete(extents.map(Content::id).collect()).await?;

        self.transact(self.key(b'D'), async |tx| {
            for content in &unheld {
                match content.kind() {
                    Kind::Inline => tx.delete(content.inline_key(self)),
                    Kind::Extent => tx.delete(content.extent_key(self)),
                    Kind::Empty | Kind::List => {}
                }
            }
            dead.iter().for_each(|(row, _)| tx.delete(row.clone()));
            Ok(())
        })
        .await
    }

    /// Those of `contents` that have no hold left.
    async fn unheld(&self, mut contents: Vec<Content>) -> Result<Vec<Content>> {
        contents.sort_by_key(Content::id);
        contents.dedup_by_key(|content| content.id());
        let ranges: Vec<_> = contents.iter().map(|content| content.holds(self)).collect();
        let held = self.read(async |tx| tx.scan(ranges.clone(), Held::default()).await).await?;
        contents.retain(|content| !held.0.contains(&content.id()));
        Ok(contents)
    }

    /// Removes a list's slices and releases what they held.
    async fn dissolve(&self, list: &Content) -> Result<()> {
        loop {
            let removed = self.transact(self.key(b'D'), async |tx| {
                let rows = tx.rows(list.slices_after(self, 0), BATCH).await?;
                for (row, value) in &rows {
                    tx.release(Slice::decode(&**value)?.hold);
                    tx.delete(row.clone());
                }
                Ok::<_, Error>(rows.len())
            });
            if removed.await? == 0 {
                return Ok(());
            }
        }
    }
}

/// Notes the content of each hold row that it is shown, and skips that content's other holds.
#[derive(Default)]
struct Held(HashSet<ExtentId>);

impl Visitor for Held {
    fn visit(&mut self, key: &[u8], _: &[u8]) -> Result<Step> {
        let (content, _holder) = key.split_last_chunk::<8>().ok_or_else(|| Error::damaged_record(key))?;
        let id = content.last_chunk().ok_or_else(|| Error::damaged_record(key))?;
        self.0.insert(ExtentId::from_be_bytes(*id));
        Ok(Step::Seek(Key::from(content).after_prefix()))
    }
}
