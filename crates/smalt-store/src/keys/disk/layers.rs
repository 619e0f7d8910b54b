//! The rows that the journal has and SQLite does not have yet, in a layer for each pack.

use std::ops::Bound::{Excluded, Included};

use bytes::Bytes;
use imbl::OrdMap;

use super::packs::{PACKED_BYTES, PackId, Place};
use super::record::Record;
use crate::{Key, Version};

/// What a row costs in memory besides its key and its value.
const ROW_OVERHEAD: usize = 224;

#[derive(Clone)]
pub(super) struct Pending {
    pub(super) version: Version,
    pub(super) sum: i32,
    /// `None` deletes the key.
    pub(super) value: Option<Value>,
}

#[derive(Clone)]
pub(super) enum Value {
    Here(Bytes),
    Packed(Place),
}

/// A clone costs nothing, and later changes do not show in it.
#[derive(Clone)]
pub(super) struct Layer {
    pub(super) pack: PackId,
    /// Of its last commit.
    pub(super) version: Version,
    pub(super) rows: OrdMap<Key, Pending>,
    /// No less than its rows take in memory.
    pub(super) bytes: usize,
}

impl Layer {
    pub(super) fn new(pack: PackId) -> Self {
        Self { pack, version: pack, rows: OrdMap::new(), bytes: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.version == self.pack
    }

    /// Takes a record with the value of each of its changes, in their order.
    pub(super) fn add<'a>(&mut self, record: &Record, values: impl Iterator<Item = &'a [u8]>) {
        for (change, bytes) in record.table.changes.iter().zip(values) {
            let value = record.place_of(change).map(|place| match place.length.into() {
                PACKED_BYTES.. => Value::Packed(place),
                _ => Value::Here(Bytes::copy_from_slice(bytes)),
            });
            let kept = if matches!(value, Some(Value::Here(_))) { bytes.len() } else { 0 };
            self.bytes += ROW_OVERHEAD + change.key.len() + kept;
            self.rows.insert(Key::from(&*change.key), Pending { version: change.version, sum: change.sum, value });
        }
        self.version = record.table.version;
    }

    fn range(&self, start: &[u8], end: &[u8]) -> impl Iterator<Item = (&Key, &Pending)> + use<'_> {
        self.rows.range::<_, [u8]>((Included(start), Excluded(end)))
    }
}

/// The oldest first. A row hides those of its key in older layers and in SQLite.
#[derive(Clone, Default)]
pub(super) struct Layers(pub(super) Vec<Layer>);

impl Layers {
    pub(super) fn get(&self, key: &[u8]) -> Option<&Pending> {
        self.0.iter().rev().find_map(|layer| layer.rows.get(key))
    }

    /// The rows that are not hidden, in order, with those that delete.
    pub(super) fn range(&self, start: &[u8], end: &[u8]) -> impl Iterator<Item = (&Key, &Pending)> + use<'_> {
        let mut layers = Vec::from_iter(self.0.iter().map(|layer| layer.range(start, end).peekable()));
        std::iter::from_fn(move || {
            let least = layers.iter_mut().filter_map(|rows| rows.peek().map(|(key, _)| *key)).min()?;
            let mut newest = None;
            for rows in &mut layers {
                newest = rows.next_if(|(key, _)| *key == least).or(newest);
            }
            newest
        })
    }

    /// The first key of a range that a commit after this version has changed.
    pub(super) fn first_changed(&self, after: Version, start: &[u8], end: &[u8]) -> Option<&Key> {
        let newer = self.0.iter().filter(|layer| layer.version > after);
        newer.filter_map(|layer| Some(layer.range(start, end).find(|(_, row)| row.version > after)?.0)).min()
    }
}
