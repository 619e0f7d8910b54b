//! The web console: its files, and its way to the services.
//!
//! Its script sends the admin token as any client does, and keeps it in the storage of its own origin. A cookie would
//! go to every port of the host, and so to every other local web server.

pub(crate) mod files;
mod once;
pub(crate) mod table_files;
pub(crate) mod ticket;

use std::sync::Arc;

use http::{HeaderValue, StatusCode};
use smalt_protocol::{Body, Request, Response, Version};

pub use self::once::SeenWrites;
use crate::refusal::{Answer, Refusal};
use crate::{Admin, local};

pub(crate) const SCRIPT_HEADER: &str = "x-smalt-console";
/// Followed by a service's name and a path-style URL.
pub(crate) const STORAGE: &str = "/storage/";
/// The client request id of whatever is passed on.
pub(crate) const CLIENT_ID: &str = "smalt-console";

const DATA_POLICY: &str = "sandbox; default-src 'none'; frame-ancestors 'none'";

/// Hands a request for a `target` under [`STORAGE`] to its service, as the account's owner and past the fault rules. Whatever a blob says of
/// itself, a browser only saves it or draws it as a picture.
pub(crate) async fn pass_on(admin: &Admin, target: &str, request: Request, body: Arc<Body>) -> Answer {
    let target = target.strip_prefix(STORAGE).unwrap_or_default();
    let (service, target) = target.split_at(target.find('/').unwrap_or(0));
    let endpoint = admin.endpoints.iter().find(|endpoint| endpoint.service().name.eq_ignore_ascii_case(service));
    let found = endpoint.zip(target.parse().ok());
    let (endpoint, uri) =
        found.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "that service is not served here"))?;
    let is_scripted = request.has(SCRIPT_HEADER);
    let mut headers = http::HeaderMap::from(request.headers);
    for name in ["authorization", "cookie", "host", "origin", "referer"] {
        headers.remove(name);
    }
    if is_scripted {
        // A browser adds this to a conditional request, and Put Blob would store it.
        headers.remove("cache-control");
        // The script names the sources of copies by this host, whichever way it reaches the server.
        headers.insert("host", HeaderValue::from_static("localhost"));
    }
    headers.append("x-ms-version", Version::NEWEST.to_string().try_into().expect("it is ASCII"));
    headers.append("x-ms-client-request-id", HeaderValue::from_static(CLIENT_ID));
    let mut request = Request::new(request.method, uri, headers, request.peer);
    request.is_from_console = true;
    local::take_spellings(&mut request);
    let mut response = endpoint.serve(request, body).await;
    response.headers.remove("content-encoding");
    let is_picture = |kind: &HeaderValue| kind.as_bytes().starts_with(b"image/") && !kind.as_bytes().contains(&b',');
    if !response.headers.get("content-type").is_some_and(is_picture) {
        response = response.header("content-type", "application/octet-stream");
    }
    Ok(response.header("content-disposition", "attachment"))
}

/// Adds what every reply of this port has. The console's script gets a refusal's status in a header, because browsers
/// report each failed request as an error of the page.
pub(crate) fn guarded(mut response: Response, is_scripted: bool) -> Response {
    response.headers.entry("content-security-policy").or_insert(HeaderValue::from_static(DATA_POLICY));
    let status = is_scripted.then(|| std::mem::replace(&mut response.status, StatusCode::OK).as_u16());
    response
        .optional("x-smalt-status", status)
        .header("cache-control", "no-store")
        .header("cross-origin-resource-policy", "same-origin")
        .header("referrer-policy", "no-referrer")
        .header("x-content-type-options", "nosniff")
}
