//! What clients ask before they begin: the cloud's endpoints, its tenant, its subscription and its providers.

use serde_json::{Value, json};
use smalt_protocol::{Code, JSON, Request, Response, Result};
use smalt_service::hosts;

use super::asked::{Asked, listed, ok};
use super::target::Kind;
use crate::Admin;

/// Each provider with the types that Smalt has of it.
const PROVIDERS: [(&str, &[&str]); 4] = [
    ("Microsoft.Authorization", &["roleAssignments", "roleDefinitions"]),
    ("Microsoft.EventGrid", &["eventSubscriptions", "systemTopics"]),
    ("Microsoft.Resources", &["resourceGroups"]),
    ("Microsoft.Storage", &["storageAccounts"]),
];

/// The name under which accounts have host names of their own, if that is how the caller reached the server.
pub(super) fn suffix<'a>(admin: &Admin, request: &'a Request) -> Option<&'a str> {
    let name = hosts::name_in(request.host()?);
    let is_suffix =
        name == "localhost" || admin.context.host_names.given.iter().any(|given| given.eq_ignore_ascii_case(name));
    Some(name).filter(|name| is_suffix && !hosts::is_address(name))
}

/// Terraform needs accounts with host names, so it is sent on to the server under a name.
pub(super) fn metadata(admin: &Admin, request: &Request) -> Response {
    let authority = request.host().unwrap_or_default();
    let given = admin.context.host_names.given.iter().find(|name| !hosts::is_address(name));
    let is_loopback = matches!(hosts::name_in(authority), "127.0.0.1" | "::1");
    let name = suffix(admin, request).or(given.map(String::as_str).filter(|_| !is_loopback)).unwrap_or("localhost");
    let port = authority.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    let own = format!("https://{name}{}", port.map(|port| format!(":{port}")).unwrap_or_default());
    let document = json!({
        "name": "Smalt",
        "resourceManager": own,
        "microsoftGraphResourceId": format!("{own}/graph"),
        "suffixes": { "storage": format!("{name}:{}", admin.ports[0]), "keyVaultDns": format!("vault.{name}") },
        // With any other tenant or provider, Terraform takes the cloud for Azure Stack.
        "authentication": { "loginEndpoint": own, "audiences": [own], "tenant": "common", "identityProvider": "AAD" },
    });
    Response::ok().body(JSON, document.to_string())
}

impl Asked<'_> {
    /// For what Azure tells anyone who has a role in the subscription.
    pub(super) fn require_any_role(&self) -> Result<()> {
        if self.grants.is_empty() { self.require("Microsoft.Resources/subscriptions/read") } else { Ok(()) }
    }

    pub(super) fn tenant_id(&self) -> String {
        self.accounts().tenant().id.unwrap_or_default().to_string()
    }
}

pub(super) fn tenants(asked: &Asked) -> Result<Response> {
    let id = asked.tenant_id();
    listed([json!({ "id": format!("/tenants/{id}"), "tenantId": id, "displayName": "Smalt" })])
}

pub(super) fn subscription(asked: &Asked) -> Result<Response> {
    let id = &asked.target.subscription;
    let document = json!({
        "id": format!("/subscriptions/{id}"),
        "subscriptionId": id,
        "tenantId": asked.tenant_id(),
        "displayName": "Smalt",
        "state": "Enabled",
        "authorizationSource": "RoleBased",
        "managedByTenants": [],
    });
    match asked.target.kind {
        Kind::Subscriptions => listed(Some(document).filter(|_| !asked.grants.is_empty())),
        _ => asked.require_any_role().and_then(|()| ok(&document)),
    }
}

/// All are registered from the start.
pub(super) fn providers(asked: &Asked) -> Result<Response> {
    asked.require_any_role()?;
    let describe = |(name, types): (&str, &[&str])| -> Value {
        json!({
            "id": format!("/subscriptions/{}/providers/{name}", asked.target.subscription),
            "namespace": name,
            "registrationState": "Registered",
            "registrationPolicy": "RegistrationRequired",
            "resourceTypes": Vec::from_iter(types.iter().map(|name| json!({ "resourceType": name }))),
        })
    };
    let (Kind::Provider(wanted) | Kind::Registration(wanted)) = &asked.target.kind else {
        return listed(PROVIDERS.map(describe));
    };
    let unknown = || {
        Code::InvalidResourceType.because(format_args!(
            "It has no provider {wanted:.100}. In Terraform, set resource_provider_registrations = \"none\"."
        ))
    };
    ok(&describe(PROVIDERS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).ok_or_else(unknown)?))
}
