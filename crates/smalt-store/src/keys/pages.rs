//! Rows in memory, in immutable pages. A page holds *every* row of its range of keys, so it also knows which keys
//! are absent. Between pages there may be gaps, of which nothing is known.
//!
//! A clone is a snapshot: it costs nothing, and later changes do not show in it.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use imbl::OrdMap;

use super::Changes;
use super::{Entry, Step, Version, Visitor};
use crate::Result;
use crate::key::AFTER_ALL;

/// Large enough that a scan reads memory in order, and small enough to copy for every change.
pub(super) const PAGE_BYTES: usize = 16 << 10;
/// What a page costs besides its rows and its two keys.
const PAGE_OVERHEAD: usize = 256;

/// A key, its value and its version.
pub(super) type Row<'a> = (&'a [u8], &'a [u8], Version);

#[derive(Clone, Default)]
pub(super) struct Pages {
    /// By the key at which they start.
    map: OrdMap<Arc<[u8]>, Arc<Page>>,
    bytes: usize,
    /// Where eviction goes on.
    hand: Arc<[u8]>,
}

struct Page {
    start: Arc<[u8]>,
    end: Arc<[u8]>,
    /// Keys and values, one after the other.
    data: Bytes,
    places: Box<[RowOffsets]>,
    /// Whether it was read since eviction last passed it.
    used: AtomicBool,
}

/// Offsets in a page's data.
struct RowOffsets {
    key: u32,
    value: u32,
    end: u32,
    version: Version,
}

pub(super) fn size_of_row((key, value, _): &Row) -> usize {
    key.len() + value.len() + size_of::<RowOffsets>()
}

impl Page {
    fn new(start: Arc<[u8]>, end: Arc<[u8]>, rows: &[Row], used: bool) -> Self {
        let mut data = Vec::with_capacity(rows.iter().map(|(key, value, _)| key.len() + value.len()).sum());
        let place = |&(key, value, version): &Row| {
            let at = data.len() as u32;
            data.extend_from_slice(key);
            data.extend_from_slice(value);
            RowOffsets { key: at, value: at + key.len() as u32, end: data.len() as u32, version }
        };
        let places = rows.iter().map(place).collect();
        Self { start, end, data: data.into(), places, used: used.into() }
    }

    fn row(&self, place: &RowOffsets) -> Row<'_> {
        let (key, value) =
            self.data[place.key as usize..place.end as usize].split_at((place.value - place.key) as usize);
        (key, value, place.version)
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.places.iter().map(|place| self.row(place))
    }

    /// How many rows come before a key.
    fn position(&self, key: &[u8]) -> usize {
        self.places.partition_point(|place| self.row(place).0 < key)
    }

    fn size_of_rows(&self) -> usize {
        self.data.len() + size_of_val(&*self.places)
    }

    fn size(&self) -> usize {
        self.size_of_rows() + self.start.len() + self.end.len() + PAGE_OVERHEAD
    }

    fn touch(&self) {
        if !self.used.load(Relaxed) {
            self.used.store(true, Relaxed);
        }
    }
}

