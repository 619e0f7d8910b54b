use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use smalt_store::{Env, Store, Time};

use crate::{Service, SigningKey};

/// A storage account, as configured.
pub struct Account {
    pub name: String,
    pub keys: Vec<SigningKey>,
    pub features: Features,
}

#[derive(Default)]
pub struct Features {
    /// A feature that the account asks for and Smalt does not have. Such an account refuses every request.
    pub not_built: Option<&'static str>,
    pub premium: bool,
    pub versioning: bool,
    /// Until the service properties say otherwise.
    pub blob_soft_delete_days: Option<u32>,
    pub container_soft_delete_days: Option<u32>,
    /// The hosts, each with or without a port, that copies may fetch from.
    pub copy_hosts: Vec<String>,
}

/// One account within one service.
pub struct Tenant {
    pub account: Arc<Account>,
    pub service: &'static Service,
    pub store: Store,
    /// The ids that parents' names had when last seen; only hints.
    pub(crate) ids: RwLock<HashMap<String, u64>>,
}

impl Tenant {
    pub fn env(&self) -> &Arc<Env> {
        self.store.env()
    }

    /// Storage time.
    pub fn now(&self) -> Time {
        self.env().clock.storage()
    }
}
