//! What credentials are checked against.

use std::sync::Arc;

use smalt_base::Time;

use crate::entra::{KeySet, TenantId};
use crate::issuer::Issuers;
use crate::key::SigningKey;
use crate::rbac::Directory;

/// An account's means of telling who is calling.
#[derive(Default)]
pub struct AccountKeys {
    /// Smalt itself signs with the first.
    pub keys: Vec<SigningKey>,
    pub tenant: Arc<Tenant>,
    /// Changing it revokes the user delegation keys of the tenant's identities.
    pub delegation_epoch: u64,
}

/// The Microsoft Entra tenant that all of a server's accounts belong to.
#[derive(Default)]
pub struct Tenant {
    /// With none, no key set can sign for it.
    pub id: Option<TenantId>,
    pub directory: Directory,
    pub issuers: Issuers,
    pub other_tokens: OtherTokens,
}

/// One service of one account, at one moment.
#[derive(Clone, Copy)]
pub struct Realm<'a> {
    pub account: &'a str,
    pub keys: &'a AccountKeys,
    /// Such as "Blob".
    pub service: &'a str,
    pub shared_key: SharedKeyForm,
    /// Real time.
    pub now: Time,
}

impl Realm<'_> {
    /// What stands for the service in a SAS.
    pub(crate) fn service_letter(&self) -> String {
        self.service[..1].to_ascii_lowercase()
    }
}

/// How far a server trusts bearer tokens that its own token endpoint did not give.
#[derive(Default)]
pub enum OtherTokens {
    #[default]
    Refused,
    /// Their claims are checked, and their signatures are not.
    Unsigned,
    /// They are signed from the account's key, or by one of these keys for the tenant.
    Signed(KeySet),
}

/// What a SharedKey signature covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharedKeyForm {
    /// The standard headers, all `x-ms-` headers and the whole query.
    Full,
    /// Three standard headers and `comp`.
    Short,
}
