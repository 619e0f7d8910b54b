//! Who reads or changes a blob.

use smalt_auth::{Action, Principal};
use smalt_events::Change;
use smalt_protocol::{Result, Version};
use smalt_service::faults::Quota;

use super::guards::{Guards, NO_GUARDS};
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::record::acl::AclUser;
use crate::record::blob::BlobType;

const REQUESTS: Quota = Quota { exceeded: "The blob is over its 3,000 requests a second.", per_second: 3000.0 };
const PAGE_REQUESTS: Quota = Quota { exceeded: "The page blob is over its 500 requests a second.", per_second: 500.0 };
pub(crate) const PAGE_BLOB_THROUGHPUT: Quota =
    Quota { exceeded: "The page blob is over its 60 MiB a second.", per_second: (60 << 20) as f64 };

/// Holds a client to Azure's scalability targets, when a fault rule asks for that.
pub(crate) trait Throttle: Sync {
    fn charge(&self, quota: &Quota, subject: &[&str], cost: u64) -> Result<()>;
}

/// What an event tells of the request that caused it.
pub(crate) trait Cause: Sync {
    fn describe(&self, change: &mut Change);
}

pub(crate) enum Actor<'a> {
    Client(Client<'a>),
    /// A job or an import. It has every permission and sends no condition. It holds no lease either, so a change that
    /// needs the lease id is refused on a leased blob.
    Server,
}

/// What the rules need to know of a request.
pub(crate) struct Client<'a> {
    pub(crate) principal: &'a Principal,
    pub(crate) user: AclUser<'a>,
    pub(crate) guards: &'a Guards,
    pub(crate) version: Version,
    pub(crate) knows_append_blobs: bool,
    pub(crate) throttle: &'a dyn Throttle,
    pub(crate) cause: &'a dyn Cause,
}

impl<'a> Actor<'a> {
    fn client(&self) -> Option<&Client<'a>> {
        match self {
            Self::Client(client) => Some(client),
            Self::Server => None,
        }
    }

    pub(super) fn cause(&self) -> Option<&'a dyn Cause> {
        self.client().map(|client| client.cause)
    }

    pub(crate) fn guards(&self) -> &'a Guards {
        self.client().map_or(&NO_GUARDS, |client| client.guards)
    }

    pub(crate) fn user(&self) -> AclUser<'a> {
        self.client().map_or(AclUser::SUPERUSER, |client| client.user)
    }

    pub(crate) fn version(&self) -> Version {
        self.client().map_or(Version::NEWEST, |client| client.version)
    }

    pub(crate) fn permits(&self, action: Action) -> bool {
        self.client().is_none_or(|client| client.principal.permits(action))
    }

    pub(crate) fn require(&self, action: Action) -> Result<()> {
        self.client().map_or(Ok(()), |client| client.principal.require(action))
    }

    pub(crate) fn has_service_sas(&self) -> bool {
        self.client().is_some_and(|client| matches!(client.principal, Principal::ServiceSas { .. }))
    }

    /// Refuses a client whose protocol version is older than the type of the current blob.
    pub(super) fn check_knows_blob_type(&self, lookup: &BlobLookup) -> Result<()> {
        match (self, lookup.entry.live()) {
            (Self::Client(client), Some(blob)) => blob.kind().check_known(client.knows_append_blobs),
            _ => Ok(()),
        }
    }

    /// Counts one request against the blob's rate.
    pub(super) fn charge_request(&self, target: Target, lookup: &BlobLookup) -> Result<()> {
        let Self::Client(client) = self else { return Ok(()) };
        let is_page_blob = lookup.entry.live().is_some_and(|blob| blob.kind() == BlobType::Page);
        let quota = if is_page_blob { &PAGE_REQUESTS } else { &REQUESTS };
        client.throttle.charge(quota, &[target.container, target.name], 1)
    }
}
