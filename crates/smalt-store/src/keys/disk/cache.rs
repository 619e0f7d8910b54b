//! What memory has of the newest version: the layers, and ranges of rows exactly as they are at that version.
//!
//! The writer brings both up to each commit after the sync and before the reply. Readers add the ranges that they had to
//! fetch, as far as no commit has changed them since.

use parking_lot::Mutex;

use super::layers::{Layer, Layers};
use crate::keys::Changes;
use crate::keys::pages::{Pages, Row};
use crate::{Entry, Key, Version};

/// A full cache takes what one read in this many has fetched. What is read often still gets in soon.
const ADMITTED: usize = 8;

pub(super) struct Cache {
    state: Mutex<State>,
    capacity: usize,
}

#[derive(Default)]
struct State {
    now: Moment,
    misses: usize,
}

/// Memory's part of one version.
#[derive(Clone, Default)]
pub(super) struct Moment {
    pub(super) version: Version,
    pub(super) layers: Layers,
    pub(super) pages: Pages,
}

impl Moment {
    /// The layers have every change after this version, and SQLite has the others.
    pub(super) fn indexed(&self) -> Version {
        self.layers.0.first().map_or(self.version, |layer| layer.pack)
    }
}

impl Cache {
    pub(super) fn new(capacity: usize) -> Self {
        Self { state: Mutex::default(), capacity }
    }

    pub(super) fn start(&self, version: Version, layers: Layers) {
        let mut pages = if version == 0 { Pages::of_empty_store() } else { Pages::default() };
        pages.shrink_to(self.capacity);
        self.state.lock().now = Moment { version, layers, pages };
    }

    pub(super) fn now(&self) -> Moment {
        self.state.lock().now.clone()
    }

    /// Takes the newest layer, with the changes that were last added to it.
    pub(super) fn publish(&self, layer: Layer, changes: &Changes) {
        // Readers go on while pages are built and freed. What they add meanwhile is forgotten.
        let mut pages = self.state.lock().now.pages.clone();
        pages.apply(changes);
        pages.shrink_to(self.capacity);
        let mut state = self.state.lock();
        let now = &mut state.now;
        let old = (now.layers.0.pop_if(|last| last.pack == layer.pack), std::mem::replace(&mut now.pages, pages));
        now.version = layer.version;
        now.layers.0.push(layer);
        drop(state);
        drop(old);
    }

    /// Forgets the layers that SQLite has. The caller still holds them, so nothing is freed under the lock.
    pub(super) fn forget_layers(&self, indexed: Version) {
        self.state.lock().now.layers.0.retain(|layer| layer.version > indexed);
    }

    /// The newest entries of these keys, if all are known.
    pub(super) fn get_all(&self, keys: &[Key]) -> Option<Vec<Option<Entry>>> {
        let state = self.state.lock();
        keys.iter().map(|key| state.now.pages.get(key)).collect()
    }

    /// The newest entry of a key, if it is known.
    pub(super) fn get(&self, key: &Key) -> Option<Option<Entry>> {
        self.state.lock().now.pages.get(key)
    }

    /// Whether a reader should take the trouble to offer what it fetches.
    pub(super) fn is_receptive(&self) -> bool {
        let mut state = self.state.lock();
        state.misses += 1;
        state.now.pages.bytes() < self.capacity / 8 * 7 || state.misses.is_multiple_of(ADMITTED)
    }

    /// Offers all the rows that a version had from one key up to another. Returns whether none of that has changed since.
    pub(super) fn fill(&self, version: Version, start: &[u8], end: &[u8], rows: Vec<Row>) -> bool {
        let now = &mut self.state.lock().now;
        if self.capacity == 0 || version < now.indexed() {
            return false;
        }
        let changed = now.layers.first_changed(version, start, end);
        now.pages.fill(start, changed.map_or(end, |key| key), rows);
        now.pages.shrink_to(self.capacity);
        changed.is_none()
    }
}
