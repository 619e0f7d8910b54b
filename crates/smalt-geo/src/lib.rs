//! Geo-replication: a secondary that copies a primary and follows its log, a true `LastSyncTime`, and failover.
//!
//! Each copy of a service's database is a [`Replica`]. The secondary asks and the primary answers, over a [`Link`]
//! within the process or through the other's admin port. [`Geo`] controls all services at once. Nothing here knows
//! what a key means.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod control;
mod delay;
mod error;
mod failover;
mod follow;
mod heartbeat;
mod link;
mod peer;
mod replica;
mod source;
mod state;
mod wire;

pub use control::{Copied, Geo, LONGEST_LAG, Overview, ServiceOverview};
pub use error::{Error, Result};
use error::{REJOIN, refused};
pub use heartbeat::Heartbeat;
pub use link::{LINK_PATH, Link, MESSAGE_BYTES, Remote, TwinLink};
pub use replica::{Replica, Settings};
pub use state::{Address, Role, can_follow, primary_of, stand_alone, take_place_of};
