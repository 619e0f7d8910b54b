//! Reading an account's keys.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;

use crate::attempt::{State, Unstored};
use crate::room::{self, Counted, ROW_BYTES};
use crate::{Content, Entry, Error, Key, KeyRange, Read, Result, Row, Step, Store, Version, Visitor, layout};

/// [`View::rows`] stops once it has gathered this much.
const ROWS_BYTES: usize = 4 << 20;

/// Work of any size is done in commits of about this much, which other writers hardly notice.
const FULL_BYTES: usize = 1 << 20;

/// One attempt at reading a [`Store`]. If the keys that it gets never held together, it is run again.
///
/// What it reads is counted, and it fails with [`Error::NoRoom`] if its store's room refuses that much.
#[derive(Clone)]
pub struct View {
    store: Store,
    pub(crate) state: Arc<Mutex<State>>,
}

impl View {
    pub(crate) fn new(store: Store, unstored: Option<Arc<Unstored>>) -> Self {
        Self { store, state: Arc::new(Mutex::new(State { unstored, ..State::default() })) }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Counts memory that the caller fills, and asks for room for all that is counted so far.
    pub fn keep(&self, bytes: usize) -> Result<()> {
        let mut state = self.state.lock();
        state.bytes += bytes;
        room::ask(self.store.room(), state.bytes)
    }

    /// Runs a read whose result is dropped before the next one like it, so that their memory does not add up.
    pub async fn in_passing<T>(&self, read: impl Future<Output = T>) -> T {
        let before = self.state.lock().bytes;
        let found = read.await;
        self.state.lock().bytes = before;
        found
    }

    /// Whether work that can be split should leave its rest to another commit.
    pub fn is_full(&self) -> bool {
        self.state.lock().bytes >= FULL_BYTES
    }

    /// Gets several keys from one snapshot. Their values are counted only once they are in memory.
    pub async fn get_all(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        let Some(unstored) = self.state.lock().unstored.clone() else { return self.get_stored(keys).await };
        let others = keys.iter().filter(|key| !unstored.contains_key(*key)).cloned().collect();
        let mut stored = Box::pin(self.get_stored(others)).await?.into_iter();
        Ok(keys.iter().map(|key| unstored.get(key).cloned().or_else(|| stored.next()).flatten()).collect())
    }

    async fn get_stored(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        let engine = &self.store.0.database.keys;
        let entries = if self.state.lock().wants_content {
            let (entries, content) = engine.read_with_referent(keys.clone(), self.store.key(layout::CONTENT)).await?;
            self.state.lock().content = content;
            entries
        } else {
            engine.read(Read { keys: keys.clone(), scan: None }).await?.entries
        };
        self.state.lock().observe(keys, &entries)?;
        self.values(entries)
    }

    fn values(&self, entries: Vec<Option<Entry>>) -> Result<Vec<Option<Bytes>>> {
        self.keep(entries.iter().flatten().map(|entry| ROW_BYTES + entry.value.len()).sum())?;
        Ok(entries.into_iter().map(|entry| entry.map(|entry| entry.value)).collect())
    }

    /// Saves a round trip to a shared engine: if the first record of a get ends with a [`Content::reference`], that content
    /// comes with it.
    pub fn fetch_content_too(&self) {
        self.state.lock().wants_content = self.store.0.database.keys.is_shared();
    }

    /// The stored bytes of some content if the last get brought them, and otherwise none.
    pub fn fetched(&self, content: &Content) -> Bytes {
        let fetched = self.state.lock().content.take();
        fetched.filter(|(key, _)| *key == content.inline_key(&self.store)).map(|(_, bytes)| bytes).unwrap_or_default()
    }

    /// Makes checks of rows that the last scan saw with these versions. It returns false if one is known to be gone by now.
    pub async fn depend_on(&self, rows: Vec<(Key, Version)>) -> Result<bool> {
        if self.store.0.database.keys.is_shared() {
            let mut state = self.state.lock();
            return rows.into_iter().try_for_each(|(key, version)| state.expect(key, Some(version))).map(|()| true);
        }
        // Here another look costs less than a commit that fails.
        Ok(!self.get_all(rows.into_iter().map(|(key, _)| key).collect()).await?.contains(&None))
    }

    pub async fn get<M: Message + Default>(&self, key: Key) -> Result<Option<M>> {
        Ok(self.get_all(vec![key]).await?.pop().flatten().map(M::decode).transpose()?)
    }

    /// Walks ranges on one snapshot, in which all the keys got so far are still as they were.
    pub async fn scan<V: Visitor>(&self, ranges: Vec<KeyRange>, visitor: V) -> Result<V> {
        Ok(self.get_and_scan(Vec::new(), ranges, visitor).await?.1)
    }

    /// Like [`Self::scan`], and gets some keys from the same snapshot.
    pub async fn get_and_scan<V: Visitor>(
        &self,
        mut keys: Vec<Key>,
        ranges: Vec<KeyRange>,
        visitor: V,
    ) -> Result<(Vec<Option<Bytes>>, V)> {
        let wanted = keys.len();
        let got = self.state.lock().begin_scan()?;
        let others = Vec::from_iter(got.into_iter().filter(|key| !keys.contains(key)));
        keys.extend(others);
        let counted = Counted::new(visitor, self.store.room().cloned(), self.state.lock().bytes);
        let (mut entries, Counted { visitor, .. }) =
            self.store.0.database.keys.scan(keys.clone(), ranges, counted).await?;
        self.state.lock().observe(keys, &entries)?;
        self.keep(visitor.kept_bytes())?;
        entries.truncate(wanted);
        Ok((self.values(entries)?, visitor))
    }

    /// The first rows of a range: at most `limit`, fewer if they are large, and none only if the range is empty.
    pub async fn rows(&self, range: KeyRange, limit: usize) -> Result<Vec<Row>> {
        Ok(self.scan(vec![range], Gather::new(limit, ROWS_BYTES)).await?.rows)
    }

    /// Like [`Self::rows`], for rows that are to be deleted: a damaged one comes with an empty value.
    pub async fn rows_to_delete(&self, range: KeyRange, limit: usize) -> Result<Vec<Row>> {
        Ok(self.scan(vec![range], Gather { takes_damaged: true, ..Gather::new(limit, ROWS_BYTES) }).await?.rows)
    }

    /// All rows of a range, for one whose size the caller has bounded.
    pub async fn all_rows(&self, range: KeyRange) -> Result<Vec<Row>> {
        Ok(self.scan(vec![range], Gather::new(usize::MAX, usize::MAX)).await?.rows)
    }

    /// The last row of a range. Scans only go forward, so this passes all the others.
    pub async fn last_row(&self, range: KeyRange) -> Result<Option<Row>> {
        Ok(self.scan(vec![range], Last(None)).await?.0)
    }
}

struct Gather {
    rows: Vec<Row>,
    limit: usize,
    /// Of the keys and values.
    bytes: usize,
    byte_limit: usize,
    takes_damaged: bool,
}

impl Gather {
    fn new(limit: usize, byte_limit: usize) -> Self {
        Self { rows: Vec::new(), limit, bytes: 0, byte_limit, takes_damaged: false }
    }
}

impl Visitor for Gather {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<Step> {
        self.rows.push((key.into(), Bytes::copy_from_slice(value)));
        self.bytes += key.len() + value.len();
        Ok(if self.rows.len() < self.limit && self.bytes < self.byte_limit { Step::Next } else { Step::Stop })
    }

    fn kept_bytes(&self) -> usize {
        self.rows.len() * ROW_BYTES + self.bytes
    }

    fn damaged(&mut self, key: &[u8]) -> Result<()> {
        self.rows.push((key.into(), Bytes::new()));
        if self.takes_damaged { Ok(()) } else { Err(Error::damaged_record(key)) }
    }
}

struct Last(Option<Row>);

impl Visitor for Last {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<Step> {
        self.0 = Some((key.into(), Bytes::copy_from_slice(value)));
        Ok(Step::Next)
    }
}
