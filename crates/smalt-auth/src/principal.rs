//! Who is calling, and what they may do.

use smalt_protocol::{Code, Result};

use crate::rbac::Grants;
use crate::{Action, bearer};

/// Who is calling, as far as a request's credentials prove it.
#[derive(Debug, Clone)]
pub enum Principal {
    Owner,
    /// The holder of a bearer token, with the roles that bound them. A user of `smalt token` who is not declared has none that do.
    User(bearer::User, Option<Grants>),
    AccountSas {
        resource_types: String,
        permissions: String,
    },
    /// Valid for one parent, or for the item of it that the request names. `last_fields` are its [`SasScope`]'s.
    ServiceSas {
        parent: String,
        permissions: String,
        last_fields: Vec<String>,
        /// Those of the signer of a user delegation SAS.
        roles: Option<Grants>,
    },
    Anonymous,
}

impl Principal {
    /// The letters that a SAS has, and those that an action needs of its kind of SAS.
    fn letters(&self, action: Action) -> Option<(&str, &'static str)> {
        match self {
            Self::AccountSas { permissions, .. } => Some((permissions, action.needs().account_sas)),
            Self::ServiceSas { permissions, .. } => Some((permissions, action.needs().service_sas)),
            Self::Owner | Self::User(..) | Self::Anonymous => None,
        }
    }

    pub fn roles(&self) -> Option<&Grants> {
        match self {
            Self::User(_, roles) | Self::ServiceSas { roles, .. } => roles.as_ref(),
            _ => None,
        }
    }

    /// For what a request turns out to need beyond its operation's action, on the same resource.
    pub fn permits(&self, action: Action) -> bool {
        self.has_letters(action) && self.roles().is_none_or(|roles| roles.permit(action))
    }

    fn has_letters(&self, action: Action) -> bool {
        match self.letters(action) {
            Some((granted, needed)) => {
                needed.split('|').any(|all| !all.is_empty() && all.chars().all(|letter| granted.contains(letter)))
            }
            None => !matches!(self, Self::Anonymous),
        }
    }

    /// [`Self::permits`], as a refusal.
    pub fn require(&self, action: Action) -> Result<()> {
        self.require_letters(action)?;
        self.roles().map_or(Ok(()), |roles| roles.require(action))
    }

    fn require_letters(&self, action: Action) -> Result<()> {
        if self.has_letters(action) {
            return Ok(());
        }
        let (granted, needed) = self.letters(action).unwrap_or(("", action.needs().service_sas));
        let needed = needed.replace('|', "' or '");
        Err(Code::AuthorizationPermissionMismatch.because(format_args!("It needs '{needed}', and has '{granted}'.")))
    }

    /// Checks an operation's action on a container, a queue or a table, or with an empty name on the service. Anonymous
    /// callers may do nothing here: only the parent's public access lets them in. Where the parent `has_acls`, what no
    /// role allows is left to those.
    pub fn authorize(&mut self, action: Action, parent: &str, has_acls: bool) -> Result<()> {
        let needs = action.needs();
        match self {
            Self::AccountSas { resource_types, .. } => {
                Code::AuthorizationFailure.unless(!needs.account_sas.is_empty())?;
                if !needs.resource_types.chars().any(|letter| resource_types.contains(letter)) {
                    let reason = format!("It needs srt={}, and has srt={resource_types}.", needs.resource_types);
                    return Err(Code::AuthorizationResourceTypeMismatch.because(reason));
                }
            }
            Self::ServiceSas { parent: signed, .. } => {
                let is_covered = parent.is_empty() || signed.eq_ignore_ascii_case(parent);
                Code::AuthorizationFailure.unless(is_covered && !needs.service_sas.is_empty())?;
            }
            Self::Owner | Self::User(..) | Self::Anonymous => {}
        }
        self.require_letters(action)?;
        match self {
            Self::User(_, Some(roles)) | Self::ServiceSas { roles: Some(roles), .. } => {
                roles.enter(action, parent, has_acls)
            }
            _ => Ok(()),
        }
    }
}
