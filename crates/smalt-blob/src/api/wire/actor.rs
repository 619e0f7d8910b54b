//! A call as the rules take it: the blob that it names, and who is calling.

use smalt_auth::Principal;
use smalt_events::Change;
use smalt_protocol::{Result, Version};
use smalt_service::Call;
use smalt_service::faults::Quota;

use crate::namespace::open::Target;
use crate::record::acl::{self, AclUser};
use crate::rules::actor::{Actor, Cause, Client, Throttle};
use crate::rules::guards::Guards;

pub(crate) fn target(call: &Call) -> Target<'_> {
    Target { account: &call.account, store: call.store(), container: &call.resource.parent, name: &call.resource.item }
}

pub(crate) fn actor<'a>(call: &'a Call, guards: &'a Guards) -> Actor<'a> {
    Actor::Client(Client {
        principal: &call.principal,
        user: acl_user(call),
        guards,
        version: call.version,
        knows_append_blobs: knows_append_blobs(call),
        throttle: call,
        cause: call,
    })
}

/// An anonymous request that names no version is served append blobs, whatever version it is taken to have.
pub(crate) fn knows_append_blobs(call: &Call) -> bool {
    call.version.since(Version::APPEND_BLOBS)
        || (matches!(call.principal, Principal::Anonymous) && !call.request.has("x-ms-version"))
}

/// The holder of a token, or the user that a user delegation SAS names. Everyone else is the superuser.
pub(crate) fn acl_user(call: &Call) -> AclUser<'_> {
    let field = |name| call.request.parameter(name).filter(|id| !id.is_empty() && id.len() <= acl::ID_BYTES);
    match &call.principal {
        Principal::User(token, Some(roles)) => AclUser::with_roles(&token.object_id, &token.groups, roles),
        Principal::User(token, None) => AclUser::checked(&token.object_id, &token.groups),
        Principal::ServiceSas { roles, .. } if let Some(signer) = field("skoid") => {
            match (call.request.parameter("suoid"), field("saoid")) {
                (Some(id), _) if !id.is_empty() => AclUser::checked(id, &[]),
                (_, Some(id)) => AclUser::preauthorized(id),
                _ if let Some(roles) = roles => AclUser::with_roles(signer, &[], roles),
                _ => AclUser::superuser_named(signer),
            }
        }
        _ => AclUser::SUPERUSER,
    }
}

impl Throttle for Call {
    fn charge(&self, quota: &Quota, subject: &[&str], cost: u64) -> Result<()> {
        self.spend(quota, subject, cost)
    }
}

impl Cause for Call {
    fn describe(&self, change: &mut Change) {
        change.request_id = self.id.as_bytes().into();
        change.client_request_id = self.request.echoed_id().map(String::from);
        change.base_url = self.trusted_base_url();
    }
}
