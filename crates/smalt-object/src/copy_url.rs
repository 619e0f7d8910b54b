//! The URL in `x-ms-copy-source`: the request that reads it, where it leads, and the errors for a source that fails.

use std::net::{IpAddr, Ipv4Addr};

use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use smalt_protocol::{Code, Error, Request, Result, Version};
use smalt_service::{Call, hosts};

const HEADER: &str = "x-ms-copy-source";
const URL_LENGTH: usize = 8 << 10;

/// The headers that speak of the source, each with its name in the request for the source.
const PASSED_ON: [(&str, &str); 12] = [
    ("x-ms-source-if-match", "if-match"),
    ("x-ms-source-if-none-match", "if-none-match"),
    ("x-ms-source-if-modified-since", "if-modified-since"),
    ("x-ms-source-if-unmodified-since", "if-unmodified-since"),
    ("x-ms-source-if-tags", "x-ms-if-tags"),
    ("x-ms-source-lease-id", "x-ms-lease-id"),
    ("x-ms-copy-source-authorization", "authorization"),
    ("x-ms-source-allow-trailing-dot", "x-ms-allow-trailing-dot"),
    ("x-ms-file-request-intent", "x-ms-file-request-intent"),
    ("x-ms-source-encryption-key", "x-ms-encryption-key"),
    ("x-ms-source-encryption-key-sha256", "x-ms-encryption-key-sha256"),
    ("x-ms-source-encryption-algorithm", "x-ms-encryption-algorithm"),
];

/// Reports a failure to read the source as Azure does: with the source's status and message, and its code beside.
/// `reason` is all that is known of the failure, and may begin with that message.
pub fn unreadable(call: &Call, status: StatusCode, code: &str, reason: &str) -> Error {
    let message = Code::ALL.iter().find(|known| known.name() == code).map(|known| known.message());
    let error = match message {
        // A condition that fails keeps the general message.
        Some(message) if code != Code::ConditionNotMet.name() => Code::CannotVerifyCopySource.saying(message),
        _ => Code::CannotVerifyCopySource.into(),
    };
    let more = reason.strip_prefix(&error.message()).unwrap_or(reason).trim_start();
    let error = if more.is_empty() { error } else { error.because(more) }.with_status(status);
    if !call.version.since(Version::COPY_SOURCE_ERRORS) {
        return error;
    }
    error
        .header("x-ms-copy-source-status-code", status.as_u16())
        .header("x-ms-copy-source-error-code", code)
        .detail("CopySourceStatusCode", status.as_u16())
        .detail("CopySourceErrorCode", code)
        .detail("CopySourceErrorMessage", message.unwrap_or(reason))
}

/// [`unreadable`], for the error of a source on this server. The server's own failures stay what they are.
pub fn refused(call: &Call, error: Error) -> Error {
    match error.status() {
        status if status.is_server_error() => error,
        status => unreadable(call, status, error.code().name(), &error.message()),
    }
}

/// Refuses a source of more than `limit` bytes, in the sentence that clients match on.
pub fn too_large(kind: &str, limit: u64) -> Error {
    let megabytes = limit >> 20;
    let message = format!(
        "The source request body for {kind} is too large and exceeds the maximum permissible limit ({megabytes}MB)."
    );
    Code::CannotVerifyCopySource.saying(message).with_status(StatusCode::CONFLICT)
}

/// The source's URL as the destination stores it: without a signature, which would let its readers into the source.
pub fn remembered_url(call: &Call) -> String {
    without_signature(call.request.header(HEADER).unwrap_or_default())
}

pub fn without_signature(url: &str) -> String {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let is_signature =
        |pair: &str| percent_decode_str(pair).decode_utf8_lossy().to_ascii_lowercase().starts_with("sig=");
    let kept: Vec<_> = query.split('&').filter(|pair| !pair.is_empty() && !is_signature(pair)).collect();
    if kept.is_empty() { base.to_owned() } else { format!("{base}?{}", kept.join("&")) }
}

/// The request that reads the source.
pub fn request_for(call: &Call) -> Result<Request> {
    request_from(call, HEADER)
}

/// A GET of the URL in a header, with what the request says of its source.
pub fn request_from(call: &Call, header: &str) -> Result<Request> {
    let is_http = |url: &Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.authority().is_some_and(|host| !host.as_str().contains('@'))
    };
    let url = call.request.header(header).filter(|url| url.len() <= URL_LENGTH).unwrap_or_default();
    let invalid = || {
        Error::from(Code::InvalidHeaderValue)
            .detail("HeaderName", header)
            .because("It must be an HTTP URL of at most 8 KiB.")
    };
    let url = url.replace(' ', "%20").parse().ok().filter(is_http).ok_or_else(invalid)?;
    let sent =
        |header| call.request.headers.get(header).and_then(|value| HeaderValue::from_bytes(value.as_bytes()).ok());
    let mut headers: HeaderMap =
        PASSED_ON.into_iter().filter_map(|(from, to)| Some((to.parse().ok()?, sent(from)?))).collect();
    headers.insert("x-ms-version", HeaderValue::try_from(call.version.to_string()).expect("a version is a date"));
    Ok(Request::new(Method::GET, url, headers, call.request.peer))
}

/// The port of this server that a URL leads to, if it leads here. The port that the client used may be mapped to another.
pub(crate) fn own_port(call: &Call, url: &Uri) -> Option<u16> {
    let used = own_authority(call).map(|own| own.port_u16().unwrap_or(default_port(call.request.peer.secure)));
    match (is_requested_host(call, url), is_own_address(call, url)) {
        (true, _) if used == Some(port_of(url)) => Some(call.request.peer.server.port()),
        (false, false) => None,
        _ => Some(port_of(url)),
    }
}

/// The service of this server that a URL names.
pub(crate) fn service_of(call: &Call, url: &Uri) -> Option<&'static str> {
    let port = own_port(call, url)?;
    // The admin port passes requests on, and has no service of its own.
    let own = (port == call.request.peer.server.port()).then_some(call.account.service.name);
    call.service_at(url.host().unwrap_or_default(), port).or(own)
}

/// Whether a URL names the service that the request came to.
pub fn is_local(call: &Call, url: &Uri) -> bool {
    service_of(call, url) == Some(call.account.service.name)
}

fn default_port(is_secure: bool) -> u16 {
    if is_secure { 443 } else { 80 }
}

pub(crate) fn port_of(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(default_port(url.scheme_str() == Some("https")))
}

fn own_authority(call: &Call) -> Option<Authority> {
    call.request.host()?.to_ascii_lowercase().parse().ok()
}

/// Whether a URL has the request's own host, or that of another account or service beside it.
fn is_requested_host(call: &Call, url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().to_ascii_lowercase();
    let domain = |host: &str| {
        host.split_once('.').filter(|(account, _)| call.is_account(account))?;
        let labels = if hosts::account_and_service(host).is_some() { 2 } else { 1 };
        host.splitn(labels + 1, '.').last().map(String::from)
    };
    own_authority(call)
        .is_some_and(|own| own.host() == host || domain(&host).is_some_and(|shared| domain(own.host()) == Some(shared)))
}

/// Whether a URL has a name of this server, or an address that this connection shows it to listen on.
fn is_own_address(call: &Call, url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().to_ascii_lowercase();
    let is_here = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => {
            address == call.request.peer.server.ip() || address.is_unspecified() || address == Ipv4Addr::LOCALHOST
        }
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    };
    is_here || call.is_host_name(&host)
}
