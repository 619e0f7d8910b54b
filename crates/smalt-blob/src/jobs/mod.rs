//! Work that the server does by itself.

pub(crate) mod change_feed;
pub(crate) mod expiry;
pub(crate) mod lifecycle;
pub(crate) mod logs;
