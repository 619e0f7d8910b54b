//! The declared accounts: those of the configuration file and of `AZURITE_ACCOUNTS`.

use base64::prelude::*;

use smalt_cluster::{EngineUrls, Layout};
use smalt_fixtures::Resources;
use smalt_service::{Accounts, CommonSettings, DEVELOPMENT_KEY};

use super::Options;
use super::account_options::{AccountName, AccountOptions, Keys};
use crate::error::Failure;

/// The account that Microsoft publishes for development.
pub(crate) const DEVELOPMENT_ACCOUNT: &str = "devstoreaccount1";

fn development_key() -> Vec<u8> {
    BASE64_STANDARD.decode(DEVELOPMENT_KEY).expect("the published key is base64")
}

impl Options {
    /// `list` is the value of `AZURITE_ACCOUNTS`.
    pub(super) fn add_azurite_accounts(&mut self, list: &str) -> Result<(), Failure> {
        for (number, account) in (1..).zip(smalt_azurite::parse_accounts(list)) {
            let malformed = |problem: &str| format!("AZURITE_ACCOUNTS is malformed in account {number}: {problem}");
            let account = account.map_err(|problem| malformed(&problem))?;
            let mut options = AccountOptions::default();
            options.keys = Some(Keys(account.keys));
            if self.accounts.insert(AccountName(account.name), options).is_some() {
                return Err(malformed("its name is taken, there or in the configuration file").into());
            }
        }
        Ok(())
    }

    /// The configured accounts, or the development account if there are none. Only a server needs a true `seed`.
    pub(crate) fn accounts(&self, seed: u32) -> Result<Accounts, Failure> {
        let mut accounts = Accounts::new(CommonSettings {
            tenant: self.tenant()?.into(),
            copy_hosts: self.allow_copy_from.iter().map(|host| host.trim().to_owned()).collect(),
            path_style_only: self.disable_product_style_url == Some(true),
            strict: self.strict(seed),
        });
        let has_development =
            self.accounts.is_empty() || self.accounts.contains_key(&AccountName(DEVELOPMENT_ACCOUNT.into()));
        if self.hierarchical_namespace == Some(true) && !has_development {
            return Err("--hierarchical-namespace is for devstoreaccount1; give another account hierarchical_namespace = true in --config".into());
        }
        let default = [(&AccountName(DEVELOPMENT_ACCOUNT.into()), &AccountOptions::default())];
        for (AccountName(name), options) in
            self.accounts.iter().chain(default.into_iter().filter(|_| self.accounts.is_empty()))
        {
            let mut choices = options.choices();
            if name == DEVELOPMENT_ACCOUNT && self.hierarchical_namespace == Some(true) {
                choices.hierarchical_namespace = Some(true);
            }
            let group = choices.resource_group.as_deref().map_or(Ok(()), smalt_service::check_group_name);
            choices.check().and(group).map_err(|problem| format!("the account {name}: {problem}"))?;
            let keys = match &options.keys {
                Some(Keys(keys)) => keys.clone(),
                None if name == DEVELOPMENT_ACCOUNT => vec![development_key()],
                None => {
                    return Err(
                        format!("the account {name} needs `keys`; only {DEVELOPMENT_ACCOUNT} has one already").into()
                    );
                }
            };
            accounts.declare(name, keys, choices);
        }
        Ok(accounts)
    }

    /// What the configuration file lists in an account.
    pub(crate) fn resources(&self, account: &str) -> Resources {
        self.accounts.get(&AccountName(account.into())).map(AccountOptions::resources).unwrap_or_default()
    }

    /// Where the accounts are, unless the data is this server's own.
    pub(crate) fn layout(&self) -> Result<Option<Layout>, Failure> {
        let shared = self.metadata.clone().zip(self.content.clone());
        let place =
            shared.map(|(metadata, content)| EngineUrls { metadata, content, standby: self.metadata_standby.clone() });
        let mut accounts = std::collections::BTreeMap::new();
        for (AccountName(name), own) in &self.accounts {
            match (&place, own.metadata.clone()) {
                (Some(place), Some(metadata)) => {
                    let content = own.content.clone().unwrap_or_else(|| place.content.clone());
                    accounts
                        .insert(name.clone(), EngineUrls { metadata, content, standby: own.metadata_standby.clone() });
                }
                (None, Some(_)) => return Err(format!(
                    "the account {name} has metadata of its own, which needs --metadata and --content for the others"
                )
                .into()),
                (_, None) if own.content.is_some() || own.metadata_standby.is_some() => {
                    return Err(
                        format!("the account {name} needs metadata of its own for its content or its standby").into()
                    );
                }
                (_, None) => {}
            }
        }
        Ok(place.map(|place| Layout {
            place,
            accounts,
            connections: self.metadata_connections.map_or(16, usize::from),
        }))
    }

    pub(crate) fn uses_published_key(&self) -> bool {
        self.accounts.is_empty()
            || self
                .accounts
                .values()
                .any(|account| account.keys.as_ref().is_none_or(|keys| keys.0.contains(&development_key())))
    }
}
