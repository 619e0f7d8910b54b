//! HTTP to typed input, and typed output to HTTP.

pub(crate) mod blob;
pub(crate) mod lake;
pub(crate) mod website;
pub(crate) mod wire;
