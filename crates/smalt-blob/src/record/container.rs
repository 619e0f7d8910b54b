//! What a container has beyond what every parent has.

use prost::Message;
use smalt_object::conditions::Validators;
use smalt_object::lease::Lease;
use smalt_protocol::Result;
use smalt_service::{EncryptionScope, Parent};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ContainerProperties {
    #[prost(message, optional, tag = "1")]
    pub(crate) lease: Option<Lease>,
    #[prost(message, optional, tag = "2")]
    pub(crate) imported: Option<Validators>,
    /// Whether it was made in a hierarchical namespace, and so has a tree's keys.
    #[prost(bool, tag = "3")]
    pub(crate) is_tree: bool,
    /// The encryption scope of the blobs that name none.
    #[prost(string, optional, tag = "4")]
    pub(crate) default_scope: Option<String>,
    #[prost(bool, tag = "5")]
    pub(crate) denies_override: bool,
}

fn imported(container: &Parent) -> Option<Validators> {
    ContainerProperties::decode(&*container.extra).ok()?.imported
}

pub(crate) fn validators(container: &Parent) -> Validators {
    Validators::new(container.modified, imported(container))
}

pub(crate) fn lease(container: &Parent) -> Result<Option<Lease>> {
    Ok(ContainerProperties::decode(&*container.extra)?.lease)
}

pub(crate) fn set_lease(container: &mut Parent, lease: Option<Lease>) {
    container.extra =
        ContainerProperties { lease, ..ContainerProperties::decode(&*container.extra).unwrap_or_default() }
            .encode_to_vec()
            .into();
}

/// The default encryption scope as it is shown, and whether no other may be used.
pub(crate) fn shown_scope(container: &Parent) -> (String, bool) {
    let properties = ContainerProperties::decode(&*container.extra).unwrap_or_default();
    (properties.default_scope.unwrap_or_else(|| EncryptionScope::OF_ACCOUNT.into()), properties.denies_override)
}
