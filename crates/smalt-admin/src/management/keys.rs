//! An account's keys.

use serde_json::json;
use smalt_protocol::{Code, Response, Result};
use smalt_service::AccountSettings;

use super::asked::{Asked, ok};
use super::document::{Fields, invalid};
use crate::accounts::document_name;

const NAMES: [&str; 2] = ["key1", "key2"];

/// An account that is declared with one key has it twice.
fn reply(account: &AccountSettings) -> Result<Response> {
    let keys = NAMES.iter().zip(account.key_texts.iter().cycle());
    let keys = keys.map(|(name, value)| json!({ "keyName": name, "value": value, "permissions": "FULL" }));
    ok(&json!({ "keys": Vec::from_iter(keys) }))
}

pub(super) fn list(asked: &Asked) -> Result<Response> {
    asked.require("Microsoft.Storage/storageAccounts/listKeys/action")?;
    reply(&*asked.account()?)
}

pub(super) async fn regenerate(asked: &Asked<'_>) -> Result<Response> {
    asked.require("Microsoft.Storage/storageAccounts/regenerateKey/action")?;
    let (account, name) = (asked.account()?, Fields::of(&asked.body).required::<String>("keyName")?);
    let index = NAMES
        .iter()
        .position(|known| known.eq_ignore_ascii_case(&name))
        .ok_or_else(|| invalid("'keyName' is key1 or key2."))?;
    if !account.is_added {
        return Err(Code::Conflict
            .because(format_args!("The keys of {} come from the configuration; change them there.", account.name)));
    }
    let (new, kept_as) = (asked.admin.new_key(), document_name(&account.name));
    let change = asked.change(&kept_as, |managed, _| {
        let key = managed.accounts.get_mut(&account.name).and_then(|account| account.keys.get_mut(index));
        key.ok_or(Code::ResourceNotFound)?.clone_from(&new);
        Ok(())
    });
    change.await?;
    reply(&*asked.account()?)
}

pub(super) async fn revoke_delegated(asked: &Asked<'_>) -> Result<Response> {
    asked.require("Microsoft.Storage/storageAccounts/revokeUserDelegationKeys/action")?;
    let (account, epoch) = (asked.account()?, asked.admin.env.random());
    let kept_as = document_name(&account.name);
    let change = asked.change(&kept_as, |managed, _| {
        managed.accounts.entry(account.name.clone()).or_default().delegation_epoch = epoch;
        Ok(())
    });
    change.await.map(|()| Response::ok())
}
