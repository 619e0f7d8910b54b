//! The `[identities.NAME]` and `[roles.NAME]` sections of the configuration file.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct IdentityOptions {
    #[serde(default)]
    pub(super) roles: Vec<Assigned>,
    pub(super) client_id: Option<Guid>,
    pub(super) object_id: Option<Guid>,
    #[serde(default)]
    pub(super) groups: Vec<Guid>,
}

/// A role on every account can be written as just its name.
#[derive(Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub(super) struct Assigned {
    pub(super) role: String,
    pub(super) scope: Option<String>,
}

/// The aliases are the names in Azure's JSON.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RoleOptions {
    #[serde(alias = "Actions")]
    pub(super) actions: Vec<String>,
    #[serde(alias = "notActions", alias = "NotActions")]
    pub(super) not_actions: Vec<String>,
    #[serde(alias = "dataActions", alias = "DataActions")]
    pub(super) data_actions: Vec<String>,
    #[serde(alias = "notDataActions", alias = "NotDataActions")]
    pub(super) not_data_actions: Vec<String>,
}

/// With its hyphens, in lower case.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Guid(pub(super) String);

impl TryFrom<String> for Guid {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let problem = "an id is a GUID, such as 11111111-2222-3333-4444-555555555555";
        Ok(Self(text.trim().parse::<uuid::Uuid>().map_err(|_| problem)?.to_string()))
    }
}

impl<'de> Deserialize<'de> for Assigned {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrTable)
    }
}

struct NameOrTable;

impl<'de> Visitor<'de> for NameOrTable {
    type Value = Assigned;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a role's name, or a table with `role` and `scope`")
    }

    fn visit_str<E>(self, role: &str) -> Result<Assigned, E> {
        Ok(Assigned { role: role.into(), scope: None })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Assigned, A::Error> {
        Assigned::deserialize(MapAccessDeserializer::new(map))
    }
}
