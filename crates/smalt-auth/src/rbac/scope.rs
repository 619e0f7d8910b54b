//! What a role is assigned on, from the subscription down to one container, queue, table or share.

use std::fmt;

/// The id under which the one subscription is listed. Any other GUID names it too.
pub const SUBSCRIPTION: &str = "00000000-0000-0000-0000-000000000000";

/// Each service, with what a resource id calls its parents. Role assignments on shares use the second name.
const SERVICES: [(&str, &[&str]); 4] =
    [("blob", &["containers"]), ("file", &["fileshares", "shares"]), ("queue", &["queues"]), ("table", &["tables"])];

/// Each part is in lower case, and is empty if the scope is wider than that.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scope {
    pub group: String,
    pub account: String,
    pub service: String,
    pub parent: String,
}

impl Scope {
    pub fn new(group: &str, account: &str, service: &str, parent: &str) -> Self {
        let [group, account, service, parent] = [group, account, service, parent].map(str::to_lowercase);
        Self { group, account, service, parent }
    }

    /// Reads a resource id of Azure Resource Manager.
    pub fn of_id(id: &str) -> Option<Self> {
        let id = id.to_lowercase();
        let segments = Vec::from_iter(id.split('/').filter(|segment| !segment.is_empty()));
        let (group, account, rest) = match segments[..] {
            [] | ["subscriptions", _] => return Some(Self::default()),
            ["subscriptions", _, "resourcegroups", group] => return Some(Self::new(group, "", "", "")),
            [
                "subscriptions",
                _,
                "resourcegroups",
                group,
                "providers",
                "microsoft.storage",
                "storageaccounts",
                account,
                ref rest @ ..,
            ] => (group, account, rest),
            _ => return None,
        };
        let [services, "default", ref below @ ..] = *rest else {
            return rest.is_empty().then(|| Self::new(group, account, "", ""));
        };
        let (service, kinds) =
            SERVICES.into_iter().find(|(name, _)| services.strip_suffix("services") == Some(name))?;
        match *below {
            [] => Some(Self::new(group, account, service, "")),
            [kind, parent] if kinds.contains(&kind) => Some(Self::new(group, account, service, parent)),
            _ => None,
        }
    }

    /// Reads `ACCOUNT`, `ACCOUNT/SERVICE`, `ACCOUNT/SERVICE/NAME` or a resource id. The short forms leave the group empty.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().replace('\\', "/").to_lowercase();
        let segments = Vec::from_iter(text.split('/').map(str::trim).filter(|segment| !segment.is_empty()));
        let service = |typed: &str| {
            let is_meant = |(name, kinds): &(&str, &[&str])| {
                typed.strip_suffix('s').unwrap_or(typed) == *name
                    || kinds.contains(&typed)
                    || (typed, *name) == ("dfs", "blob")
            };
            SERVICES.into_iter().find(is_meant).map(|(name, _)| name)
        };
        let scope = match segments[..] {
            ["subscriptions", ..] => Self::of_id(&text),
            [account] => Some(Self::new("", account, "", "")),
            [account, typed] => service(typed).map(|service| Self::new("", account, service, "")),
            [account, typed, parent] => service(typed).map(|service| Self::new("", account, service, parent)),
            _ => None,
        };
        scope.filter(|_| !text.contains('*')).ok_or_else(|| {
            format!(
                "the scope `{text}` must be ACCOUNT, or ACCOUNT/SERVICE/NAME where SERVICE is blob, file, queue or table \
                 and NAME one container, share, queue or table; leave it out for all accounts"
            )
        })
    }

    /// Its resource id.
    pub fn id(&self) -> String {
        let Self { group, account, service, parent } = self;
        let kind = SERVICES.into_iter().find(|(name, _)| name == service).map_or("", |(_, kinds)| kinds[0]);
        let steps = [
            (group, format!("/resourceGroups/{group}")),
            (account, format!("/providers/Microsoft.Storage/storageAccounts/{account}")),
            (service, format!("/{service}Services/default")),
            (parent, format!("/{kind}/{parent}")),
        ];
        let steps = steps.into_iter().filter(|(name, _)| !name.is_empty()).map(|(_, step)| step);
        format!("/subscriptions/{SUBSCRIPTION}{}", String::from_iter(steps))
    }

    /// Whether the other is this or lies within it. An account's name is enough to know it by, whatever its group.
    pub fn covers(&self, other: &Self) -> bool {
        self.reaches(other) && (self.parent.is_empty() || self.parent == other.parent)
    }

    /// Whether this covers the other's service, or one parent in it.
    pub(super) fn reaches(&self, other: &Self) -> bool {
        let fits = |own: &str, found: &str| own.is_empty() || own == found;
        match self.account.is_empty() {
            true => fits(&self.group, &other.group),
            false => self.account == other.account && fits(&self.service, &other.service),
        }
    }
}

/// As the configuration file writes it.
impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { group, account, .. } if group.is_empty() && account.is_empty() => out.write_str("the subscription"),
            Self { group, account, .. } if account.is_empty() => write!(out, "the resource group {group}"),
            Self { account, service, parent, .. } => {
                out.write_str(format!("{account}/{service}/{parent}").trim_end_matches('/'))
            }
        }
    }
}
