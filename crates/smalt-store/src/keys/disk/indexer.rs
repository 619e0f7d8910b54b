//! The thread that moves the journal's rows into SQLite, empties wasteful packs, and gives space back. No commit waits
//! for it, unless it falls far behind.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backlog::{Backlog, Work};
use super::connection::{LOCK_PATIENCE, last_version};
use super::files::Files;
use super::index::Index;
use super::packs::PackId;
use super::reader::Readers;
use super::tables;
use crate::folder::unless_missing;
use crate::{Error, Result};

/// After a failure, the next attempt is no sooner than this.
const REST: Duration = Duration::from_millis(250);
/// Free pages go back once no pack has come for this long, and a log that was in use is tried again.
const IDLE: Duration = Duration::from_millis(500);
/// How long it waits for readers to leave the log.
const READER_PATIENCE: Duration = Duration::from_millis(20);
/// With this many packs waiting for that, it waits for as long as any scan takes.
const MANY_UNUSED: usize = 3;
/// After a failure it only takes layers for this long, so that tidying never stands in their way.
const TIDYING_REST: Duration = Duration::from_secs(10);

pub(super) struct Indexer {
    readers: Arc<Readers>,
    files: Arc<Files>,
    backlog: Arc<Backlog>,
    /// After a failure, nothing that SQLite believes about the disk is trusted again.
    index: Option<Index>,
    /// Packs that were about to be removed when SQLite was last opened.
    left_over: Vec<PackId>,
    /// Packs that only an older snapshot can need. They go once SQLite's log is empty.
    unused: Vec<PackId>,
    tidies_after: Instant,
}

impl Indexer {
    pub(super) fn new(readers: Arc<Readers>, files: Arc<Files>, backlog: Arc<Backlog>, index: Index) -> Result<Self> {
        let present = readers.packs.list()?;
        if let Some(&pack) =
            tables::kept_packs(&index.connection)?.iter().find(|pack| present.binary_search(pack).is_err())
        {
            let remedy = "put it back or restore a backup; to go on without what it held, create it empty";
            let name = readers.packs.path(pack);
            return Err(Error::Missing(format!(
                "packs/{} is gone; {remedy}",
                name.file_name().unwrap_or_default().display()
            )));
        }
        let (left_over, tidies_after) = (left_over(&index, &readers)?, Instant::now());
        Ok(Self { readers, files, backlog, index: Some(index), left_over, unused: Vec::new(), tidies_after })
    }

    pub(super) fn serve(mut self) {
        let mut patience = Some(IDLE);
        loop {
            let work = self.backlog.next(patience);
            let result = self.open().and_then(|index| {
                let next = self.step(&index, &work)?;
                self.index = Some(index);
                Ok(next)
            });
            if let Err(error) = &result {
                tracing::error!("cannot write to {}: {error}", self.readers.path.display());
                self.tidies_after = Instant::now() + TIDYING_REST;
                // This gives back the room that a failed transaction has taken in the log.
                self.index = self.open().ok();
            }
            self.backlog.report(result.as_ref().err().cloned());
            match result {
                Ok(_) if work.is_closed && work.oldest.is_none() => return,
                Ok(next) => patience = next,
                Err(_) if work.is_closed => return,
                Err(_) => {
                    std::thread::sleep(REST);
                    patience = Some(Duration::ZERO);
                }
            }
        }
    }

    fn open(&mut self) -> Result<Index> {
        self.files.check()?;
        if let Some(index) = self.index.take() {
            return Ok(index);
        }
        let index = self.readers.shut_out(|| Index::open(&self.readers.path, false))?;
        let (found, expected) = (last_version(&index.connection)?, self.readers.cache.now().indexed());
        if found < expected {
            return Err(Error::Lost { commits: expected - found, of: expected });
        }
        // SQLite may have more or less than it seemed to, so every pack is looked at again before it goes.
        (self.left_over, self.unused) = (left_over(&index, &self.readers)?, Vec::new());
        Ok(index)
    }

    /// Returns how soon there is more to do, if no pack comes before that.
    fn step(&mut self, index: &Index, Work { oldest, is_closed }: &Work) -> Result<Option<Duration>> {
        index.check_log()?;
        if let Some(segment) = oldest {
            if !tables::take_layer(&index.connection, &self.readers.packs, segment)? {
                self.unused.push(segment.layer.pack);
            }
            self.readers.cache.forget_layers(segment.layer.version);
            self.backlog.remove_oldest();
            self.remove_unused_packs(index, false)?;
        }
        // One pack is emptied for each that comes, so that the waste is bounded under any load.
        let may_tidy = !is_closed && Instant::now() >= self.tidies_after;
        let has_tidied = may_tidy && (self.empty_a_pack(index)? || (oldest.is_none() && index.vacuum()?));
        let is_done = self.remove_unused_packs(index, *is_closed)? && may_tidy && oldest.is_none();
        Ok(if has_tidied { Some(Duration::ZERO) } else { (!is_done).then_some(IDLE) })
    }

    /// Says whether there was one to empty.
    fn empty_a_pack(&mut self, index: &Index) -> Result<bool> {
        let wasteful = tables::most_wasteful_pack(&index.connection, &self.readers.packs)?;
        let Some(pack) = self.left_over.pop().or(wasteful) else { return Ok(false) };
        tables::empty_pack(&index.connection, &self.readers.packs, pack)?;
        self.unused.push(pack);
        Ok(true)
    }

    /// Says whether the readers allowed it. A removal is not synced: a pack that comes back is left over.
    fn remove_unused_packs(&mut self, index: &Index, is_last: bool) -> Result<bool> {
        let is_urgent =
            (is_last || self.unused.len() >= MANY_UNUSED || index.has_long_log()?) && !self.readers.have_lent();
        if !index.empty_log(&self.readers.path, if is_urgent { LOCK_PATIENCE } else { READER_PATIENCE })? {
            return Ok(false);
        }
        self.files.check()?;
        while let Some(pack) = self.unused.pop() {
            unless_missing(std::fs::remove_file(self.readers.packs.path(pack)))?;
        }
        Ok(true)
    }
}

/// The packs whose rows SQLite has, and which it does not keep.
fn left_over(index: &Index, readers: &Readers) -> Result<Vec<PackId>> {
    let (kept, indexed) = (tables::kept_packs(&index.connection)?, last_version(&index.connection)?);
    Ok(readers.packs.list()?.into_iter().filter(|pack| *pack < indexed && !kept.contains(pack)).collect())
}
