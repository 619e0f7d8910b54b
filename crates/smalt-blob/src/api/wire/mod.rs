//! The Blob service's paths, headers and documents.

pub(crate) mod actor;

pub(crate) mod arrow;
pub(crate) mod dfs;
pub(crate) mod encryption;
pub(crate) mod expiry;
pub(crate) mod guards;
pub(crate) mod lease;
pub(crate) mod levels;
pub(crate) mod listed;
pub(crate) mod marker;
pub(crate) mod path;
pub(crate) mod reply;
pub(crate) mod retention;
pub(crate) mod sas;
pub(crate) mod tags;
