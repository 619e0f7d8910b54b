//! The rows of content, and making and releasing holds on it.

use std::ops::Range;

use bytes::Bytes;

use super::{Content, Hold, Kind};
use crate::{JobKind, Key, Store, Time, Transaction, layout};

impl Content {
    pub(super) fn new(store: &Store, kind: Kind) -> Self {
        let env = store.env();
        Self { kind: kind.into(), born: env.clock.real().0.cast_unsigned(), random: env.random(), ..Self::default() }
    }

    pub(super) fn key(&self, store: &Store, tag: u8) -> Key {
        store.key(tag).bytes(&self.id().to_be_bytes())
    }

    pub(crate) fn inline_key(&self, store: &Store) -> Key {
        self.key(store, layout::CONTENT)
    }

    pub(super) fn holds(&self, store: &Store) -> Range<Key> {
        self.inline_key(store).successor()..self.inline_key(store).after_prefix()
    }

    pub(super) fn slice_key(&self, store: &Store, end: u64) -> Key {
        self.key(store, layout::SLICE).number(end)
    }

    /// The rows of the slices that end after `offset`.
    pub(super) fn slices_after(&self, store: &Store, offset: u64) -> Range<Key> {
        self.slice_key(store, offset).successor()..self.key(store, layout::SLICE).after_prefix()
    }
}

impl Hold {
    pub(super) fn key(&self, store: &Store) -> Key {
        self.content.inline_key(store).number(self.holder)
    }

    pub(super) fn dead_key(&self, store: &Store) -> Key {
        let now = store.env().clock.real().0.cast_unsigned();
        store.key(layout::DEAD).number(now).bytes(&self.content.id().to_be_bytes()).number(self.holder)
    }
}

impl Transaction {
    /// Adds a reference to content. This transaction must have got a record that keeps the content alive.
    pub fn hold(&self, content: Content) -> Hold {
        if content.kind() == Kind::Empty {
            return Hold { content, holder: 0 };
        }
        let hold = Hold { content, holder: self.store().env().random().max(1) };
        self.put_bytes(hold.key(self.store()), Bytes::new());
        hold
    }

    /// Gives up a reference. The bytes stay until they are collected, so a reader can finish.
    pub fn release(&self, hold: Hold) {
        if hold.content.kind() != Kind::Empty {
            self.mark_dead(hold);
        }
    }

    /// Returns the row that brings the collector to the hold.
    pub(super) fn mark_dead(&self, hold: Hold) -> Key {
        let row = hold.dead_key(self.store());
        self.put(row.clone(), &hold);
        self.schedule(JobKind::Collect, Time(0));
        row
    }
}
