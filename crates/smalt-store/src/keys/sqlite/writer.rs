//! The single writer. Commits that arrive while it syncs share the next transaction, and so the next sync; a lone
//! commit waits for nobody.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::sync::oneshot;

use super::reader::get;
use super::{checksum, connect, run};
use crate::keys::{Commit, Outcome, sum};
use crate::{Error, Result};

/// A group takes no more commits once it holds this many writes.
const GROUP_WRITES: usize = 4096;

/// Readers that overlap can keep SQLite from ever starting its log anew. Past this size the writer waits for them.
const LOG_BYTES: u64 = 128 << 20;

/// After this long without a commit, free pages go back to the file system.
const IDLE: Duration = Duration::from_millis(500);
const VACUUM_PAGES: i64 = 256;

const SETTINGS: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -16384;
    PRAGMA wal_autocheckpoint = 4096;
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
    pub(super) fn start(path: PathBuf) -> Result<Self> {
        let connection = open(&path)?;
        connection.execute_batch(SCHEMA)?;
        let (sender, jobs) = mpsc::channel();
        let worker = Worker { path, connection: Some(connection) };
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

fn open(path: &Path) -> Result<Connection> {
    let connection = connect(path)?;
    connection.execute_batch(SETTINGS)?;
    Ok(connection)
}

struct Worker {
    path: PathBuf,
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
                    tidy_after = self.with_connection(vacuum_step).unwrap_or(false).then_some(Duration::ZERO);
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn commit_group(&mut self, first: Job, jobs: &Receiver<Job>) {
        let mut writes = first.0.writes.len();
        let mut group = vec![first];
        while writes < GROUP_WRITES
            && let Ok(job) = jobs.try_recv()
        {
            writes += job.0.writes.len();
            group.push(job);
        }
        let (commits, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        // A reply that cannot be sent means that the caller has gone, which changes nothing.
        match self.with_connection(|connection| transact(connection, commits)) {
            Ok(outcomes) => {
                replies.into_iter().zip(outcomes).for_each(|(reply, outcome)| drop(reply.send(Ok(outcome))))
            }
            Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
        }
        if self.path.with_extension("sqlite-wal").metadata().is_ok_and(|log| log.len() > LOG_BYTES) {
            self.with_connection(|connection| Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)).ok();
        }
    }

    fn with_connection<T>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let attempt = || {
            let connection = self.connection.take().map_or_else(|| open(&self.path), Ok)?;
            let done = work(&connection)?;
            self.connection = Some(connection);
            Ok(done)
        };
        attempt().inspect_err(|error| tracing::error!("cannot write to {}: {error}", self.path.display()))
    }
}

fn transact(connection: &Connection, commits: Vec<Commit>) -> Result<Vec<Outcome>> {
    run(connection, "BEGIN IMMEDIATE")?;
    let mut version: i64 =
        connection.prepare_cached("SELECT version FROM last_commit")?.query_one([], |row| row.get(0))?;
    let mut outcomes = Vec::with_capacity(commits.len());
    for commit in commits {
        version += 1;
        outcomes.push(apply(connection, commit, version)?);
    }
    connection.prepare_cached("UPDATE last_commit SET version = ?1")?.execute([version])?;
    run(connection, "COMMIT")?;
    Ok(outcomes)
}

fn apply(connection: &Connection, commit: Commit, version: i64) -> Result<Outcome> {
    let mut check = connection.prepare_cached("SELECT version FROM kv WHERE k = ?1")?;
    for (key, expected) in commit.checks {
        if check.query_row([&*key], |row| row.get(0)).optional()?.map(i64::cast_unsigned) != expected {
            return Ok(Outcome::Conflict(key));
        }
    }
    let mut put = connection.prepare_cached(
        "INSERT INTO kv (k, version, sum, v) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (k) DO UPDATE SET version = ?2, sum = ?3, v = ?4",
    )?;
    let mut delete = connection.prepare_cached("DELETE FROM kv WHERE k = ?1")?;
    let mut write = |key: &[u8], value: Option<Bytes>| match value {
        Some(value) => put.execute(params![key, version, checksum(key, &value), &*value]),
        None => delete.execute([key]),
    };
    for (key, value) in commit.writes {
        write(&key, value)?;
    }
    for (key, amount) in commit.additions {
        write(&key, sum(get(connection, &key)?.as_ref().map(|entry| &*entry.value), amount))?;
    }
    Ok(Outcome::Committed(version.cast_unsigned()))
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