impl Pages {
    /// Knows that there is no row at all.
    pub(super) fn of_empty_store() -> Self {
        let mut pages = Self::default();
        pages.fill(&[], AFTER_ALL, Vec::new());
        pages
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    fn covering(&self, key: &[u8]) -> Option<&Arc<Page>> {
        self.map.get_prev(key).map(|(_, page)| page).filter(|page| key < &*page.end)
    }

    /// `None` if the key is in a gap.
    pub(super) fn get(&self, key: &[u8]) -> Option<Option<Entry>> {
        let page = self.covering(key)?;
        page.touch();
        let place = page.places.get(page.position(key)).filter(|place| page.row(place).0 == key);
        Some(place.map(|place| Entry {
            value: page.data.slice(place.value as usize..place.end as usize),
            version: place.version,
        }))
    }

    /// Shows a visitor the rows from one key up to another, and leaves the gaps to `gap`. Both return the first step
    /// that is not [`Step::Next`], or `Next` if the rows ran out.
    pub(super) fn walk(
        &self,
        start: &[u8],
        end: &[u8],
        visitor: &mut dyn Visitor,
        mut gap: impl FnMut(&[u8], &[u8], &mut dyn Visitor) -> Result<Step>,
    ) -> Result<Step> {
        let first = self.covering(start).map_or(start, |page| &page.start);
        let mut at = start;
        for (_, page) in self.map.range::<_, [u8]>((Included(first), Excluded(end))) {
            if at < &*page.start
                && let step @ (Step::Seek(_) | Step::Stop) = gap(at, &page.start, visitor)?
            {
                return Ok(step);
            }
            page.touch();
            let from = if at <= &*page.start { 0 } else { page.position(at) };
            let to = if &*page.end <= end { page.places.len() } else { page.position(end) };
            for place in &page.places[from..to] {
                let (key, value, version) = page.row(place);
                if let step @ (Step::Seek(_) | Step::Stop) = visitor.visit_version(key, value, version)? {
                    return Ok(step);
                }
            }
            at = &page.end;
        }
        if at < end { gap(at, end, visitor) } else { Ok(Step::Next) }
    }

    /// Learns all the rows from one key up to another, as far as the gap in which they begin reaches.
    pub(super) fn fill(&mut self, start: &[u8], end: &[u8], mut rows: Vec<Row>) {
        if start < end && self.covering(start).is_none() {
            let next = self.map.get_next(start).map(|(next, _)| next).filter(|&next| &**next < end);
            let end = next.map_or_else(|| end.into(), Arc::clone);
            rows.truncate(rows.partition_point(|row| row.0 < &*end));
            self.insert(start.into(), end, rows, false);
        }
    }

    /// Makes the changes that fall within pages.
    pub(super) fn apply(&mut self, changes: &Changes) {
        let mut changes = changes.iter().peekable();
        while let Some((key, _)) = changes.peek() {
            let Some(page) = self.covering(key).cloned() else {
                changes.next();
                continue;
            };
            let (mut rows, mut kept) = (Vec::with_capacity(page.places.len() + 16), page.rows().peekable());
            while let Some((key, entry)) = changes.next_if(|(key, _)| ***key < *page.end) {
                rows.extend(std::iter::from_fn(|| kept.next_if(|row| row.0 < &**key)));
                kept.next_if(|row| row.0 == &**key);
                rows.extend(entry.as_ref().map(|entry| (&**key, &*entry.value, entry.version)));
            }
            rows.extend(kept);
            self.remove(&page);
            self.insert(page.start.clone(), page.end.clone(), rows, page.used.load(Relaxed));
        }
    }

    /// Covers a gap with pages of even sizes. A small page joins a small neighbour, so that deletes leave no trail.
    fn insert(&mut self, start: Arc<[u8]>, end: Arc<[u8]>, rows: Vec<Row>, used: bool) {
        let size: usize = rows.iter().map(size_of_row).sum();
        if size < PAGE_BYTES / 4 {
            let is_small = |page: &&Arc<Page>| page.size_of_rows() < PAGE_BYTES / 2;
            let before = self.map.get_prev(&*start).map(|(_, page)| page).filter(|page| page.end == start);
            if let Some(page) = before.filter(is_small).cloned() {
                self.remove(&page);
                let used = used || page.used.load(Relaxed);
                return self.insert(page.start.clone(), end, page.rows().chain(rows).collect(), used);
            } else if let Some(page) = self.map.get(&*end).filter(is_small).cloned() {
                self.remove(&page);
                let used = used || page.used.load(Relaxed);
                return self.insert(start, page.end.clone(), rows.into_iter().chain(page.rows()).collect(), used);
            }
        }
        let share = size / size.div_ceil(PAGE_BYTES).max(1);
        let (mut start, mut first, mut gathered) = (start, 0, 0);
        for (index, row) in rows.iter().enumerate() {
            if gathered >= share {
                let next = Arc::<[u8]>::from(row.0);
                self.add(Page::new(start, next.clone(), &rows[first..index], used));
                (start, first, gathered) = (next, index, 0);
            }
            gathered += size_of_row(row);
        }
        self.add(Page::new(start, end, &rows[first..], used));
    }

    fn add(&mut self, page: Page) {
        self.bytes += page.size();
        self.map.insert(page.start.clone(), page.into());
    }

    fn remove(&mut self, page: &Page) {
        self.bytes -= page.size();
        self.map.remove(&*page.start);
    }

    /// Forgets pages until the rest fit. It goes round them in order, and spares once each that was read.
    pub(super) fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes {
            let next = self.map.range::<_, [u8]>((Excluded(&*self.hand), Unbounded)).next();
            let page = next.map(|(_, page)| page).or_else(|| self.map.values().next());
            let page = page.expect("only pages take room").clone();
            self.hand = page.start.clone();
            if !page.used.swap(false, Relaxed) {
                self.remove(&page);
            }
        }
    }
}
