//! Checking a snapshot: every row's checksum, the content that records refer to, and that nothing else is kept.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use prost::Message;

use super::extent_rows::Piece;
use super::{Content, Hold, Kind, Slice};
use crate::key::AFTER_ALL;
use crate::{Database, Error, ExtentId, Key, Result, Row, Snapshot, Step, Store, Visitor, layout, split_text};

/// Rows, and their bytes, that are read at a time.
const BATCH: usize = 2000;
const BATCH_BYTES: usize = 4 << 20;

pub struct Fault {
    /// The row that is wrong, or that refers to what is. Empty if there is none.
    pub key: Key,
    pub problem: String,
}

/// The caller takes the services' rows from [`Audit::rows`], and reports each hold in them to [`Audit::refer`].
///
/// Content and holds are known here by their random numbers.
pub struct Audit {
    snapshot: Snapshot,
    next: Option<Key>,
    pub faults: Vec<Fault>,
    pub records: u64,
    pub content_bytes: u64,
    /// The extents that existed before the snapshot, and that no row has named yet.
    strays: HashSet<ExtentId>,
    /// Each hold's row counts one down, and each record that keeps the hold one up.
    holds: HashMap<u64, i8>,
    stored: HashSet<u64>,
    /// Content with a hold, or with a dead row that will bring the collector to it.
    tended: HashSet<u64>,
    sound: HashSet<u64>,
}

#[derive(Default)]
struct Rows {
    rows: Vec<Row>,
    damaged: Vec<Key>,
    bytes: usize,
    next: Option<Key>,
}

impl Visitor for Rows {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<Step> {
        if self.rows.len() == BATCH || self.bytes >= BATCH_BYTES {
            self.next = Some(key.into());
            return Ok(Step::Stop);
        }
        self.bytes += value.len();
        self.rows.push((key.into(), Bytes::copy_from_slice(value)));
        Ok(Step::Next)
    }

    fn damaged(&mut self, key: &[u8]) -> Result<()> {
        self.damaged.push(key.into());
        Ok(())
    }
}

impl Audit {
    pub async fn begin(database: &Database) -> Result<Self> {
        let mut strays = HashSet::new();
        for last_byte in 0..=u8::MAX {
            strays.extend(database.extents.list(last_byte).await?);
        }
        let snapshot = database.snapshot().await?;
        let faults = snapshot
            .then
            .keys
            .check()
            .await?
            .into_iter()
            .map(|problem| Fault { key: Key::default(), problem })
            .collect();
        Ok(Self {
            snapshot,
            next: Some(Key::default()),
            faults,
            records: 0,
            content_bytes: 0,
            strays,
            holds: HashMap::new(),
            stored: HashSet::new(),
            tended: HashSet::new(),
            sound: HashSet::new(),
        })
    }

    /// What is being checked, for the caller's own reads.
    pub fn database(&self) -> &Database {
        &self.snapshot.then
    }

    pub fn fault(&mut self, key: &[u8], problem: impl ToString) {
        self.faults.push(Fault { key: key.into(), problem: problem.to_string() });
    }

    /// The next rows that belong to a service, or `None` at the end.
    pub async fn rows(&mut self) -> Result<Option<Vec<Row>>> {
        let Some(start) = self.next.take() else { return Ok(None) };
        let (_, found) =
            self.snapshot.then.keys.scan(Vec::new(), vec![start.clone()..AFTER_ALL.into()], Rows::default()).await?;
        // Damage to an index can make a scan go round.
        self.next = found.next.filter(|next| *next > start);
        self.records += (found.rows.len() + found.damaged.len()) as u64;
        for key in &found.damaged {
            self.fault(key, "its record fails its checksum");
        }
        let mut theirs = Vec::new();
        for (key, value) in found.rows {
            match split_text(&key) {
                Some((account, _)) if account.is_empty() => {}
                Some((_, [layout::STATES, ..])) => {}
                Some((_, [tag @ b'A'..=b'Z', rest @ ..])) => {
                    if self.note(*tag, rest, &value).is_none() {
                        self.fault(&key, "its record is malformed");
                    }
                }
                _ => theirs.push((key, value)),
            }
        }
        Ok(Some(theirs))
    }

    fn count(&mut self, holder: u64, change: i8) {
        let count = self.holds.remove(&holder).unwrap_or(0).saturating_add(change);
        self.holds.extend((count != 0 && holder != 0).then_some((holder, count)));
    }

