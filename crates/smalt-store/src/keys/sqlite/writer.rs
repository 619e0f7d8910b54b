//! The single writer. Commits that arrive while it syncs share the next transaction, and so the next sync; a lone
//! commit waits for nobody.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use rusqlite::{Connection, params};
use tokio::sync::oneshot;

use super::cache::Cache;
use super::snapshot::Snapshot;
use super::{checksum, connect, last_version, run};
use crate::keys::group::Group;
use crate::{Commit, Error, Outcome, Result};

/// A group takes no more commits once it holds this much.
const GROUP_BYTES: usize = 4 << 20;
/// The write-ahead log is folded into the database once it has this many pages.
const CHECKPOINT_PAGES: i64 = 4096;
/// Readers that overlap can keep SQLite from ever starting its log anew. Past this size the writer waits for them.
const LOG_PAGES: i64 = 8 * CHECKPOINT_PAGES;
/// After this long without a commit, free pages go back to the file system.
const IDLE: Duration = Duration::from_millis(500);
const VACUUM_PAGES: i64 = 256;

const SETTINGS: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -16384;
    PRAGMA wal_autocheckpoint = 0;
    PRAGMA journal_size_limit = 33554432;";

const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE IF NOT EXISTS kv (
        id INTEGER PRIMARY KEY,
        k BLOB NOT NULL UNIQUE,
        version INTEGER NOT NULL,
        sum INTEGER NOT NULL,
        v BLOB NOT NULL
    );
    CREATE TABLE IF NOT EXISTS last_commit (version INTEGER NOT NULL);
    INSERT INTO last_commit SELECT 0 WHERE NOT EXISTS (SELECT * FROM last_commit);
    COMMIT;";

type Job = (Commit, oneshot::Sender<Result<Outcome>>);

pub(super) struct Writer {
    running: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl Writer {
    pub(super) fn start(path: PathBuf, cache: Arc<Cache>) -> Result<Self> {
        let mut worker = Worker { path, cache, connection: None };
        worker.connection = Some(worker.open()?);
        let (sender, jobs) = mpsc::channel();

        let thread = std::thread::Builder::new().name("smalt-writer".into()).spawn(move || worker.serve(&jobs))?;
        Ok(Self { running: Some((sender, thread)) })
    }

    pub(super) async fn commit(&self, commit: Commit) -> Result<Outcome> {
        let (reply, outcome) = oneshot::channel();
        if let Some((sender, _)) = &self.running {
            // If the thread is gone, the job is dropped here and `outcome` says so.
            sender.send((commit, reply)).ok();
        }
        outcome.await.map_err(|_| Error::Engine("the writer has stopped".into()))?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            thread.join().ok();
        }
    }
}

struct Worker {
    path: PathBuf,
    cache: Arc<Cache>,
    /// `None` after a failure: what the connection believes about the disk is not trusted again.
    connection: Option<Connection>,
}

impl Worker {
    fn serve(mut self, jobs: &Receiver<Job>) {
        let mut tidy_after = Some(IDLE);
        loop {
            match jobs.recv_timeout(tidy_after.unwrap_or(Duration::MAX)) {
                Ok(first) => {
                    self.commit_group(first, jobs);
                    tidy_after = Some(IDLE);
                }
                Err(RecvTimeoutError::Timeout) => {
                    tidy_after = self
                        .with_connection(|connection, _| vacuum_step(connection))
                        .unwrap_or(false)
                        .then_some(Duration::ZERO);
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn commit_group(&mut self, first: Job, jobs: &Receiver<Job>) {
        let mut bytes = size(&first.0);
        let mut group = vec![first];
        while bytes < GROUP_BYTES
            && let Ok(job) = jobs.try_recv()
        {
            bytes += size(&job.0);
            group.push(job);
        }
        let (commits, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        // A reply that cannot be sent means that the caller has gone, which changes nothing.
        match self.with_connection(|connection, cache| transact(connection, cache, commits)) {
            Ok(outcomes) => {
                replies.into_iter().zip(outcomes).for_each(|(reply, outcome)| drop(reply.send(Ok(outcome))))
            }
            Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
        }
        self.with_connection(|connection, _| checkpoint_if_due(connection)).ok();
    }

    fn open(&self) -> Result<Connection> {
        let connection = connect(&self.path)?;
        connection.execute_batch(SETTINGS)?;
        connection.execute_batch(SCHEMA)?;
        self.cache.restart(Some(last_version(&connection)?));
        Ok(connection)
    }

    fn with_connection<T>(&mut self, work: impl FnOnce(&Connection, &Cache) -> Result<T>) -> Result<T> {
        let attempt = || {
            let connection = self.connection.take().map_or_else(|| self.open(), Ok)?;
            let done = work(&connection, &self.cache)?;
            self.connection = Some(connection);
            Ok(done)
        };
        attempt().inspect_err(|error| {
            tracing::error!("cannot write to {}: {error}", self.path.display());
            self.cache.restart(None);
        })
    }
}

/// Roughly what a commit costs to write, in bytes.
fn size(commit: &Commit) -> usize {
    commit.writes.iter().map(|(key, value)| 256 + key.len() + value.as_ref().map_or(0, |value| value.len())).sum()
}

fn transact(connection: &Connection, cache: &Cache, commits: Vec<Commit>) -> Result<Vec<Outcome>> {
    run(connection, "BEGIN IMMEDIATE")?;
    let snapshot = Snapshot::of(connection, cache)?;
    let mut group = Group::after(snapshot.version, |key| snapshot.get(key));
    let outcomes = commits.into_iter().map(|commit| group.add(commit)).collect::<Result<_>>()?;
    let (version, changes) = group.finish()?;

    let mut put = connection.prepare_cached(
        "INSERT INTO kv (k, version, sum, v) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (k) DO UPDATE SET version = ?2, sum = ?3, v = ?4",
    )?;
    let mut delete = connection.prepare_cached("DELETE FROM kv WHERE k = ?1")?;
    for (key, entry) in &changes {
        match entry {
            Some(entry) => {
                put.execute(params![&**key, entry.version.cast_signed(), checksum(key, &entry.value), &*entry.value])?
            }
            None => delete.execute([&**key])?,
        };
    }
    connection.prepare_cached("UPDATE last_commit SET version = ?1")?.execute([version.cast_signed()])?;
    run(connection, "COMMIT")?;
    cache.publish(version, &changes);
    Ok(outcomes)
}

/// SQLite would do this within `COMMIT`, and so keep the replies waiting.
fn checkpoint_if_due(connection: &Connection) -> Result<()> {
    let pages: i64 = connection.prepare_cached("PRAGMA wal_checkpoint(NOOP)")?.query_one([], |row| row.get(1))?;
    match pages {
        ..CHECKPOINT_PAGES => Ok(()),
        CHECKPOINT_PAGES..LOG_PAGES => Ok(connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?),
        LOG_PAGES.. => Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?),
    }
}

/// Gives some free pages back, few enough that a commit does not wait long. Returns whether there are more.
fn vacuum_step(connection: &Connection) -> Result<bool> {
    let free: i64 = connection.pragma_query_value(None, "freelist_count", |row| row.get(0))?;
    if free < VACUUM_PAGES {
        // The file shrinks only when the log is folded into it.
        connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        return Ok(false);
    }
    // The pragma frees one page for each row that is fetched.
    connection.pragma(None, "incremental_vacuum", VACUUM_PAGES, |_| Ok(()))?;
    Ok(true)
}
