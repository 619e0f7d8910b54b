//! Lets workers in this process that could each take any of many keys choose different ones.
//!
//! Like turns, this only saves retries: a commit's checks are what keeps two workers from taking one key.

use crate::{Key, Store};

/// Keys that others should pass over until this is dropped.
pub struct Reservation {
    store: Store,
    keys: Vec<Key>,
}

impl Store {
    pub fn reservation(&self) -> Reservation {
        Reservation { store: self.clone(), keys: Vec::new() }
    }
}

impl Reservation {
    /// Adds a key unless a reservation has it already, and says whether it did.
    pub fn reserve(&mut self, key: &[u8]) -> bool {
        let is_free = self.store.0.reserved.lock().insert(key.into());
        self.keys.extend(is_free.then(|| key.into()));
        is_free
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut reserved = self.store.0.reserved.lock();
        for key in &self.keys {
            reserved.remove(key);
        }
    }
}
