//! The roles of one caller, and the words for what they lack.

use std::sync::Arc;

use smalt_protocol::{Code, Result};

use super::built_in::BUILT_IN;
use super::role::{Role, full_name};
use super::scope::Scope;
use crate::Action;

#[derive(Debug, Clone)]
pub(super) struct Held {
    pub(super) role: Arc<Role>,
    pub(super) scope: Scope,
    /// The storage time from which it counts.
    pub(super) applies_at: i64,
}

/// What a caller's roles allow, at one moment and on the resource that the request names.
#[derive(Debug, Clone)]
pub struct Grants {
    /// The caller, as a refusal names it.
    pub(super) who: String,
    /// The assignments of the caller and of each of its groups.
    pub(super) held: Vec<Arc<[Held]>>,
    /// Storage time.
    pub(super) now: i64,
    pub(super) resource: Scope,
    pub(super) acls: Acls,
}

#[derive(Debug, Clone)]
pub(super) enum Acls {
    Absent,
    /// A role allows the operation, so they decide only on changes of a path's owner and permissions.
    Overruled,
    /// No role allows the operation, for this reason.
    Deciding(String),
}

/// Whether one of the ways in which an action can be allowed has all its permissions.
fn is_met(action: Action, has: impl Fn(&'static str) -> bool) -> bool {
    action.needs().role.split('|').any(|way| way.split_terminator('+').all(&has))
}

impl Grants {
    fn all(&self) -> impl Iterator<Item = &Held> {
        self.held.iter().flat_map(|held| held.iter())
    }

    fn applying<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a Held> {
        self.all().filter(move |held| held.applies_at <= self.now && held.scope.covers(scope))
    }

    /// Whether the roles alone allow an action.
    pub fn allow(&self, action: Action) -> bool {
        let service = &self.resource.service;
        is_met(action, |permission| self.applying(&self.resource).any(|held| held.role.grants(service, permission)))
    }

    /// Why no role allows the operation, if it is left to the ACLs.
    pub fn left_to_acls(&self) -> Option<&str> {
        if let Acls::Deciding(reason) = &self.acls { Some(reason) } else { None }
    }

    /// Checks an operation's action on a parent, which the later checks are then about.
    pub(crate) fn enter(&mut self, action: Action, parent: &str, has_acls: bool) -> Result<()> {
        self.resource.parent = parent.to_lowercase();
        self.acls = match has_acls {
            true if action.is_on_path() && !self.allow(action) => Acls::Deciding(self.shortfall(action)),
            true => Acls::Overruled,
            false => Acls::Absent,
        };
        // The table's name is in the body, so its handler asks again.
        let is_put_off = action == Action::CreateTable
            && parent.is_empty()
            && self
                .all()
                .any(|held| held.scope.reaches(&self.resource) && held.role.grants("table", action.needs().role));
        if is_put_off { Ok(()) } else { self.require(action) }
    }

    pub(crate) fn permit(&self, action: Action) -> bool {
        match self.acls {
            Acls::Deciding(_) if action.is_on_path() => true,
            Acls::Overruled if matches!(action, Action::ChangeOwner | Action::ChangePermissions) => true,
            _ => self.allow(action),
        }
    }

    pub(crate) fn require(&self, action: Action) -> Result<()> {
        let code = match action {
            _ if self.permit(action) => return Ok(()),
            Action::CreateContainer | Action::CreateQueue => Code::AuthorizationFailure,
            _ => Code::AuthorizationPermissionMismatch,
        };
        Err(code.because(self.shortfall(action)))
    }

    fn shortfall(&self, action: Action) -> String {
        let (resource, service) = (&self.resource, &self.resource.service);
        let has = |permission: &&'static str| self.applying(resource).any(|held| held.role.grants(service, permission));
        let first_way = action.needs().role.split('|').next().unwrap_or_default();
        let missing = first_way.split('+').filter(|permission| !has(permission));
        let missing = Vec::from_iter(missing.map(|permission| full_name(service, permission).0)).join(" and ");
        self.explain(&missing, resource, |role| is_met(action, |permission| role.grants(service, permission)))
    }

    fn explain(&self, missing: &str, scope: &Scope, would_do: impl Fn(&Role) -> bool) -> String {
        let late = self.all().find(|held| held.scope.covers(scope) && would_do(&held.role));
        let remedy = match (late, BUILT_IN.iter().find(|role| would_do(role))) {
            (Some(held), _) => {
                format!(" Its role {} is new, and under --strict does not apply yet.", held.role.definition.name)
            }
            (None, Some(role)) => format!(" The role {} allows this.", role.definition.name),
            (None, None) => String::new(),
        };
        format!("The identity {} lacks {missing} on {scope}.{remedy}", self.who)
    }

    /// For an action of the management API, by its full name.
    pub fn may_manage(&self, action: &str, scope: &Scope) -> bool {
        self.applying(scope).any(|held| held.role.allows(action))
    }

    /// Whether [`Self::may_manage`] holds for anything within a scope.
    pub fn may_manage_within(&self, action: &str, scope: &Scope) -> bool {
        self.may_manage(action, scope)
            || self.all().any(|held| scope.covers(&held.scope) && self.may_manage(action, &held.scope))
    }

    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    /// [`Self::may_manage`], as a refusal.
    pub fn require_to_manage(&self, action: &str, scope: &Scope) -> Result<()> {
        if self.may_manage(action, scope) {
            return Ok(());
        }
        Err(Code::AuthorizationFailed.because(self.explain(action, scope, |role| role.allows(action))))
    }
}
