//! A server's identities, roles and assignments: those that are declared, and those that the management API has stored.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use prost::Message;
use sha2::{Digest, Sha256};
use smalt_base::Time;

use super::built_in::BUILT_IN;
use super::grants::{Acls, Grants, Held};
use super::role::{Role, RoleDefinition};
use super::scope::Scope;

/// The identity that every server has, with Owner and every data role.
pub const OWNER: &str = "owner";

const OWNERS_ROLES: [&str; 5] = [
    "Storage Blob Data Owner",
    "Storage File Data Privileged Contributor",
    "Storage Queue Data Contributor",
    "Storage Table Data Contributor",
    "Owner",
];

/// A managed identity or a service principal. Its ids are GUIDs in lower case.
#[derive(Clone)]
pub struct Identity {
    pub name: String,
    pub client_id: String,
    pub object_id: String,
    /// The object ids of its groups.
    pub groups: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Assignment {
    /// A GUID in lower case, as the next two are.
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub principal_id: String,
    #[prost(string, tag = "3")]
    pub role_id: String,
    /// A resource id, as it was written.
    #[prost(string, tag = "4")]
    pub scope: String,
    /// The storage time from which it counts.
    #[prost(sfixed64, tag = "5")]
    pub applies_at: i64,
    #[prost(sfixed64, tag = "6")]
    pub created: i64,
    #[prost(string, tag = "7")]
    pub principal_type: String,
    #[prost(string, optional, tag = "8")]
    pub description: Option<String>,
}

pub struct Directory {
    identities: Vec<Identity>,
    roles: Vec<Arc<Role>>,
    assignments: Vec<Assignment>,
    /// With what is stored.
    current: RwLock<Option<Arc<Current>>>,
}

struct Current {
    roles: Vec<Arc<Role>>,
    by_principal: HashMap<String, Arc<[Held]>>,
}

/// A GUID that is the same for this kind of thing and this name on every server.
pub fn stable_id(kind: &str, name: &str) -> String {
    let digest = Sha256::digest(format!("smalt {kind} {}", name.to_lowercase()));
    let bytes = digest[..16].try_into().expect("a digest is longer");
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

impl Identity {
    pub fn named(name: &str) -> Self {
        let (client_id, object_id) = (stable_id("client", name), stable_id("object", name));
        Self { name: name.into(), client_id, object_id, groups: Vec::new() }
    }
}

impl Assignment {
    pub fn scope(&self) -> Option<Scope> {
        Scope::of_id(&self.scope)
    }
}

impl Default for Directory {
    fn default() -> Self {
        let mut directory =
            Self { identities: Vec::new(), roles: Vec::new(), assignments: Vec::new(), current: RwLock::default() };
        let roles = OWNERS_ROLES.map(|role| (role, Scope::default()));
        directory.declare_identity(Identity::named(OWNER), roles).expect("these roles are built in");
        directory
    }
}

impl Directory {
    pub fn declare_role(&mut self, definition: RoleDefinition) -> Result<(), String> {
        if let Some(problem) = definition.misplaced() {
            return Err(problem);
        } else if self.declared_role(&definition.name).is_some() {
            return Err("another role has that name".into());
        }
        self.roles.push(Role::custom(definition).into());
        Ok(())
    }

    /// Each role is given by its name or its id.
    pub fn declare_identity<'a>(
        &mut self,
        identity: Identity,
        roles: impl IntoIterator<Item = (&'a str, Scope)>,
    ) -> Result<(), String> {
        let clashes = |other: &&Identity| {
            other.name.eq_ignore_ascii_case(&identity.name)
                || other.client_id == identity.client_id
                || other.object_id == identity.object_id
        };
        if let Some(other) = self.identities.iter().find(clashes) {
            return Err(format!("the identity {} has that name or one of its ids already", other.name));
        }
        for (typed, scope) in roles {
            let role_id = self.declared_role(typed).ok_or_else(|| self.unknown_role(typed))?.definition.id.clone();
            let (principal_id, scope) = (identity.object_id.clone(), scope.id());
            self.assignments.push(Assignment {
                name: stable_id("assignment", &format!("{principal_id} {role_id} {scope}")),
                principal_type: "ServicePrincipal".into(),
                principal_id,
                role_id,
                scope,
                ..Assignment::default()
            });
        }
        self.identities.push(identity);
        Ok(())
    }

    /// People write a name in any case, and with hyphens or nothing for its spaces.
    fn declared_role(&self, typed: &str) -> Option<&Arc<Role>> {
        let plain = |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
        let is_meant = |role: &&Arc<Role>| {
            [&role.definition.name, &role.definition.id].iter().any(|own| plain(own) == plain(typed))
        };
        BUILT_IN.iter().chain(&self.roles).find(is_meant)
    }

    fn unknown_role(&self, typed: &str) -> String {
        let distance = |name: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), &typed.to_lowercase());
        // People leave words out, so one that has all of theirs comes first.
        let lacks_a_word =
            |name: &str| typed.to_lowercase().split_whitespace().any(|word| !name.to_lowercase().contains(word));
        let names = BUILT_IN.iter().chain(&self.roles).map(|role| role.definition.name.as_str());
        let nearest = names.min_by_key(|name| (lacks_a_word(name), distance(name))).unwrap_or_default();
        format!("there is no role `{typed}`; the nearest is `{nearest}`, and a role of your own goes under [roles]")
    }

