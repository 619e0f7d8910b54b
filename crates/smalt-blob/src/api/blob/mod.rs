//! The handlers of the Blob API. Each parses its request, calls a rule, and renders what that returns.

pub(crate) mod account;
pub(crate) mod append;
pub(crate) mod batch;
pub(crate) mod blocks;
pub(crate) mod containers;
pub(crate) mod copy;
pub(crate) mod delete;
pub(crate) mod find_by_tags;
pub(crate) mod list;
pub(crate) mod pages;
pub(crate) mod properties;
pub(crate) mod put;
pub(crate) mod query;
pub(crate) mod read;
pub(crate) mod source_blob;
