//! Copying, keeping and switching an account's states in one service. [`smalt_store::States`] says what they are.

use std::sync::Arc;

use smalt_protocol::{Error, Result};
use smalt_store::{Budget, Hold, Progress, States, Store};

use crate::resident::FRESH_TIME;
use crate::{Account, AccountSettings, Endpoint, RecordKey};

impl Endpoint {
    /// The account in its live state, where it takes writes.
    pub async fn live(&self, settings: &Arc<AccountSettings>) -> Result<Arc<Account>> {
        self.leading_site(&settings.name).get(settings).await
    }

    /// The account as it is, for reading. One that has never been used stays so.
    pub async fn current(&self, settings: &Arc<AccountSettings>) -> Result<Arc<Account>> {
        let residents = self.leading_site(&settings.name);
        Ok(residents.find(settings).await?.unwrap_or_else(|| residents.unused(settings)))
    }

    pub async fn states(&self, settings: &Arc<AccountSettings>) -> Result<States> {
        match self.leading_site(&settings.name).find(settings).await? {
            Some(account) => Ok(account.store.states().await?),
            None => Ok(States::default()),
        }
    }

    /// Whether this server takes the account's writes.
    pub fn is_primary_for(&self, account: &str) -> bool {
        self.leading_site(account).site.is_primary()
    }

    pub fn is_shared(&self) -> bool {
        self.sites().any(|site| site.database.keys.is_shared())
    }

    pub(crate) fn hold_in(&self, account: &Account, key: &[u8], value: &[u8]) -> Option<Hold> {
        let service = self.service();
        service.has_content.then(|| (service.inspector.links)(account, RecordKey::of(key), value)?.hold)?
    }

    /// A copy of the state that `choose` names, which is discarded unless it is kept. `None` if it names none.
    pub async fn copy_state(
        &self,
        settings: &Arc<AccountSettings>,
        choose: impl FnOnce(&States) -> Option<u64>,
    ) -> Result<Option<Store>> {
        let account = self.live(settings).await?;
        Ok(account.store.copy_state(choose, &|key, value| self.hold_in(&account, key, value)).await?)
    }

    /// Changes which states an account keeps, and which is live. `new` is one that was begun for this.
    ///
    /// On this server the next request sees the change; for other servers, see [`Self::wait_for_other_servers`].
    pub async fn change_states(
        self: &Arc<Self>,
        settings: &Arc<AccountSettings>,
        new: Option<Store>,
        change: impl Fn(&mut States) + Send + Sync + 'static,
    ) -> Result<()> {
        let (endpoint, account) = (self.clone(), self.live(settings).await?);
        // A commit goes on when its caller has gone. Requests would then write to a state that is being discarded.
        let commit = tokio::spawn(async move {
            let outcome = account
                .store
                .change_states(|states| {
                    change(states);
                    Ok(())
                })
                .await;
            let (residents, settings) = (endpoint.leading_site(&account.settings.name), account.settings.clone());
            residents.forget(&settings.name);
            let store = residents.site.database.store(account.store.account().clone(), endpoint.env.clone());
            drop((account, new));
            // The job would come to it in a second, and a test can reset a hundred times in that.
            tokio::spawn(async move {
                let account = Account::new(settings, endpoint.service(), store);
                endpoint.discard_states(&account, Budget::of_batches(usize::MAX)).await.ok();
            });
            outcome
        });
        commit.await.map_err(|error| Error::from(smalt_store::Error::from(error)))?
    }

    /// Returns once no server that shares this one's engines relies on what it had read of an account before.
    pub async fn wait_for_other_servers(&self) {
        if self.is_shared() {
            self.env.clock.sleep_until(self.env.clock.monotonic() + FRESH_TIME).await;
        }
    }

    pub(crate) async fn discard_states(&self, account: &Account, budget: Budget) -> Result<Progress> {
        let hold_in = |key: &[u8], value: &[u8]| self.hold_in(account, key, value);
        Ok(account.store.discard_states(budget, crate::parent::PARENTS, &hold_in).await?)
    }
}
