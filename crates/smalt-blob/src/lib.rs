//! Smalt's Blob service, with the Data Lake API. What other crates need of it is mostly [`SERVICE`].
//!
//! Imports run one way, down this list. `jobs` and the importer in `azurite` call the same rules as `api` does.
//!
//! | Layer | Its job | The types to know |
//! |---|---|---|
//! | `api` | HTTP to typed input, and typed output to HTTP | |
//! | `rules` | Who may do what, and to what effect | `BlobWriter`, `Actor`, `AccountPolicy`, `ChangeKind` |
//! | `namespace` | From a flat name, or a path in a tree, to its record | `Target`, `BlobLookup` |
//! | `record` | What is stored, and under which keys | `Entry`, `Blob`, `Keys` |
//!
//! To follow an operation, find it by Azure's name in `operations.rs`, which names its handler. To add a way of
//! changing a blob, begin with `rules/change.rs`. Leases, conditions, checksums and transfers are in `smalt-object`.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod api;
mod azurite;
mod jobs;
mod namespace;
mod operations;
mod record;
mod rules;

pub use azurite::import as import_from_azurite;
pub use jobs::lifecycle::{PlannedAction, preview as preview_lifecycle};
pub use namespace::names::blob_name;
pub use operations::SERVICE;
