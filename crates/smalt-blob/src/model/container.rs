//! What a container has beyond what every parent has.

use prost::Message;
use smalt_rest::{Parent, Result};

use super::blob::Deletion;
use super::conditions::Edition;
use super::lease::Lease;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Extra {
    #[prost(message, optional, tag = "1")]
    pub(crate) lease: Option<Lease>,
    #[prost(message, optional, tag = "2")]
    pub(crate) imported: Option<Edition>,
}

fn imported(container: &Parent) -> Option<Edition> {
    Extra::decode(&*container.extra).ok()?.imported
}

pub(crate) fn edition(container: &Parent) -> Edition {
    Edition::new(container.modified, imported(container))
}

pub(crate) fn lease(container: &Parent) -> Result<Option<Lease>> {
    Ok(Extra::decode(&*container.extra)?.lease)
}

pub(crate) fn set_lease(container: &mut Parent, lease: Option<Lease>) {
    container.extra = Extra { lease, imported: imported(container) }.encode_to_vec().into();
}

/// A soft-deleted container. Its blobs stay where they were.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct DeletedContainer {
    #[prost(message, required, tag = "1")]
    pub(crate) container: Parent,
    #[prost(message, required, tag = "2")]
    pub(crate) deletion: Deletion,
}
