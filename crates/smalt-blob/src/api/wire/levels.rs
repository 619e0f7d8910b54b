//! What a request's path can name, which the operation table routes by.

use smalt_service::Level;

pub(crate) const CONTAINER: Level = Level("container");
pub(crate) const BLOB: Level = Level("blob");
/// Any path, with `restype=account`.
pub(crate) const ACCOUNT: Level = Level("account");

/// A container, as the Data Lake API has it.
pub(crate) const FILESYSTEM: Level = Level("file system");
/// A file or a directory, as the Data Lake API has it.
pub(crate) const PATH: Level = Level("path");
/// The account, as the Data Lake API has it.
pub(crate) const LAKE: Level = Level("lake");
/// Any path, on the host of the static website.
pub(crate) const WEBSITE: Level = Level("website");
