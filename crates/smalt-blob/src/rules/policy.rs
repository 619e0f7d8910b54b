//! The settings of an account that decide what a change leaves behind.

use smalt_protocol::Result;
use smalt_service::Account;
use smalt_service::properties::Properties;
use smalt_store::View;

#[derive(Clone, Copy)]
pub(crate) struct AccountPolicy {
    pub(crate) versioning: bool,
    /// For how long deleted blobs are kept, if at all.
    pub(crate) soft_delete_days: Option<u32>,
    pub(crate) is_premium: bool,
    pub(crate) tracks_access: bool,
}

impl AccountPolicy {
    /// The service properties decide on soft delete once they have been set; until then the configuration does.
    pub(crate) fn new(account: &Account, properties: &Properties) -> Self {
        let features = &account.settings.features;
        let soft_delete_days = match properties.delete_retention {
            Some(policy) => policy.days.filter(|_| policy.enabled).map(i32::cast_unsigned),
            None => features.blob_soft_delete_days,
        };
        Self {
            versioning: features.versioning,
            soft_delete_days,
            is_premium: features.premium,
            tracks_access: features.last_access_tracking,
        }
    }

    /// Reads the policy in a transaction, which then commits only while the policy stands.
    pub(super) async fn read(account: &Account, view: &View) -> Result<Self> {
        Ok(Self::new(account, &view.get(smalt_service::properties::key(view.store())).await?.unwrap_or_default()))
    }
}
