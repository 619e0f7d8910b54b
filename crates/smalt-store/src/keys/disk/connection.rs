//! Opening connections, and the statements that all of them use.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::Result;

/// How long a connection waits for SQLite's locks; longer than any scan keeps its snapshot.
pub(super) const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn log_of(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

/// It creates no file, and takes no lock.
pub(super) fn connect_read_only(path: &Path) -> Result<Connection> {
    // SQLite would create a log that is missing. Told that nothing changes, it does not look for one.
    let is_alone = u8::from(!log_of(path).exists());
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let files = if cfg!(windows) { "win32-none" } else { "unix-none" };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags_and_vfs(format!("file:{name}?immutable={is_alone}"), flags, files)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // In this mode the index of the log is kept in memory, and not in a file.
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(connection)
}

pub(super) fn connect(path: &Path) -> Result<Connection> {
    // The folder is this process's alone, so its connections can agree in memory, without a system call for each lock.
    let files = if cfg!(windows) { "win32" } else { "unix-excl" };
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
    let connection = Connection::open_with_flags_and_vfs(path, flags, files)?;
    connection.busy_timeout(LOCK_PATIENCE)?;
    // Only the indexer knows whether a checkpoint is safe.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 0")?;
    Ok(connection)
}

pub(super) fn run(connection: &Connection, statement: &str) -> Result<()> {
    connection.prepare_cached(statement)?.execute([])?;
    Ok(())
}

pub(super) fn last_version(connection: &Connection) -> Result<crate::Version> {
    let mut statement = connection.prepare_cached("SELECT version FROM last_commit")?;
    Ok(statement.query_one([], |row| row.get::<_, i64>(0))?.cast_unsigned())
}
