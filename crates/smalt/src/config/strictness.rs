//! What `--strict` and the `[strictness]` section come to.

use std::time::Duration;

use smalt_service::Strict;

use super::Options;

const STRICT_LAG: Duration = Duration::from_secs(5);

impl Options {
    fn is_on(&self, part: Option<bool>) -> bool {
        part.or(self.strict).unwrap_or(false)
    }

    pub(super) fn strict(&self, seed: u32) -> Strict {
        let parts = &self.strictness;
        Strict {
            seed: seed.into(),
            partition_boundaries: self.is_on(parts.partition_boundaries),
            short_pages: self.is_on(parts.short_pages),
            slow_deletes: self.is_on(parts.slow_deletes),
            pending_copies: self.is_on(parts.pending_copies),
            late_policies: self.is_on(parts.late_policies),
            late_roles: self.is_on(parts.late_roles),
            unordered_messages: self.is_on(parts.unordered_messages),
            unreliable_events: self.is_on(parts.unreliable_events),
        }
    }

    /// Whether anything at the start goes by the seed.
    pub(crate) fn uses_seed(&self) -> bool {
        self.strict(0).is_on() || !self.faults.is_empty() || self.seed.is_some()
    }

    /// Strict mode has a lag of its own, where this server is the one that decides it.
    pub(crate) fn geo_lag(&self) -> Option<Duration> {
        let lags = self.is_on(self.strictness.secondary_lag) && self.metadata.is_none() && self.secondary_of.is_none();
        self.geo_lag.map(|lag| lag.0).or(lags.then_some(STRICT_LAG))
    }
}
