//! Fetching a copy source from outside the service: from another service of this server, or from a host that the operator
//! named, following no redirect.

use std::ops::Range;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use http_body_util::BodyExt;
use smalt_client::{Client, system_authorities};
use smalt_protocol::{Code, Error, Payload, Request, Result};
use smalt_service::Call;

use crate::copy_url::{own_port, port_of, refused, service_of, unreadable};

pub(crate) struct RemoteSource {
    /// A failure is given in words.
    body: BoxStream<'static, Result<Bytes, String>>,
    pub(crate) length: u64,
}

fn is_allowed(call: &Call, url: &Uri) -> bool {
    let host = url.host().unwrap_or_default();

    let names = [host.to_owned(), format!("{host}:{}", port_of(url))];
    call.account
        .settings
        .features
        .copy_hosts
        .iter()
        .any(|allowed| names.iter().any(|name| name.eq_ignore_ascii_case(allowed)))
}

/// Refuses a URL on a host that the operator has not named with `--allow-copy-from`.
pub fn check_allowed(call: &Call, url: &Uri) -> Result<()> {
    if service_of(call, url).is_some() || is_allowed(call, url) {
        return Ok(());
    }
    let host = url.authority().map_or("", |authority| authority.as_str());
    let reason =
        format!("It is on another host; start Smalt with --allow-copy-from {host} to let it fetch from there.");
    Err(Code::CannotVerifyCopySource.because(reason).with_status(StatusCode::FORBIDDEN))
}

/// Reports a failed fetch as a 400, because clients would retry a 5xx for a long time.
fn failed(call: &Call, reason: &dyn std::fmt::Display) -> Error {
    unreadable(call, StatusCode::BAD_REQUEST, "", &format!("Fetching it failed: {reason}."))
}

impl RemoteSource {
    /// Sends the request. Returns the body, and the reply's headers in a [`Request`], which has the means to parse
    /// them.
    pub(crate) async fn get(call: &Call, request: Request, range: Option<Range<u64>>) -> Result<(Self, Request)> {
        let (uri, peer, mut headers) = (request.uri, request.peer, HeaderMap::from(request.headers));
        check_allowed(call, &uri)?;
        if let Some(Range { start, end }) = range {
            let last = if end == u64::MAX { String::new() } else { (end - 1).to_string() };
            headers.insert("range", HeaderValue::try_from(format!("bytes={start}-{last}")).expect("these are digits"));
        }
        if let Some(port) = own_port(call, &uri).filter(|_| service_of(call, &uri).is_some()) {
            let read = Self::get_from_sibling(call, port, Request::new(Method::GET, uri, headers, peer));
            return Box::pin(read).await.map_err(|error| refused(call, error));
        }
        if headers.contains_key("x-ms-encryption-key") && uri.scheme_str() != Some("https") {
            return Err(failed(call, &"a source's key is sent to another host only over HTTPS"));
        }
        let client =
            Client::trusting(if uri.scheme_str() == Some("https") { system_authorities() } else { Vec::new() });
        let mut get = http::Request::new(Bytes::new());
        (*get.uri_mut(), *get.headers_mut()) = (uri.clone(), headers);
        let (head, body) = client.send(get).await.map_err(|error| failed(call, &error))?.into_parts();

        let reply = Request::new(Method::GET, uri, head.headers, peer);
        let expected = if range.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
        if head.status.is_client_error() || head.status == StatusCode::NOT_MODIFIED {
            let code = reply.header("x-ms-error-code").unwrap_or_default();
            return Err(unreadable(call, head.status, code, &format!("Its host answered {}.", head.status)));
        } else if head.status != expected {
            return Err(failed(call, &format_args!("its host answered {}, not {expected}", head.status)));
        }
        let length = reply.header_as("content-length")?.ok_or_else(|| failed(call, &"it has no Content-Length"))?;
        Ok((Self { body: body.into_data_stream().map_err(|error| error.to_string()).boxed(), length }, reply))
    }

    async fn get_from_sibling(call: &Call, port: u16, request: Request) -> Result<(Self, Request)> {
        let read = call.on_behalf_at(port, request).await?;
        Code::InvalidUri.unless(matches!(read.operation.name, "Get Blob" | "Read File" | "Get File"))?;
        let response = read.run().await?;
        let mut reply = Request::new(Method::GET, read.request.uri.clone(), response.headers, read.request.peer);
        reply.spellings = response.spellings;
        let body = match response.payload {
            Payload::Whole(bytes) => stream::iter([Ok(bytes)]).boxed(),
            Payload::Stream(chunks, _) => chunks.map_err(|error| error.message()).boxed(),
            Payload::Withheld => return Err(Code::InternalError.into()),
        };
        Ok((Self { body, length: reply.required_header("content-length")? }, reply))
    }

    /// The next bytes. A body that ends before its length is an error.
    pub(crate) async fn next(&mut self, call: &Call) -> Result<Option<Bytes>> {
        self.body.try_next().await.map_err(|error| failed(call, &error))
    }
}
