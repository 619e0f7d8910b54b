use std::io;
use std::path::PathBuf;

use smalt_base::{FailureKind, StorageFailure};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a read or a commit did not succeed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The disk or the engine failed. If this answers a commit, its outcome is unknown.
    #[error("the storage engine failed: {0}")]
    Engine(String),
    /// An engine across the network is down or slow. Nothing was written.
    #[error("{0}")]
    Unavailable(String),
    /// An engine across the network stopped answering after a commit was sent. That may or may not have happened.
    #[error("{0}")]
    Unconfirmed(String),
    /// Stored bytes do not match their checksum or their format.
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    /// A file that holds data is not where it was.
    #[error("storage is missing: {0}")]
    Missing(String),
    /// The journal, or SQLite's write-ahead log, lacks commits that had been synced.
    #[error(
        "the journal or keys.sqlite-wal is damaged or cut short, and the last {commits} of {of} commits cannot be read"
    )]
    Lost { commits: u64, of: u64 },
    /// The data in memory has reached its [`crate::MemoryLimit`]. Nothing was written.
    #[error("the data in memory has reached its limit")]
    MemoryFull,
    /// Other writers kept changing what a transaction read. Nothing was written.
    #[error("too many concurrent changes")]
    Contended,
    /// The store is a secondary, or is about to become one. Nothing was written.
    #[error("the store takes no writes, as it is not the primary")]
    ReadOnly,
    #[error("the range is stored in more than {0} pieces")]
    Fragmented(usize),
    /// The request's [`Room`](crate::Room) refused the memory that a transaction needs. Nothing was written.
    #[error("other requests are using the memory")]
    NoRoom,
}

impl Error {
    /// Whether stored data is gone, which no retry will change.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::Missing(_) | Self::Lost { .. })
    }

    pub fn damaged_record(key: &[u8]) -> Self {
        Self::Damaged(format!("the record {}", key.escape_ascii()))
    }
}

impl StorageFailure for Error {
    fn kind(&self) -> FailureKind {
        match self {
            Self::Contended => FailureKind::Contended,
            Self::Unavailable(_) => FailureKind::Unavailable,
            Self::Unconfirmed(_) => FailureKind::Unconfirmed,
            Self::ReadOnly => FailureKind::ReadOnly,
            Self::NoRoom => FailureKind::NoRoom,
            Self::MemoryFull => FailureKind::MemoryFull,
            Self::Fragmented(_) => FailureKind::Fragmented,
            Self::Engine(_) | Self::Damaged(_) | Self::Missing(_) | Self::Lost { .. } => FailureKind::Internal,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Engine(error.to_string())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseCorrupt) => Self::Damaged(error.to_string()),
            _ => Self::Engine(error.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Engine(error.to_string())
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// Why a data folder could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{} is in use by another Smalt process; stop that one, or choose another --location", .0.display())]
    Locked(PathBuf),
    #[error("{} holds data of format {found}, and this Smalt reads formats up to {known}; it was left untouched", path.display())]
    UnknownFormat { path: PathBuf, found: String, known: u32 },
    #[error("cannot open {}: {source}", path.display())]
    Unusable { path: PathBuf, source: Error },
}
