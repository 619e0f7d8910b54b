//! Geo-replication: a secondary that copies a primary and follows its log, a true `LastSyncTime`, and failover.
//!
//! Each copy of a service's database is a [`Replica`]. The secondary asks and the primary answers, over a [`Link`]
//! within the process or through the other's admin port. [`Geo`] controls all services at once. Nothing here knows
//! what a key means.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod control;
mod failover;
mod follow;
mod heartbeat;
mod link;
mod replica;
mod source;
mod standing;
mod valve;
mod wire;

pub use control::{Geo, LONGEST_LAG, Overview, ServiceOverview};
pub use heartbeat::Heartbeat;
pub use link::{LINK_PATH, Link, MESSAGE_BYTES, Remote};
pub use replica::{Replica, Settings};
pub use standing::{Address, Role, can_follow, primary_of, stand_alone};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// What was asked for does not fit the state that things are in.
    #[error("{0}")]
    Refused(String),
    #[error("the link to {0} is down: {1}")]
    Unreachable(String, String),
    #[error("the primary has a different history; to discard this copy and bootstrap from it, run: {REJOIN}")]
    Diverged,
    #[error("the secondary did not catch up in time")]
    TimedOut,
    #[error(transparent)]
    Store(#[from] smalt_store::Error),
}

const REJOIN: &str = "smalt geo rejoin --discard-diverged-data";

fn refused(reason: impl std::fmt::Display) -> Error {
    Error::Refused(reason.to_string())
}
