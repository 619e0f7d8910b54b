//! What a program needs to sign in: the routes `/environment`, `/identities`, `/tokens` and `/authority`.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smalt_auth::rbac::{Assignment, Identity, Role, RoleDefinition};

use crate::Admin;
use crate::refusal::{Answer, Refusal};
use crate::route::{Host, Json, Origin, Query};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Whose {
    account: Option<String>,
    /// By default `owner`, which has Owner and every data role.
    identity: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenRequest {
    /// By default `owner`.
    identity: Option<String>,
    /// By default `https://storage.azure.com`.
    resource: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Token {
    token: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Identities {
    identities: Vec<Described>,
    roles: Vec<Definition>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Definition {
    name: String,
    built_in: bool,
    description: String,
    actions: Vec<String>,
    not_actions: Vec<String>,
    data_actions: Vec<String>,
    not_data_actions: Vec<String>,
}

impl From<&Role> for Definition {
    fn from(role: &Role) -> Self {
        let RoleDefinition { name, description, actions, not_actions, data_actions, not_data_actions, .. } =
            role.definition.clone();
        Self { name, built_in: role.is_built_in, description, actions, not_actions, data_actions, not_data_actions }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Described {
    name: String,
    client_id: String,
    object_id: String,
    /// Its own, and those of its groups.
    roles: Vec<Assigned>,
}

#[derive(Serialize, JsonSchema)]
struct Assigned {
    role: String,
    scope: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Authority {
    /// In PEM.
    certificate: String,
}

pub(super) async fn environment(
    admin: Arc<Admin>,
    ((Host(host), Origin(own)), Query(whose)): ((Host, Origin), Query<Whose>),
) -> Answer<Json<BTreeMap<String, String>>> {
    let whose = (whose.account.as_deref(), whose.identity.as_deref());
    Ok(Json(admin.environment(whose, &admin.origins(&host), &own).await?))
}

pub(super) async fn token(
    admin: Arc<Admin>,
    (Origin(own), Json(asked)): (Origin, Json<TokenRequest>),
) -> Answer<Json<Token>> {
    let resource =
        asked.resource.as_deref().unwrap_or("https://storage.azure.com").trim().trim_end_matches("/.default");
    let (token, _) = admin.token(admin.identity(asked.identity.as_deref())?, resource, &own).await?;
    Ok(Json(Token { token }))
}

pub(super) async fn list(admin: Arc<Admin>, (): ()) -> Answer<Json<Identities>> {
    let accounts = &admin.context.accounts;
    accounts.follow(true).await?;
    let (directory, managed) = (&accounts.tenant().directory, accounts.managed());
    let roles = directory.roles();
    let assigned = |assignment: &Assignment| {
        let role = roles.iter().find(|role| role.definition.id == assignment.role_id)?;
        Some(Assigned { role: role.definition.name.clone(), scope: assignment.scope()?.to_string() })
    };
    let describe = |Identity { name, client_id, object_id, groups }: Identity| {
        let all = directory.declared_assignments().iter().chain(&managed.assignments);
        let own =
            all.filter(|assignment| assignment.principal_id == object_id || groups.contains(&assignment.principal_id));
        Described { roles: own.filter_map(assigned).collect(), name, client_id, object_id }
    };
    let identities = directory.identities().iter().cloned().map(describe).collect();
    Ok(Json(Identities { identities, roles: roles.iter().map(|role| Definition::from(&**role)).collect() }))
}

pub(super) async fn authority(admin: Arc<Admin>, (): ()) -> Answer<Json<Authority>> {
    let local = admin
        .authority
        .as_ref()
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "the server has its certificate from --cert"))?;
    let certificate =
        local.certificate().and_then(|file| std::fs::read_to_string(file).map_err(|error| error.to_string()));
    Ok(Json(Authority {
        certificate: certificate.map_err(|problem| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, problem))?,
    }))
}
