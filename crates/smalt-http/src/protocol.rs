//! How hyper is set up to speak HTTP/1.1.

use hyper::server::conn::http1;
use smalt_protocol::{Code, Envelope, Request, Response, metadata};
use smalt_service::hosts;

/// Enough for 8 KiB of metadata in the smallest pieces.
const HEADERS: usize = 2100;
const HEADER_BYTES: usize = 128 << 10;

/// Metadata needs many headers, and their case. Both cost time on every request.
pub(super) fn builder(has_metadata: bool) -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.half_close(true).max_header_size(HEADER_BYTES);
    if has_metadata {
        builder.preserve_header_case(true).max_headers(HEADERS);
    }
    builder
}

/// How much of a connection's first request is looked at for its host.
pub(super) const LOOK_BYTES: usize = 512;

/// Table's port does without metadata, unless a connection's first request is to a host that can name another service.
pub(super) fn names_a_service(host: &str) -> bool {
    hosts::account_and_service(host).is_some()
}

/// The `Host` header in the beginning of a request, if that has all of it.
pub(super) fn host_in(start: &[u8]) -> Option<&str> {
    let mut lines = start.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let line = lines.find(|line| line.get(..5).is_some_and(|name| name.eq_ignore_ascii_case(b"host:")))?;
    Some(str::from_utf8(&line[5..]).ok()?.trim())
}

/// For a request on a connection that does without metadata.
pub(super) fn would_lose_case(request: &Request) -> bool {
    request.host().is_some_and(names_a_service) && request.headers.starting_with(metadata::PREFIX).next().is_some()
}

pub(super) fn misdirected() -> Response {
    let error = Code::InvalidUri
        .because("This connection began with a request to Table by its port. Send metadata over another.");
    error.render(Envelope::Xml, uuid::Uuid::nil(), smalt_store::Time(0)).header("connection", "close")
}