    fn note(&mut self, tag: u8, key: &[u8], value: &[u8]) -> Option<()> {
        let (id, rest) = key.split_first_chunk().map(|(id, rest)| (ExtentId::from_be_bytes(*id), rest))?;
        match (tag, rest) {
            (layout::CONTENT, []) => drop(self.stored.insert(id as u64)),
            (layout::CONTENT, holder) => {
                self.count(u64::from_be_bytes(holder.try_into().ok()?), -1);
                self.tended.insert(id as u64);
            }
            (layout::DEAD, _) => {
                let hold = Hold::decode(value).ok()?;
                // The collector removes the hold's row first, and this one last.
                self.holds.remove(&hold.holder);
                self.tended.insert(hold.content.random);
                self.strays.remove(&hold.content.id());
            }
            (layout::EXTENT, []) => {
                self.stored.insert(id as u64);
                self.strays.remove(&id);
            }
            (layout::SLICE, _) => {
                self.count(Slice::decode(value).ok()?.hold.holder, 1);
                self.stored.insert(id as u64);
            }
            _ => return None,
        }
        Some(())
    }

    /// Notes that the record under a key keeps a hold, and reads all of its content. `store` is in [`Self::database`].
    pub async fn refer(&mut self, store: &Store, key: &Key, hold: Hold) -> Result<()> {
        self.count(hold.holder, 1);
        match self.read(store, hold, 0).await {
            Err(Error::Damaged(what)) => self.fault(key, format_args!("its content is damaged: {what}")),
            read => read?,
        }
        Ok(())
    }

    async fn read(&mut self, store: &Store, hold: Hold, depth: usize) -> Result<()> {
        let content = hold.content;
        if content.kind() == Kind::Empty {
            return Ok(());
        }
        let own_row =
            if content.kind() == Kind::Extent { content.extent_key(store) } else { content.inline_key(store) };
        let found = store.read(async |tx| tx.get_all(vec![hold.key(store), own_row.clone()]).await).await?;
        let damaged = |what: &str| Err(Error::Damaged(what.into()));
        match (content.kind(), &found[0], &found[1]) {
            (_, None, _) => return damaged("the reference to it is not recorded"),
            _ if self.sound.contains(&content.random) => return Ok(()),
            (Kind::List, ..) if depth >= super::reader::DEPTH => return damaged("its lists nest too deep"),
            (Kind::List, ..) => self.read_list(store, content, depth).await?,
            (Kind::Inline, _, Some(bytes)) if bytes.len() as u64 == content.stored_length() => {
                self.content_bytes += content.length
            }
            (Kind::Extent, _, Some(_)) => {
                for piece in Piece::all_of(content) {
                    piece.read(&self.snapshot.now).await?;
                }
                self.content_bytes += content.length;
            }
            _ => return damaged("it is missing"),
        }
        self.sound.insert(content.random);
        Ok(())
    }

    async fn read_list(&mut self, store: &Store, list: Content, depth: usize) -> Result<()> {
        let mut range = list.slices_after(store, 0);
        loop {
            let rows = store.read(async |tx| tx.rows(range.clone(), BATCH).await).await?;
            let Some((last, _)) = rows.last() else { return Ok(()) };
            range.start = last.clone().successor();
            for (_, slice) in rows {
                Box::pin(self.read(store, Slice::decode(slice)?.hold, depth + 1)).await?;
            }
        }
    }

    /// Adds the faults that show only once all rows have been seen.
    pub async fn finish(&mut self) -> Result<()> {
        let mut leaks = vec![
            (
                self.holds.values().filter(|&&count| count < 0).count(),
                "references to content are recorded that no record keeps",
            ),
            (
                self.holds.values().filter(|&&count| count > 0).count(),
                "references to content are kept more often than they are recorded",
            ),
            (self.stored.difference(&self.tended).count(), "pieces of content are stored that nothing refers to"),
        ];
        leaks.retain(|(count, _)| *count > 0);
        for (count, what) in leaks {
            self.fault(&[], format_args!("{count} {what}"));
        }
        for last_byte in HashSet::<u8>::from_iter(self.strays.iter().map(|&id| id as u8)) {
            for id in self.snapshot.now.extents.list(last_byte).await? {
                if self.strays.contains(&id) {
                    self.fault(&[], format_args!("the extent {id:032x} belongs to no record"));
                }
            }
        }
        Ok(())
    }
}
