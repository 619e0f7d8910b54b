//! What an account does by itself: its event subscriptions, its change feed and its lifecycle policy, as settings.
//!
//! `smalt-blob` raises the events, writes the feed and runs the policy, and `smalt-events` delivers the events.

mod filter;
pub mod lifecycle;
mod recent;
mod repeated_fields;
mod subscription;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::watch;

pub use self::filter::AdvancedFilter;
use self::lifecycle::Policy;
pub use self::recent::{Outcome, RecentEvent, RecentEvents};
pub use self::subscription::{EVENT_PREFIX, SUBSCRIPTIONS, Schema, Subscription, split_account};

#[derive(Clone, Default)]
pub struct Automation {
    pub subscriptions: Vec<Arc<Subscribed>>,
    pub change_feed: bool,
    pub change_feed_retention_days: Option<u32>,
    pub lifecycle: Option<Lifecycle>,
    /// Changes whenever this server has committed an event of the account. It outlasts a change of the settings.
    pub raised: watch::Sender<()>,
    pub recent: Arc<RecentEvents>,
    /// Whether the jobs have been told of these settings.
    pub(crate) is_applied: Arc<AtomicBool>,
}

/// A subscription of an account, with its standing.
pub struct Subscribed {
    pub settings: Subscription,
    /// Tells it from an earlier one of its name, whose events it must not get. It is zero for a declared one.
    pub id: u64,
    /// Whether it has a webhook, and the data is a restored copy that has not been told to deliver.
    pub is_held: bool,
    /// Whether its endpoint has agreed to take events, or is a queue.
    pub is_validated: bool,
}

#[derive(Clone)]
pub struct Lifecycle {
    pub policy: Arc<Policy>,
    pub is_declared: bool,
    /// Whether the data is a restored copy that has not been told to run it.
    pub is_held: bool,
}

impl Subscribed {
    pub fn is_declared(&self) -> bool {
        self.id == 0
    }
}

impl Automation {
    /// Whether changes of blobs go anywhere.
    pub fn records_changes(&self) -> bool {
        self.change_feed || !self.subscriptions.is_empty()
    }

    /// The lifecycle policy, unless it is held.
    pub fn running_policy(&self) -> Option<&Policy> {
        self.lifecycle.as_ref().filter(|lifecycle| !lifecycle.is_held).map(|lifecycle| &*lifecycle.policy)
    }

    /// Names match in any case.
    pub fn subscription(&self, name: &str) -> Option<&Arc<Subscribed>> {
        self.subscriptions.iter().find(|found| found.settings.name.eq_ignore_ascii_case(name.trim()))
    }
}
