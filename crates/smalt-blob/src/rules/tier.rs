//! Set Blob Tier, and the tier that a new blob is given: moving between tiers, and rehydrating from the archive.

use std::time::Duration;

use smalt_protocol::{Code, Result};
use smalt_store::Time;

use super::change::BlobWriter;
use crate::record::blob::{Blob, BlobType};
use crate::record::tier::{BLOCK_TIERS, Rehydration, Tier, Tiering};

/// Azure takes hours. These are long enough to be seen, and short enough to wait for.
const REHYDRATION: Duration = Duration::from_secs(60);
const URGENT_REHYDRATION: Duration = Duration::from_secs(10);

/// The tier that a request asks for.
#[derive(Clone, Copy)]
pub(crate) struct TierChange {
    pub(crate) tier: Tier,
    pub(crate) urgent: bool,
    /// Whether it may hasten a rehydration that is under way.
    pub(crate) hastens: bool,
}

impl TierChange {
    pub(super) fn to(tier: Tier) -> Self {
        Self { tier, urgent: false, hastens: false }
    }

    pub(crate) fn is_archive(self) -> bool {
        self.tier == Tier::Archive
    }

    /// Moves a blob to the tier, or out of the archive towards it.
    pub(crate) fn apply(self, blob: &mut Blob, premium: bool, now: Time) -> Result<()> {
        let Self { tier, urgent, hastens } = self;
        if blob.tier(premium, now).is_none_or(|current| BLOCK_TIERS.contains(&current) != BLOCK_TIERS.contains(&tier)) {
            return Err(Code::InvalidHeaderValue.for_header("x-ms-access-tier", &tier.to_string()));
        }
        if tier == Tier::Archive && blob.scope().is_some() {
            return Err(Code::BlobOperationNotSupported.because("A blob with an encryption scope cannot be archived."));
        }
        Code::BlobTierInadequateForContentLength.unless(tier.holds(blob.length()))?;
        let old = blob.tiering.at(now);
        Code::CannotChangeToLowerTier.unless(blob.kind() == BlobType::Block || tier >= old.tier())?;
        Code::BlobBeingRehydrated.unless(old.rehydration.is_none_or(|pending| pending.target() == tier))?;
        blob.tiering = if old.is_archived() && tier != Tier::Archive {
            let ends = (now + if urgent { URGENT_REHYDRATION } else { REHYDRATION }).0;
            let asked = Rehydration { target: tier.into(), urgent, ends };
            let hastened = |pending: Rehydration| Rehydration {
                urgent: urgent || pending.urgent,
                ends: ends.min(pending.ends),
                ..asked
            };
            Tiering {
                rehydration: Some(
                    old.rehydration.map_or(asked, |pending| if hastens { hastened(pending) } else { pending }),
                ),
                changed: Some(now.0),
                ..old
            }
        } else {
            Tiering { tier: Some(tier.into()), changed: Some(now.0), rehydration: None }
        };
        Ok(())
    }
}

impl BlobWriter<'_> {
    /// Changes the tier of a blob that exists, and records that.
    pub(super) fn move_to_tier(&mut self, blob: &mut Blob, tier: TierChange) -> Result<()> {
        let old = blob.clone();
        tier.apply(blob, self.policy.is_premium, self.now)?;
        self.record_tier_change(&old, blob);
        Ok(())
    }
}
