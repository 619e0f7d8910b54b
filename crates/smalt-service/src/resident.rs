//! The accounts in one site, each opened in its live state when it is first needed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::RwLock;
use smalt_protocol::Result;
use smalt_store::{AccountId, Env, Site};

use crate::{Account, AccountSettings, ServiceSpec};

/// How long a server relies on what it has read of an account, on a database that other servers can change.
pub(crate) const FRESH_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Residents {
    pub(crate) site: Site,
    service: &'static ServiceSpec,
    pub(crate) env: Arc<Env>,
    /// Whether it was a secondary when its jobs were last looked at.
    pub(crate) was_following: AtomicBool,
    open: RwLock<Open>,
}

#[derive(Default)]
struct Open {
    /// Each with the monotonic time before its state was read.
    accounts: HashMap<String, (Arc<Account>, Duration)>,
    /// How often one has been forgotten. What was read before that may be out of date.
    changes: u64,
}

impl Residents {
    pub(crate) fn new(site: Site, service: &'static ServiceSpec, env: Arc<Env>) -> Self {
        Self { was_following: (!site.is_primary()).into(), site, service, env, open: RwLock::default() }
    }

    /// Gives the account an id if it has none and this is a primary.
    pub(crate) async fn get(&self, settings: &Arc<AccountSettings>) -> Result<Arc<Account>> {
        loop {
            if let Some(account) = self.find(settings).await? {
                return Ok(account);
            } else if !self.site.is_primary() {
                return Ok(self.unused(settings));
            }
            Box::pin(self.site.database.register_account(&settings.name, &self.env)).await?;
        }
    }

    /// `None` if the account has never been used in this database.
    pub(crate) async fn find(&self, settings: &Arc<AccountSettings>) -> Result<Option<Arc<Account>>> {
        let is_shared = self.site.database.keys.is_shared();
        loop {
            let (known, changes) = {
                let open = self.open.read();
                (open.accounts.get(&settings.name).cloned(), open.changes)
            };
            let known = match known.filter(|(account, _)| Arc::ptr_eq(&account.settings, settings)) {
                Some((account, _)) if !is_shared && !self.site.can_be_replaced() => return Ok(Some(account)),
                Some((account, at)) if is_shared && self.env.clock.monotonic() < at + FRESH_TIME => {
                    return Ok(Some(account));
                }
                known => known.map(|(account, _)| account),
            };
            let (at, likely) = (self.env.clock.monotonic(), known.as_ref().map(|account| account.store.account()));
            let Some((id, state)) = Box::pin(self.site.database.live_state(&settings.name, likely, &self.env)).await?
            else {
                return Ok(None);
            };
            let account = match known.filter(|account| *account.store.account() == id && account.store.state() == state)
            {
                Some(account) if !is_shared => return Ok(Some(account)),
                known => known.unwrap_or_else(|| self.in_state(settings, id, state)),
            };
            let mut open = self.open.write();
            if open.changes == changes {
                open.accounts.insert(settings.name.clone(), (account.clone(), at));
                return Ok(Some(account));
            }
        }
    }

    /// An account that has never been used in this database, for reading.
    pub(crate) fn unused(&self, settings: &Arc<AccountSettings>) -> Arc<Account> {
        self.in_state(settings, AccountId::none(), 0)
    }

    fn in_state(&self, settings: &Arc<AccountSettings>, id: AccountId, state: u64) -> Arc<Account> {
        Account::new(settings.clone(), self.service, self.site.database.store_in(id, state, self.env.clone())).into()
    }

    /// Has the next request read which of an account's states is live.
    pub(crate) fn forget(&self, name: &str) {
        let mut open = self.open.write();
        open.accounts.remove(name);
        open.changes += 1;
    }
}
