//! An account's management policy, which has its lifecycle rules.

use serde_json::{Value, json};
use smalt_protocol::{Code, Response, Result};
use smalt_service::automation::lifecycle::Policy;

use super::asked::{Asked, ok};

const TYPE: &str = "Microsoft.Storage/storageAccounts/managementPolicies";

fn describe(asked: &Asked) -> Result<Response> {
    let account = asked.account()?;
    let lifecycle = account.automation.lifecycle.as_ref().ok_or(Code::ManagementPolicyNotFound)?;
    let mut policy: Value = serde_json::from_str(&lifecycle.policy.text).unwrap_or_default();
    for rule in policy["rules"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        rule.entry("enabled").or_insert(true.into());
    }
    ok(&json!({
        "id": format!("{}/managementPolicies/default", asked.account_id(&account)),
        "name": "DefaultManagementPolicy",
        "type": TYPE,
        "properties": { "policy": policy },
    }))
}

pub(super) fn get(asked: &Asked) -> Result<Response> {
    asked.require(&format!("{TYPE}/read"))?;
    describe(asked)
}

pub(super) async fn put(asked: &Asked<'_>) -> Result<Response> {
    asked.require(&format!("{TYPE}/write"))?;
    let (account, policy) = (asked.account()?, Policy::read(&asked.body));
    let policy = policy.map_err(|problem| Code::InvalidManagementPolicyRule.saying(problem))?;
    asked.admin.set_lifecycle(&account, Some(&policy)).await?;
    describe(asked)
}

pub(super) async fn delete(asked: &Asked<'_>) -> Result<Response> {
    asked.require(&format!("{TYPE}/delete"))?;
    let account = asked.account()?;
    asked.admin.set_lifecycle(&account, None).await?;
    Ok(if account.automation.lifecycle.is_some() { Response::ok() } else { Response::no_content() })
}
