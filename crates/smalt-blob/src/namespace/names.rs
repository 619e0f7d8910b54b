//! The names of containers, blobs and paths: which are allowed, and the form in which they are stored.

use base64::prelude::*;
use smalt_protocol::{Code, Result};
use smalt_service::{Account, Parent};

pub(crate) const NAME_LENGTH: usize = 1024;
pub(crate) const NAME_SEGMENTS: usize = 254;

/// The container of a blob whose path names none.
pub(crate) const ROOT: &str = "$root";
pub(crate) const WEB: &str = "$web";
pub(crate) const LOGS: &str = "$logs";
pub(crate) const CHANGE_FEED: &str = "$blobchangefeed";

/// Whether the server writes the container's blobs itself. It is then in no listing, and its changes raise no events.
pub(crate) fn is_system(container: &str) -> bool {
    container == LOGS || container == CHANGE_FEED
}

/// Whether a container is a tree. `$logs` is flat even in an account with a hierarchical namespace.
pub(crate) fn is_hierarchical(account: &Account, container: &str) -> bool {
    account.settings.features.hierarchical_namespace && !is_system(container)
}

/// A name as Azure stores it: with slashes for backslashes, and without dots at the end of a segment.
pub fn blob_name(sent: &str) -> Result<String> {
    if sent.contains(|character| character < ' ') {
        return Err(Code::InvalidUri.because("A blob's name may not contain a control character."));
    }
    let mut name = sent.replace('\\', "/");
    if name.ends_with('.') || name.contains("./") {
        let undotted = name.split('/').map(|segment| match segment.trim_end_matches('.') {
            "" => segment,
            rest => rest,
        });
        name = Vec::from_iter(undotted).join("/");
    }
    if name.encode_utf16().count() > NAME_LENGTH || name.split('/').count() > NAME_SEGMENTS {
        return Err(smalt_protocol::Error::name_out_of_range()
            .because("A blob's name may have 1,024 characters in 254 segments."));
    }
    Ok(name)
}

/// A path in a tree: without empty segments, so the root is the empty path.
pub(crate) fn path_name(sent: &str) -> Result<String> {
    let name = blob_name(sent)?;
    let segments = Vec::from_iter(name.split('/').filter(|segment| !segment.is_empty()));
    if segments.iter().any(|segment| matches!(*segment, "." | "..")) {
        return Err(Code::InvalidUri.because("A path may not have the segment . or .."));
    }
    Ok(segments.join("/"))
}

pub(crate) fn check_container_name(name: &str) -> Result<()> {
    Parent::check_name(name, |name| smalt_service::is_dns_label(name) || [ROOT, WEB, LOGS].contains(&name))
}

const BLOCK_ID_BYTES: usize = 64;

/// A block's id, which is sent in base64.
pub(crate) fn parse_block_id(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok().filter(|id| (1..=BLOCK_ID_BYTES).contains(&id.len()))
}
