//! The tenant: the configuration file's `[identities]` and `[roles]`, and which other tokens are taken.

use smalt_auth::entra::KeySet;
use smalt_auth::rbac::{Directory, Identity, OWNER, RoleDefinition, Scope, stable_id};
use smalt_auth::{OtherTokens, Tenant};
use smalt_service::DEFAULT_GROUP;

use super::account_options::AccountName;
use super::identity_options::IdentityOptions;
use super::load::mistake;
use super::{OAuth, Options, read_text};
use crate::error::Failure;

const IDENTITIES: usize = 1000;

impl Options {
    pub(super) fn tenant(&self) -> Result<Tenant, Failure> {
        Ok(Tenant {
            id: self.tenant_id,
            directory: self.directory()?,
            other_tokens: self.other_tokens()?,
            ..Tenant::default()
        })
    }

    fn other_tokens(&self) -> Result<OtherTokens, Failure> {
        // A command checks no token, and may have the server's file without the server's flags.
        Ok(match (self.oauth, self.jwks.as_ref().filter(|_| self.is_server())) {
            (None, _) => OtherTokens::Refused,
            (Some(OAuth::Basic), _) => OtherTokens::Unsigned,
            (Some(OAuth::Verify), None) => OtherTokens::Signed(KeySet::default()),
            (Some(OAuth::Verify), Some(file)) => {
                let keys = KeySet::parse(&read_text(file)?)
                    .map_err(|error| Failure::file(file, format_args!("it is not a JSON Web Key Set: {error}")))?;
                let tenant_id = self.tenant_id.ok_or(
                    "--jwks needs --tenant-id GUID, the tid of your users' tokens: Microsoft Entra signs for all \
                     tenants with the same keys, so anyone's token would be accepted",
                )?;
                if !keys.signs_for(tenant_id) {
                    return Err(Failure::file(file, format_args!("it has no key for the tenant {tenant_id}")));
                }
                OtherTokens::Signed(keys)
            }
        })
    }

    fn directory(&self) -> Result<Directory, Failure> {
        let (mut directory, (file, text)) = (Directory::default(), &self.source);
        if self.identities.len().max(self.roles.len()) > IDENTITIES {
            return Err(Failure::file(file, "it has over 1,000 identities or roles"));
        }
        for (name, role) in &self.roles {
            let patterns =
                |patterns: &[String]| Vec::from_iter(patterns.iter().map(|pattern| pattern.trim().to_owned()));
            let (name, span) = (name.get_ref().trim(), name.span());
            let definition = RoleDefinition {
                id: stable_id("role", name),
                name: name.into(),
                actions: patterns(&role.actions),
                not_actions: patterns(&role.not_actions),
                data_actions: patterns(&role.data_actions),
                not_data_actions: patterns(&role.not_data_actions),
                ..RoleDefinition::default()
            };
            directory
                .declare_role(definition)
                .map_err(|problem| mistake(file, text, span, &format!("the role {name}: {problem}")))?;
        }
        for (name, own) in &self.identities {
            let (name, span) = (name.get_ref().trim(), name.span());
            let declared = self.declare_identity(&mut directory, name, own);
            declared.map_err(|problem| mistake(file, text, span, &format!("the identity {name}: {problem}")))?;
        }
        Ok(directory)
    }

    fn declare_identity(&self, directory: &mut Directory, name: &str, own: &IdentityOptions) -> Result<(), String> {
        if !(1..=128).contains(&name.len())
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte))
        {
            return Err("a name has 1 to 128 letters, digits and any of -_.@".into());
        } else if name.eq_ignore_ascii_case(OWNER) {
            return Err("every server has one of that name, with Owner and every data role; take another".into());
        }
        let usual = Identity::named(name);
        let identity = Identity {
            client_id: own.client_id.as_ref().map_or(usual.client_id, |id| id.0.clone()),
            object_id: own.object_id.as_ref().map_or(usual.object_id, |id| id.0.clone()),
            groups: own.groups.iter().map(|id| id.0.clone()).collect(),
            name: usual.name,
        };
        let mut roles = Vec::new();
        for assigned in &own.roles {
            let mut scope = assigned.scope.as_deref().map(Scope::parse).transpose()?.unwrap_or_default();
            if scope.group.is_empty() && !scope.account.is_empty() {
                let account = self.accounts.get(&AccountName(scope.account.clone()));
                scope.group =
                    account.and_then(|account| account.choices().resource_group).unwrap_or(DEFAULT_GROUP.into());
            }
            roles.push((assigned.role.as_str(), scope));
        }
        directory.declare_identity(identity, roles)
    }
}
