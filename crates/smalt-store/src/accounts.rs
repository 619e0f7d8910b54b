//! The records that give each account's name an id. They are replicated and backed up like the accounts' data.

use std::sync::Arc;

use bytes::Bytes;

use crate::{AccountId, Database, Env, Error, Key, Read, Result, Transaction, layout, split_text};

/// Accounts that are listed at a time.
const BATCH: usize = 1000;

/// An account's record, and the row that leads back to it from its id.
pub(crate) fn rows(name: &str, id: &AccountId) -> [(Key, Bytes); 2] {
    let row = |prefix: Key, from: &str, to: &str| (prefix.text(from), Bytes::copy_from_slice(to.as_bytes()));
    [row(layout::account_ids(), name, id.as_str()), row(layout::account_names(), id.as_str(), name)]
}

/// The name and the id in a row, if it is one of [`rows`].
pub(crate) fn in_row(key: &[u8], value: &[u8]) -> Option<(String, AccountId)> {
    let after = |prefix: Key| Some(split_text(key.strip_prefix(&*prefix)?)?.0);
    let value = str::from_utf8(value).ok()?;
    let by_name = after(layout::account_ids()).map(|name| (name.into(), value.into()));
    by_name.or_else(|| Some((value.into(), (*after(layout::account_names())?).into())))
}

impl Database {
    async fn account_in(&self, key: Key) -> Result<Option<(String, AccountId)>> {
        let entry = self.keys.read(Read { keys: vec![key.clone()], scan: None }).await?.entries.pop().flatten();
        entry.map(|entry| in_row(&key, &entry.value).ok_or_else(|| Error::damaged_record(&key))).transpose()
    }

    /// One damaged row does not cut an account off from its data: the other row of the two has the same.
    pub async fn account_id(&self, name: &str, env: &Arc<Env>) -> Result<Option<AccountId>> {
        let found = match self.account_in(layout::account_ids().text(name)).await {
            Err(damage @ Error::Damaged(_)) => {
                let others = self.accounts_under(layout::account_names(), env).await?;
                Some(others.into_iter().find(|(found, _)| found == name).ok_or(damage)?)
            }
            found => found?,
        };
        Ok(found.map(|(_, id)| id))
    }

    /// In a database of format 1, which has no records, an id is its own name.
    pub async fn account_name(&self, id: &AccountId) -> Result<Option<String>> {
        let found = self.account_in(layout::account_names().text(id.as_str())).await?;
        Ok(found.map(|(name, _)| name).or_else(|| id.is_a_name().then(|| id.as_str().into())))
    }

    /// The id of a name, which gets one if it has none.
    pub async fn register_account(&self, name: &str, env: &Arc<Env>) -> Result<AccountId> {
        if let Some(id) = self.account_id(name, env).await? {
            return Ok(id);
        }
        let key = layout::account_ids().text(name);
        let register = async |tx: Transaction| {
            if let Some(stored) = tx.get_all(vec![key.clone()]).await?.pop().flatten() {
                return Ok(in_row(&key, &stored).ok_or_else(|| Error::damaged_record(&key))?.1);
            }
            let id = AccountId::new(env);
            for (key, value) in rows(name, &id) {
                tx.put_bytes(key, value);
            }
            Ok(id)
        };
        self.own_store(env.clone()).transact(key.clone(), register).await
    }

    /// The names and ids of all accounts that have a record, whether or not they are served.
    pub async fn accounts(&self, env: &Arc<Env>) -> Result<Vec<(String, AccountId)>> {
        self.accounts_under(layout::account_ids(), env).await
    }

    async fn accounts_under(&self, prefix: Key, env: &Arc<Env>) -> Result<Vec<(String, AccountId)>> {
        let (store, mut range, mut accounts) = (self.own_store(env.clone()), prefix.prefix_range(), Vec::new());
        loop {
            let rows = store.read(async |view| view.rows(range.clone(), BATCH).await).await?;
            let Some((last, _)) = rows.last() else { return Ok(accounts) };
            range.start = last.clone().successor();
            accounts.extend(rows.iter().filter_map(|(key, value)| in_row(key, value)));
        }
    }
}

/// The keys of the registry's rows. What is in them is the caller's.
impl Database {
    pub fn registry_key() -> Key {
        layout::registry()
    }

    pub fn document_key(name: &str) -> Key {
        layout::documents().text(name)
    }

    pub fn secret_key() -> Key {
        layout::secret()
    }
}
