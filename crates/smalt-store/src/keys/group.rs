//! What commits mean, for the engines that have a single writer: a group of them, each seeing those before it, comes
//! down to one set of changes.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Changes, Commit, Entry, Outcome, Version, count, log_entry};
use crate::{Error, Key, Result, layout};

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

    /// A commit that fails has changed nothing, so the group can go on without it.
    pub(super) fn add(&mut self, commit: &Commit) -> Result<Outcome> {
        for (key, expected) in &commit.checks {
            if self.get(key)?.map(|entry| entry.version) != *expected {
                return Ok(Outcome::Conflict(key.clone()));
            }
        }
        let mut counters = BTreeMap::new();
        for (key, amount) in &commit.additions {
            let before = match counters.get(key) {
                Some(&sum) => sum,
                None => self.counter(key, commit)?,
            };
            counters.insert(key, before.wrapping_add(*amount));
        }
        self.version += 1;
        for (key, value) in &commit.writes {
            self.write(key.clone(), value.clone());
        }
        for (key, sum) in counters {
            self.write(key.clone(), (sum != 0).then(|| Bytes::copy_from_slice(&sum.to_be_bytes())));
        }
        Ok(Outcome::Committed(self.version))
    }

    /// A counter as it is after a commit's writes.
    fn counter(&mut self, key: &Key, commit: &Commit) -> Result<i64> {
        match commit.writes.iter().rfind(|(written, _)| written == key) {
            Some((_, value)) => Ok(count(value.as_deref())),
            None => Ok(count(self.get(key)?.as_ref().map(|entry| &*entry.value))),
        }
    }

    /// The last commit's version, and the changes. If the store keeps a log, its new entry is among them.
    pub(super) fn finish(mut self) -> Result<(Version, Changes)> {
        match self.get(&layout::log_head()) {
            Ok(None) => {}
            Ok(Some(head)) => {
                for (key, value) in log_entry::append(&head.value, self.before, &mut self.changes)? {
                    self.write(key, Some(value));
                }
            }
            // No write waits for the log. Without it the follower has to bootstrap again.
            Err(Error::Damaged(cause)) => {
                tracing::error!("the replication log ends here, as it is damaged: {cause}");
                self.write(layout::log_head(), None);
            }
            Err(error) => return Err(error),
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
