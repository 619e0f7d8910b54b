//! What commits mean, for the engines that have a single writer: a group of them, each seeing those before it, comes
//! down to one set of changes.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Commit, Entry, Outcome, Version, count};
use crate::replication::log;
use crate::{Key, Result};

/// `None` deletes the key.
pub(crate) type Changes = BTreeMap<Key, Option<Entry>>;

pub(super) struct Group<F> {
    /// Reads a key as it was before the group.
    stored: F,
    before: Version,
    version: Version,
    changes: Changes,
}

impl<F: FnMut(&Key) -> Result<Option<Entry>>> Group<F> {
    pub(super) fn after(version: Version, stored: F) -> Self {
        Self { stored, before: version, version, changes: Changes::new() }
    }

    pub(super) fn add(&mut self, commit: Commit) -> Result<Outcome> {
        for (key, expected) in commit.checks {
            if self.get(&key)?.map(|entry| entry.version) != expected {
                return Ok(Outcome::Conflict(key));
            }
        }
        self.version += 1;
        commit.writes.into_iter().for_each(|(key, value)| self.write(key, value));
        for (key, amount) in commit.additions {
            let sum = count(self.get(&key)?.as_ref().map(|entry| &*entry.value)).wrapping_add(amount);
            self.write(key, (sum != 0).then(|| Bytes::copy_from_slice(&sum.to_be_bytes())));
        }
        Ok(Outcome::Committed(self.version))
    }

    /// The last commit's version, and the changes. If the store keeps a log, its new entry is among them.
    pub(super) fn finish(mut self) -> Result<(Version, Changes)> {
        if let Some(head) = self.get(&log::head_key())? {
            let rows = log::append(&head.value, self.before, &self.changes)?;
            rows.into_iter().for_each(|(key, value)| self.write(key, Some(value)));
        }
        Ok((self.version, self.changes))
    }

    fn get(&mut self, key: &Key) -> Result<Option<Entry>> {
        self.changes.get(key).map_or_else(|| (self.stored)(key), |changed| Ok(changed.clone()))
    }

    fn write(&mut self, key: Key, value: Option<Bytes>) {
        self.changes.insert(key, value.map(|value| Entry { value, version: self.version }));
    }
}
