//! What a URL of the management API names. Its fixed words match in any case.

use percent_encoding::percent_decode_str;
use smalt_auth::rbac::{SUBSCRIPTION, Scope};
use smalt_protocol::{Code, Result};

/// No resource that Smalt has is deeper.
const SEGMENTS: usize = 16;

/// Each service, with what its parents are called.
const SERVICES: [(&str, &str); 4] =
    [("blob", "containers"), ("file", "shares"), ("queue", "queues"), ("table", "tables")];

#[derive(PartialEq)]
pub(super) enum Kind {
    CloudMetadata,
    Tenants,
    Subscriptions,
    Subscription,
    Providers,
    Provider(String),
    Registration(String),
    Groups,
    Group,
    Resources,
    NameCheck,
    Accounts,
    Account,
    ListKeys,
    RegenerateKey,
    RevokeDelegationKeys,
    Services,
    Service,
    Parents,
    Parent,
    ManagementPolicy,
    EncryptionScopes,
    EncryptionScope,
    Topics,
    Topic,
    EventSubscriptions,
    EventSubscription,
    FullUrl,
    Assignments,
    Assignment(String),
    Definitions,
    Definition(String),
}

/// Each name is as the URL has it, and is empty if the URL has none.
pub(super) struct Target {
    pub(super) kind: Kind,
    pub(super) subscription: String,
    pub(super) group: String,
    pub(super) account: String,
    pub(super) service: &'static str,
    pub(super) parent: String,
    /// A system topic of Event Grid.
    pub(super) topic: String,
    /// What it names within an account or a topic, other than a service's parent.
    pub(super) child: String,
    /// The path before `/providers/Microsoft.Authorization`.
    pub(super) scope_id: String,
}

pub(super) fn parents_of(service: &str) -> &'static str {
    SERVICES.into_iter().find(|(name, _)| *name == service).map_or("", |(_, parents)| parents)
}

/// A GUID with its hyphens, in lower case.
pub(super) fn guid(text: &str) -> Option<String> {
    Some(text.parse::<uuid::Uuid>().ok()?.to_string())
}

impl Target {
    pub(super) fn of(path: &str) -> Result<Self> {
        let decode = |segment| {
            percent_decode_str(segment).decode_utf8().ok().filter(|name| !name.contains('/')).map(String::from)
        };
        let given: Option<Vec<_>> =
            path.split('/').filter(|segment| !segment.is_empty()).take(SEGMENTS + 1).map(decode).collect();
        let given = given.ok_or(Code::InvalidUri)?;
        let lower = Vec::from_iter(given.iter().map(|segment| segment.to_lowercase()));
        let words = Vec::from_iter(lower.iter().map(String::as_str));
        let unknown = || {
            Code::InvalidResourceType.because(format_args!(
                "It has nothing at {path:.300}. Its types are resource groups; storage accounts with their keys, service \
                 settings, containers, shares, queues, tables, encryption scopes and management policy; system topics and event subscriptions; \
                 and role assignments and definitions."
            ))
        };
        let id = |text| {
            guid(text).ok_or_else(|| Code::InvalidUri.because("The name of an assignment or a definition is a GUID."))
        };
        let (scope, of_roles) = match &words[..] {
            [scope @ .., "providers", "microsoft.authorization", "roleassignments"] => (scope, Some(Kind::Assignments)),
            [scope @ .., "providers", "microsoft.authorization", "roledefinitions"] => (scope, Some(Kind::Definitions)),
            [scope @ .., "providers", "microsoft.authorization", "roleassignments", name] => {
                (scope, Some(Kind::Assignment(id(name)?)))
            }
            [scope @ .., "providers", "microsoft.authorization", "roledefinitions", name] => {
                (scope, Some(Kind::Definition(id(name)?)))
            }
            all => (all, None),
        };
        let scope_id = format!("/{}", given[..scope.len()].join("/"));
        let service = scope
            .get(8)
            .and_then(|word| SERVICES.into_iter().find(|(name, _)| word.strip_suffix("services") == Some(name)));
        let kind = match of_roles {
            Some(kind) => Scope::of_id(&scope_id).map(|_| kind),
            None => kind_of(scope, service.map(|(_, parents)| parents)),
        };
        let kind = kind.ok_or_else(unknown)?;
        let name = |index: usize, is_named: bool| {
            given[..scope.len()].get(index).filter(|_| is_named).cloned().unwrap_or_default()
        };
        let is_in_group = scope.get(2) == Some(&"resourcegroups");
        let is_of_topic = is_in_group && scope.get(6) == Some(&"systemtopics");
        let subscription = match scope {
            ["subscriptions", id, ..] => guid(id).ok_or(Code::InvalidSubscriptionId)?,
            _ => SUBSCRIPTION.into(),
        };
        Ok(Self {
            group: name(3, is_in_group),
            account: name(7, is_in_group && !is_of_topic),
            topic: name(7, is_of_topic),
            child: name(if scope.get(8) == Some(&"providers") { 11 } else { 9 }, service.is_none()),
            service: service.map_or("", |(name, _)| name),
            parent: name(11, service.is_some()),
            kind,
            subscription,
            scope_id,
        })
    }

