//! How far a lifecycle policy has got through an account's blobs.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct LifecycleRun {
    /// A checksum of the policy and the settings that the rest is about.
    #[prost(sfixed32, tag = "1")]
    pub(crate) policy: i32,
    /// Whether something has come due since the last run began.
    #[prost(bool, tag = "2")]
    pub(crate) is_wanted: bool,
    /// Where the run goes on, if one is under way.
    #[prost(message, optional, tag = "3")]
    pub(crate) position: Option<Position>,
    /// The ticks that it has spent on reading.
    #[prost(int64, tag = "4")]
    pub(crate) spent: i64,
    /// When the next may begin.
    #[prost(sfixed64, tag = "5")]
    pub(crate) not_before: i64,
    /// Since when the account is known to track reads.
    #[prost(sfixed64, optional, tag = "6")]
    pub(crate) tracked_since: Option<i64>,
}

/// The first name that has not been looked at. The default is before all.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Position {
    #[prost(string, tag = "1")]
    pub(crate) container: String,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
}
