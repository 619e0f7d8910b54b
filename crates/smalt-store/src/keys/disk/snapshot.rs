//! Reading one version of the keys: from the cache where it can, and from the layers and SQLite, into the cache, where it
//! must.

use std::borrow::Cow;

use bytes::Bytes;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

use super::cache::{Cache, Moment};
use super::layers::{Pending, Value};
use super::packs::{PackReader, Packs, Place};
use crate::key::AFTER_ALL;
use crate::keys::pages::{PAGE_BYTES, Row};
use crate::keys::scan::Rows;
use crate::{Entry, Error, Key, Result, Step, Version, Visitor, checksum};

/// A walk lets other threads have the processor after this many rows, so that short requests do not wait for it.
const ROWS_PER_TURN: usize = 256;

pub(super) struct Snapshot<'a> {
    /// Within a transaction, which also keeps every pack that this version needs.
    pub(super) connection: &'a Connection,
    pub(super) moment: &'a Moment,
    pub(super) cache: &'a Cache,
    pub(super) packs: &'a Packs,
}

/// A value that has passed its checksum, with its version. `None` stands for a damaged one.
type Checked<'a> = Option<(Cow<'a, [u8]>, Version)>;

impl Snapshot<'_> {
    pub(super) fn get(&self, key: &Key) -> Result<Option<Entry>> {
        if let Some(entry) = self.moment.pages.get(key) {
            return Ok(entry);
        }
        let mut packs = PackReader::new(self.packs);
        match self.moment.layers.get(key) {
            Some(Pending { value: None, .. }) => return Ok(None),
            Some(pending) => return self.found(key, from_layer(key, pending, &mut packs)?).map(Some),
            None => {}
        }
        let mut statement = self.connection.prepare_cached("SELECT v, sum, version FROM kv WHERE k = ?1")?;
        if let Some(row) = statement.query([&**key])?.next()? {
            return self.found(key, from_sqlite(key, row, &mut packs)?).map(Some);
        }
        if self.cache.is_receptive() {
            // New keys tend to come in order, so it pays to know how far nothing is stored.
            let mut statement = self.connection.prepare_cached("SELECT k FROM kv WHERE k > ?1 ORDER BY k LIMIT 1")?;
            let indexed: Option<Vec<u8>> = statement.query_row([&**key], |row| row.get(0)).optional()?;
            let indexed = indexed.as_deref().filter(|next| **next > **key).unwrap_or(AFTER_ALL);
            let next = self.moment.layers.range(key, indexed).next().map_or(indexed, |(next, _)| next);
            self.cache.fill(self.moment.version, key, next, Vec::new());
        }
        Ok(None)
    }

    fn found(&self, key: &Key, checked: Checked) -> Result<Entry> {
        let (value, version) = checked.ok_or_else(|| Error::damaged_record(key))?;
        if self.cache.is_receptive() {
            self.cache.fill(self.moment.version, key, &key.clone().successor(), vec![(key, &value, version)]);
        }
        Ok(Entry { value: Bytes::from(value.into_owned()), version })
    }

    /// Walks a gap between pages, through the rows of SQLite and of the layers side by side.
    fn walk_gap(&self, start: &[u8], end: &[u8], visitor: &mut dyn Visitor) -> Result<Step> {
        let query = "SELECT v, sum, version, k FROM kv WHERE k >= ?1 AND k < ?2 ORDER BY k";
        let mut statement = self.connection.prepare_cached(query)?;
        let mut indexed = statement.query([start, end])?;
        let (mut pending, mut packs) = (self.moment.layers.range(start, end).peekable(), PackReader::new(self.packs));
        let mut seen = Seen { start: start.into(), is_wanted: self.cache.is_receptive(), ..Seen::default() };
        for walked in 1_usize.. {
            if walked.is_multiple_of(ROWS_PER_TURN) {
                std::thread::yield_now();
            }
            let row = indexed.next()?;
            let key = match row {
                Some(row) => row.get_ref(3)?.as_blob().map_err(|_| Error::damaged_record(start))?,
                None => end,
            };
            let mut is_hidden = false;
            while let Some((newer, row)) = pending.next_if(|(newer, _)| ***newer <= *key) {
                is_hidden = **newer == *key;
                if row.value.is_some()
                    && let Some(step) = seen.visit(self, newer, from_layer(newer, row, &mut packs)?, visitor)?
                {
                    return Ok(step);
                }
            }
            let Some(row) = row else { break };
            if !is_hidden && let Some(step) = seen.visit(self, key, from_sqlite(key, row, &mut packs)?, visitor)? {
                return Ok(step);
            }
        }
        seen.offer(self, end);
        Ok(Step::Next)
    }
}

