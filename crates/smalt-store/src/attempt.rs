//! What one attempt at a transaction has read and staged.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::{Entry, Error, JobKind, Key, Result, Row, Time, Version};

/// Writes that are staged and not stored. `None` deletes the key.
pub(crate) type Unstored = BTreeMap<Key, Option<Bytes>>;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) checks: BTreeMap<Key, Option<Version>>,
    /// A key that was seen with two versions.
    pub(crate) conflict: Option<Key>,
    /// Whether the checks come from several snapshots and may never have held together.
    pub(crate) unconfirmed: bool,
    /// The memory of what was read and staged.
    pub(crate) bytes: usize,
    pub(crate) staged: Staged,
    /// Those of the convoy that it is to join, which it reads in place of the store.
    pub(crate) unstored: Option<Arc<Unstored>>,
    pub(crate) has_scanned: bool,
    pub(crate) wants_content: bool,
    /// The small content that came with the last get.
    pub(crate) content: Option<Row>,
}

/// Only a transaction has any.
#[derive(Default)]
pub(crate) struct Staged {
    pub(crate) writes: Vec<(Key, Option<Bytes>)>,
    pub(crate) additions: Vec<(Key, i64)>,
    /// The earliest time for each kind.
    pub(crate) jobs: BTreeMap<JobKind, Time>,
    pub(crate) after_commit: Vec<Box<dyn FnOnce() + Send>>,
}

impl State {
    pub(crate) fn expect(&mut self, key: Key, version: Option<Version>) -> Result<()> {
        if self.checks.get(&key).is_some_and(|&seen| seen != version) {
            self.conflict = Some(key);
            return Err(Error::Contended);
        }
        self.checks.insert(key, version);
        Ok(())
    }

    /// Gives the keys that were got so far. A scan would miss a convoy's writes, so it ends an attempt to join one.
    pub(crate) fn begin_scan(&mut self) -> Result<Vec<Key>> {
        self.has_scanned = true;
        if self.unstored.is_some() { Err(Error::Contended) } else { Ok(self.checks.keys().cloned().collect()) }
    }

    /// Notes what one snapshot showed.
    pub(crate) fn observe(&mut self, keys: Vec<Key>, entries: &[Option<Entry>]) -> Result<()> {
        let count = keys.len();
        for (key, entry) in keys.into_iter().zip(entries) {
            self.expect(key, entry.as_ref().map(|entry| entry.version))?;
        }
        self.unconfirmed = self.checks.len() > count;
        Ok(())
    }
}

impl Staged {
    pub(crate) fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.additions.is_empty() && self.jobs.is_empty()
    }

    pub(crate) fn schedule(&mut self, kind: JobKind, due: Time) {
        self.jobs.entry(kind).and_modify(|known| *known = due.min(*known)).or_insert(due);
    }
}
