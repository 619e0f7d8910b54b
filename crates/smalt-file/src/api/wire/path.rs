//! What a URL names.

use http::Uri;
use smalt_auth::shared_key;
use smalt_protocol::{Code, Request, Result};
use smalt_service::{AccountSettings, Accounts, Level, Parent, Resource};

pub(crate) const SHARE: Level = Level("share");
pub(crate) const DIRECTORY: Level = Level("directory");
pub(crate) const FILE: Level = Level("file");
/// A file or a directory, which the operations on handles do not tell apart.
pub(crate) const HANDLES: Level = Level("handles");

pub(crate) const RENAME_SOURCE: &str = "x-ms-file-rename-source";

/// The item is the path as it was sent, since a SAS may sign that.
pub(crate) fn resolve(request: &mut Request, path: &str, _: &AccountSettings) -> Result<Resource> {
    let (share, item) = path.split_once('/').unwrap_or((path, ""));
    let is = |name, value: &str| request.parameter(name).is_some_and(|found| found.eq_ignore_ascii_case(value));
    let level = match (share, item) {
        ("", "") => Level::SERVICE,
        ("", _) => return Err(Code::InvalidUri.into()),
        _ if is("restype", "directory") => DIRECTORY,
        _ if is("comp", "listhandles") || is("comp", "forceclosehandles") => HANDLES,
        (_, "") => SHARE,
        _ => FILE,
    };
    if level != Level::SERVICE {
        Parent::check_name(share, smalt_service::is_dns_label)?;
    }
    Ok(Resource { level, parent: share.into(), item: item.into() })
}

pub(crate) fn keeps_dots(request: &Request) -> Result<bool> {
    Ok(request.flag("x-ms-allow-trailing-dot")? == Some(true))
}

/// JavaScript's client leaves the account out of a rename's destination, and out of the client that it then returns. It
/// means the account that signed the request, or else the source's.
pub(crate) fn omitted_account(request: &Request, _: &Accounts) -> Option<String> {
    let of_source = || Some(request.header(RENAME_SOURCE)?.parse::<Uri>().ok()?.path().split('/').nth(1)?.to_owned());
    shared_key::signer(request).map(String::from).or_else(of_source)
}