    pub(super) fn scope(&self) -> Scope {
        Scope::new(&self.group, &self.account, self.service, &self.parent)
    }
}

/// `parents` is what they are called in the service that the path names, if it names one.
fn kind_of(words: &[&str], parents: Option<&str>) -> Option<Kind> {
    let within = match words {
        ["metadata", "endpoints"] => return Some(Kind::CloudMetadata),
        ["tenants"] => return Some(Kind::Tenants),
        ["subscriptions"] => return Some(Kind::Subscriptions),
        ["subscriptions", _, within @ ..] => within,
        _ => return None,
    };
    Some(match within {
        [] => Kind::Subscription,
        ["providers"] => Kind::Providers,
        ["providers", name] => Kind::Provider((*name).into()),
        ["providers", name, "register"] => Kind::Registration((*name).into()),
        ["providers", "microsoft.storage", "checknameavailability"] => Kind::NameCheck,
        ["resourcegroups"] => Kind::Groups,
        ["resourcegroups", _] => Kind::Group,
        ["resources"] | ["resourcegroups", _, "resources"] => Kind::Resources,
        ["providers", "microsoft.storage", "storageaccounts"]
        | ["resourcegroups", _, "providers", "microsoft.storage", "storageaccounts"] => Kind::Accounts,
        ["providers", "microsoft.eventgrid", "systemtopics"]
        | ["resourcegroups", _, "providers", "microsoft.eventgrid", "systemtopics"] => Kind::Topics,
        ["resourcegroups", _, "providers", "microsoft.eventgrid", "systemtopics", _] => Kind::Topic,
        ["resourcegroups", _, "providers", "microsoft.eventgrid", "systemtopics", _, below @ ..] => of_events(below)?,
        ["resourcegroups", _, "providers", "microsoft.storage", "storageaccounts", _, below @ ..] => {
            match (below, parents) {
                ([], _) => Kind::Account,
                (["listkeys"], _) => Kind::ListKeys,
                (["regeneratekey"], _) => Kind::RegenerateKey,
                (["revokeuserdelegationkeys"], _) => Kind::RevokeDelegationKeys,
                (["managementpolicies", "default"], _) => Kind::ManagementPolicy,
                (["encryptionscopes"], _) => Kind::EncryptionScopes,
                (["encryptionscopes", _], _) => Kind::EncryptionScope,
                (["providers", "microsoft.eventgrid", below @ ..], _) => of_events(below)?,
                ([_], Some(_)) => Kind::Services,
                ([_, "default"], Some(_)) => Kind::Service,
                ([_, "default", word], Some(parents)) if *word == parents => Kind::Parents,
                ([_, "default", word, _], Some(parents)) if *word == parents => Kind::Parent,
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn of_events(words: &[&str]) -> Option<Kind> {
    match words {
        ["eventsubscriptions"] => Some(Kind::EventSubscriptions),
        ["eventsubscriptions", _] => Some(Kind::EventSubscription),
        ["eventsubscriptions", _, "getfullurl"] => Some(Kind::FullUrl),
        _ => None,
    }
}
