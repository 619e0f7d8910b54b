//! What is stored, and under which keys.

pub(crate) mod acl;
pub(crate) mod blob;
pub(crate) mod container;
pub(crate) mod encryption;
pub(crate) mod expiry;
pub(crate) mod feed_head;
pub(crate) mod immutability;
pub(crate) mod keys;
pub(crate) mod lifecycle_run;
pub(crate) mod log_counter;
pub(crate) mod path;
pub(crate) mod revision;
pub(crate) mod tags;
pub(crate) mod tier;
pub(crate) mod verify;
