//! What it takes for one database to follow another: a log of changes, a full copy, and a way to apply both.
//!
//! Keys that begin with a zero byte and `L` are *local*: they describe this copy, and are neither logged nor copied.
//!
//! | Local key | Value |
//! |---|---|
//! | `h` | the [`Position`] of the log's head; the log is kept for as long as this row exists |
//! | `e` offset | an entry of the log |
//! | `u` | the content that the follower's readers were using when the log was last trimmed |
//! | `r` | nothing; while it exists, no transaction commits |
//! | `n` | the caller's note |
//! | `w` id | what one of the servers that share this database is using |

mod apply;
mod horizon;
pub(crate) mod log;

use bytes::Bytes;
use prost::Message;

pub use self::log::{Excerpt, Position};
pub use crate::content::extent_rows::PIECE_BYTES;
use crate::key::AFTER_ALL;
use crate::{Commit, Database, Error, Key, Read, Result};

const LOCAL: &[u8] = b"\0L";
/// How much of the log, or of the rows, goes into one batch.
const BATCH_BYTES: usize = 2 << 20;

fn local_key(tag: u8) -> Key {
    Key::from(&[LOCAL[0], LOCAL[1], tag][..])
}

pub(crate) fn read_only_key() -> Key {
    local_key(b'r')
}

/// Encoded batches can be joined end to end.
#[derive(Message)]
pub(crate) struct Batch {
    #[prost(message, repeated, tag = "1")]
    pub(crate) changes: Vec<Change>,
}

impl Batch {
    /// Refuses keys that no other database has any business sending.
    pub(crate) fn into_writes(self) -> Result<Vec<(Key, Option<Bytes>)>> {
        let write = |Change { key, value }| match key.starts_with(LOCAL) || *key >= *AFTER_ALL {
            true => Err(Error::damaged_record(&key)),
            false => Ok((Key::from(&*key), value)),
        };
        self.changes.into_iter().map(write).collect()
    }
}

#[derive(Message)]
pub(crate) struct Change {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) key: Bytes,
    /// `None` deletes the key.
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub(crate) value: Option<Bytes>,
}

/// Writes that take effect together, whether or not transactions may commit.
#[derive(Default)]
#[must_use]
pub struct Step(Vec<(Key, Option<Bytes>)>);

impl Step {
    fn write(mut self, key: Key, value: Option<Vec<u8>>) -> Self {
        self.0.push((key, value.map(Bytes::from)));
        self
    }

    pub fn note(self, note: &impl Message) -> Self {
        self.write(local_key(b'n'), Some(note.encode_to_vec()))
    }

    /// Stops transactions, or lets them commit again.
    pub fn read_only(self, is_read_only: bool) -> Self {
        self.write(read_only_key(), is_read_only.then(Vec::new))
    }

    /// Begins the log at a position, or ends it. What an earlier log left must have been trimmed.
    pub fn log(self, head: Option<Position>) -> Self {
        self.write(log::head_key(), head.map(|head| head.encode_to_vec())).write(log::in_use_key(), None)
    }
}

impl Database {
    pub async fn take(&self, step: Step) -> Result<()> {
        self.keys.commit(Commit { writes: step.0, ..Commit::default() }).await.map(drop)
    }

    pub async fn note<M: Message + Default>(&self) -> Result<Option<M>> {
        self.record(local_key(b'n')).await
    }

    async fn record<M: Message + Default>(&self, key: Key) -> Result<Option<M>> {
        let entry = self.keys.read(Read { keys: vec![key], scan: None }).await?.entries.pop().flatten();
        Ok(entry.map(|entry| M::decode(entry.value)).transpose()?)
    }
}
