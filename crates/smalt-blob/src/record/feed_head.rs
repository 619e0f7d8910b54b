//! Where the change feed ends.

use prost::Message;

/// Whoever writes to the feed rewrites this, so no change is written twice.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct FeedHead {
    /// The id of the container, once that has its first files.
    #[prost(fixed64, tag = "1")]
    pub(crate) container: u64,
    /// The hour of the newest segment.
    #[prost(sfixed64, optional, tag = "2")]
    pub(crate) hour: Option<i64>,
    #[prost(bool, tag = "3")]
    pub(crate) is_finalized: bool,
    /// The number of that segment's last chunk, and its length.
    #[prost(uint32, tag = "4")]
    pub(crate) chunk: u32,
    #[prost(uint64, tag = "5")]
    pub(crate) chunk_bytes: u64,
}
