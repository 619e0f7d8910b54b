//! What became of the most recent events.

use std::collections::VecDeque;
use std::fmt;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const KEPT: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// No subscription's filters let it through.
    Unmatched,
    Delivered,
    /// The attempt failed, and there will be another.
    Failed,
    DeadLettered,
    Dropped,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecentEvent {
    /// Of the outcome, in storage time.
    pub time: String,
    pub account: String,
    pub subscription: Option<String>,
    pub id: String,
    pub event_type: String,
    pub subject: String,
    pub outcome: Outcome,
    pub attempts: u32,
    pub reason: Option<String>,
}

#[derive(Default)]
pub struct RecentEvents(Mutex<(VecDeque<RecentEvent>, u64)>);

impl RecentEvents {
    pub fn add(&self, event: RecentEvent) {
        let (events, count) = &mut *self.0.lock();
        if events.len() == KEPT {
            events.pop_front();
        }
        events.push_back(event);
        *count += 1;
    }

    /// The newest that are wanted among those after the one with this number, oldest first, and the number of the newest.
    pub fn after(
        &self,
        number: u64,
        limit: usize,
        is_wanted: impl Fn(&RecentEvent) -> bool,
    ) -> (Vec<RecentEvent>, u64) {
        let (events, count) = &*self.0.lock();
        // A greater number is from before a restart.
        let new = events.iter().rev().take(count.checked_sub(number).unwrap_or(*count) as usize);
        let mut found = Vec::from_iter(new.filter(|event| is_wanted(event)).take(limit).cloned());
        found.reverse();
        (found, *count)
    }
}

/// Users' text is quoted and escaped.
impl fmt::Display for RecentEvent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match self.outcome {
            Outcome::Unmatched => "unmatched",
            Outcome::Delivered => "delivered",
            Outcome::Failed => "failed",
            Outcome::DeadLettered => "dead-lettered",
            Outcome::Dropped => "dropped",
        };
        let Self { time, account, subject, id, .. } = self;
        let kind = self.event_type.rsplit('.').next().unwrap_or_default();
        let subscription = self.subscription.as_deref().unwrap_or("-");
        write!(out, "{time} {outcome} {account}/{subscription} {kind} {subject:?} id={id}")?;
        if self.attempts > 0 {
            write!(out, " attempts={}", self.attempts)?;
        }
        self.reason.iter().try_for_each(|reason| write!(out, " {reason:?}"))
    }
}