    /// Takes on what the management API has stored, in place of what it had stored before.
    pub fn update(&self, roles: &[RoleDefinition], assignments: &[Assignment]) {
        *self.current.write() = Some(self.with(roles, assignments));
    }

    fn with(&self, roles: &[RoleDefinition], assignments: &[Assignment]) -> Arc<Current> {
        let stored = roles.iter().map(|definition| Arc::new(Role::custom(definition.clone())));
        let roles = Vec::from_iter(BUILT_IN.iter().chain(&self.roles).cloned().chain(stored));
        let by_id = HashMap::<_, _>::from_iter(roles.iter().map(|role| (&role.definition.id, role)));
        let mut by_principal = HashMap::<_, Vec<_>>::new();
        for assignment in self.assignments.iter().chain(assignments) {
            if let Some((&role, scope)) = by_id.get(&assignment.role_id).zip(assignment.scope()) {
                let held = Held { role: role.clone(), scope, applies_at: assignment.applies_at };
                by_principal.entry(assignment.principal_id.clone()).or_default().push(held);
            }
        }
        Arc::new(Current {
            by_principal: by_principal.into_iter().map(|(id, held)| (id, held.into())).collect(),
            roles,
        })
    }

    fn current(&self) -> Arc<Current> {
        let known = self.current.read().clone();
        known.unwrap_or_else(|| self.current.write().get_or_insert_with(|| self.with(&[], &[])).clone())
    }

    /// [`OWNER`] comes first.
    pub fn identities(&self) -> &[Identity] {
        &self.identities
    }

    /// By its name or its object id, in any case.
    pub fn identity(&self, typed: &str) -> Option<&Identity> {
        let is_meant = |own: &String| own.eq_ignore_ascii_case(typed.trim());
        self.identities.iter().find(|identity| is_meant(&identity.name) || is_meant(&identity.object_id))
    }

    /// The built-in ones, the declared ones and the stored ones.
    pub fn roles(&self) -> Vec<Arc<Role>> {
        self.current().roles.clone()
    }

    pub fn is_declared_role(&self, id: &str) -> bool {
        self.roles.iter().any(|role| role.definition.id == id)
    }

    pub fn declared_assignments(&self) -> &[Assignment] {
        &self.assignments
    }

    /// The roles of a principal and its groups, for a request about `resource`. `now` is storage time.
    pub fn grants(&self, object_id: &str, groups: &[String], resource: Scope, now: Time) -> Grants {
        let (current, object_id) = (self.current(), object_id.to_ascii_lowercase());
        let identity = self.identities.iter().find(|identity| identity.object_id == object_id);
        let groups = groups.iter().chain(identity.iter().flat_map(|identity| &identity.groups));
        let of_groups = groups.filter_map(|group| current.by_principal.get(&group.to_ascii_lowercase()));
        Grants {
            held: current.by_principal.get(&object_id).into_iter().chain(of_groups).cloned().collect(),
            who: identity.map_or(object_id, |identity| identity.name.clone()),
            now: now.0,
            resource,
            acls: Acls::Absent,
        }
    }
}
