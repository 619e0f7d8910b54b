//! The interface for large immutable byte strings, and its back ends.

pub(crate) mod files;
pub(crate) mod memory;

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;

use crate::Result;

pub type ExtentId = u128;

/// Every engine keeps content of this size among the keys.
pub(crate) const SMALL_BYTES: usize = 16 << 10;
/// An extent in a folder costs four syncs in a row, and a row one that it shares. But a row is read whole, whatever range is
/// asked for.
pub(crate) const MEDIUM_BYTES: usize = 256 << 10;

/// Byte strings that are written once, read in ranges, and deleted.
#[async_trait]
pub trait ExtentStore: Send + Sync {
    /// Begins an extent under an id that was never used. One that is left unfinished must still be deleted.
    async fn create(&self, id: ExtentId) -> Result<Box<dyn ExtentWriter>>;

    /// Reads exactly this range of a finished extent.
    async fn read(&self, id: ExtentId, range: Range<u64>) -> Result<Bytes>;

    /// Deletes extents durably. One that does not exist is no error.
    async fn delete(&self, ids: Vec<ExtentId>) -> Result<()>;

    /// The extents, finished or not, whose ids end in this byte.
    async fn list(&self, last_byte: u8) -> Result<Vec<ExtentId>>;

    /// How much is best read at a time. A writer buffers up to twice as much.
    fn piece_bytes(&self) -> u64 {
        512 << 10
    }

    /// Content up to this size is better kept among the keys.
    fn inline_bytes(&self) -> u64 {
        SMALL_BYTES as u64
    }

    /// Fails if the engine did not answer when it was last tried, or its files are gone.
    fn health(&self) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
pub trait ExtentWriter: Send {
    /// Appends bytes. It may return before they are written, and report a failure from a later call.
    async fn write(&mut self, bytes: Bytes) -> Result<()>;

    /// Answers once the whole extent is durable.
    async fn finish(self: Box<Self>) -> Result<()>;
}