impl Rows for Snapshot<'_> {
    fn walk(&self, start: &Key, end: &Key, visitor: &mut dyn Visitor) -> Result<Step> {
        self.moment.pages.walk(start, end, visitor, |start, end, visitor| self.walk_gap(start, end, visitor))
    }
}

/// The rows that a walk has passed since `start`, for as long as the cache wants them.
#[derive(Default)]
struct Seen {
    start: Key,
    is_wanted: bool,
    data: Vec<u8>,
    /// The lengths of each key and value, and the version.
    rows: Vec<(usize, usize, Version)>,
}

impl Seen {
    /// Gives the visitor's step, if that ends the walk.
    fn visit(
        &mut self,
        snapshot: &Snapshot,
        key: &[u8],
        row: Checked,
        visitor: &mut dyn Visitor,
    ) -> Result<Option<Step>> {
        let Some((value, version)) = row else {
            self.is_wanted = false;
            return visitor.damaged(key).map(|()| None);
        };
        if self.data.len() + value.len() >= PAGE_BYTES * 3 / 4 {
            self.offer(snapshot, key);
        }
        self.push((key, &value, version));
        match visitor.visit_version(key, &value, version)? {
            Step::Next => Ok(None),
            step => {
                self.offer(snapshot, &Key::from(key).successor());
                Ok(Some(step))
            }
        }
    }

    fn push(&mut self, (key, value, version): Row) {
        if self.is_wanted {
            self.data.extend_from_slice(key);
            self.data.extend_from_slice(value);
            self.rows.push((key.len(), value.len(), version));
        }
    }

    fn offer(&mut self, snapshot: &Snapshot, end: &[u8]) {
        if self.is_wanted {
            let mut rest = &self.data[..];
            let mut take = |length| rest.split_off(..length).expect("the lengths add up");
            let rows = self.rows.drain(..).map(|(key, value, version)| (take(key), take(value), version)).collect();
            self.is_wanted = snapshot.cache.fill(snapshot.moment.version, &self.start, end, rows);
            self.start = end.into();
            self.data.clear();
        }
    }
}

fn from_layer<'a>(key: &[u8], row: &'a Pending, packs: &mut PackReader) -> Result<Checked<'a>> {
    let value = match &row.value {
        Some(Value::Here(value)) => Some(Cow::from(&**value)),
        Some(Value::Packed(place)) => {
            packs.read(*place)?.filter(|value| checksum(key, value) == row.sum).map(Cow::from)
        }
        None => None,
    };
    Ok(value.map(|value| (value, row.version)))
}

/// SQLite has no checksums of its own.
fn from_sqlite<'a>(key: &[u8], row: &'a rusqlite::Row, packs: &mut PackReader) -> Result<Checked<'a>> {
    let value = match row.get_ref(0)? {
        ValueRef::Blob(value) => Some(Cow::from(value)),
        ValueRef::Text(place) => Place::parse(place).map_or(Ok(None), |place| packs.read(place))?.map(Cow::from),
        _ => None,
    };
    Ok(match (value, row.get_ref(1)?.as_i64(), row.get_ref(2)?.as_i64()) {
        (Some(value), Ok(sum), Ok(version)) if sum == checksum(key, &value).into() => {
            Some((value, version.cast_unsigned()))
        }
        _ => None,
    })
}
