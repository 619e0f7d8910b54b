//! Strict mode: the liberties that Azure may take and that Smalt otherwise does not.

use std::ops::RangeInclusive;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Strict {
    pub seed: u64,
    /// A page of entities ends at every partition boundary.
    pub partition_boundaries: bool,
    /// Pages of all queries and listings may be short or empty.
    pub short_pages: bool,
    /// A deleted container, queue or table keeps its name.
    pub slow_deletes: bool,
    pub pending_copies: bool,
    pub late_policies: bool,
    /// A role that the management API assigns takes a while to apply.
    pub late_roles: bool,
    pub unordered_messages: bool,
    /// Some events come late, and so out of order, and some twice.
    pub unreliable_events: bool,
}

impl Strict {
    pub fn is_on(&self) -> bool {
        *self != Self { seed: self.seed, ..Self::default() }
    }

    /// For one decision, which `about` names. It depends on no other request, so it is the same in every run.
    pub fn dice(&self, about: &[&[u8]]) -> Dice {
        Dice::new(self.seed, about)
    }
}

pub struct Dice(StdRng);

impl Dice {
    pub(crate) fn new(seed: u64, about: &[&[u8]]) -> Self {
        let digest = Sha256::new().chain_update(seed.to_be_bytes());
        let add =
            |digest: Sha256, part: &&[u8]| digest.chain_update((part.len() as u64).to_be_bytes()).chain_update(part);
        Self(StdRng::from_seed(about.iter().fold(digest, add).finalize().into()))
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.random_range(range)
    }

    pub fn seconds(&mut self, range: RangeInclusive<u32>) -> Duration {
        Duration::from_secs(self.within(range).into())
    }
}
