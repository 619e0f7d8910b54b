//! The paths of containers and blobs.

use smalt_protocol::{Code, Request, Result};
use smalt_service::{AccountSettings, Level, Resource};

use super::dfs;
use super::levels::{ACCOUNT, BLOB, CONTAINER, LAKE, PATH, WEBSITE};
use crate::namespace::names::{CHANGE_FEED, LOGS, ROOT, WEB, blob_name, check_container_name, is_system, path_name};

pub(crate) fn resolve(request: &mut Request, path: &str, account: &AccountSettings) -> Result<Resource> {
    if request.is_for_website {
        return Ok(Resource { level: WEBSITE, parent: WEB.into(), item: path.into() });
    }
    if path.is_empty() && request.parameter("comp") == Some("batch") {
        // The JavaScript client takes the account of a path-style URL for a container.
        request.parameters.retain(|(name, value)| !(name == "restype" && value == "container"));
    }
    let restype = request.parameter("restype");
    let is_lake = dfs::is_asked(request, Some(account));
    let (container, name) = match path.split_once('/') {
        None if restype.is_none() && !path.is_empty() && !is_lake => (ROOT, path),
        split => split.unwrap_or((path, "")),
    };
    let is_tree = account.features.hierarchical_namespace && !is_system(container);
    let name = if is_tree || is_lake { path_name(name)? } else { blob_name(name)? };
    let level = match (container, &*name) {
        _ if is_lake => dfs::level(request, container, &name, is_tree)?,
        _ if restype.is_some_and(|restype| restype.eq_ignore_ascii_case("account")) => ACCOUNT,
        // Restore Container looks at its headers before it misses the name.
        ("", "") if restype == Some("container") && request.parameter("comp") == Some("undelete") => {
            return Ok(Resource { level: CONTAINER, parent: String::new(), item: name });
        }
        ("", "") => Level::SERVICE,
        (_, "") => CONTAINER,
        _ => BLOB,
    };
    // The change feed's container has a valid name, but only Azure itself can make it.
    let is_change_feed = container == CHANGE_FEED && !(request.method == "PUT" && name.is_empty());
    if ![Level::SERVICE, ACCOUNT, LAKE].contains(&level) && !is_change_feed {
        check_container_name(container)?;
    }
    if level == BLOB && request.parameter("restype").is_some_and(|restype| restype.eq_ignore_ascii_case("container")) {
        return Err(Code::InvalidUri.because("With restype=container, its path must end at the container's name."));
    }
    if (level == BLOB || (level == PATH && !is_tree)) && container == ROOT && name.contains('/') {
        return Err(Code::InvalidUri.because("The name of a blob in $root may not have a slash."));
    }
    let changes = match request.method.as_str() {
        "DELETE" => level != BLOB,
        method => matches!(method, "PUT" | "PATCH"),
    };
    if container == LOGS && changes {
        return Err(Code::InsufficientAccountPermissions.because("The logs in $logs can only be read and deleted."));
    }
    // The feed's container may be deleted once the feed is off.
    let may_delete = request.method == "DELETE" && name.is_empty() && !account.automation.change_feed;
    if container == CHANGE_FEED && matches!(request.method.as_str(), "PUT" | "PATCH" | "DELETE") && !may_delete {
        return Err(Code::InsufficientAccountPermissions.because("The change feed can only be read."));
    }
    Ok(Resource { level, parent: container.to_owned(), item: name })
}
