//! The letter case of header names.
//!
//! Azure keeps the case of metadata names, and some clients look for `x-ms-continuation-NextRowKey` exactly so.
//! hyper can keep case, but only as a proxy does: it hangs the spellings on a request as a private extension, and
//! honours that extension on a response. So Smalt reads and makes such extensions by passing a message through
//! hyper in memory. The usual names take one pass per thread; only metadata takes one per request.

use std::cell::OnceCell;
use std::convert::Infallible;
use std::sync::OnceLock;

use bytes::Bytes;
use http::{Extensions, HeaderMap, HeaderValue};
use http_body_util::Empty;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use smalt_protocol::{SPELLINGS, metadata};

thread_local! {
/// Each thread has its own, because a clone counts references to every name.
static USUAL: OnceCell<Extensions> = const { OnceCell::new() };
}

/// The extensions that have hyper spell the usual names and these.
pub(super) async fn for_response(names: &[String]) -> Extensions {
    if !names.is_empty() {
        return Box::pin(spell(names)).await;
    }
    if let Some(usual) = USUAL.with(|usual| usual.get().cloned()) {
        return usual;
    }
    let made = Box::pin(spell(&[])).await;
    USUAL.with(|usual| usual.get_or_init(|| made).clone())
}

async fn spell(more: &[String]) -> Extensions {
    let names = SPELLINGS.iter().copied().chain(more.iter().map(String::as_str));
    pass(names.map(|name| format!("{name}: 0\r\n")).collect(), http::Response::default()).await.0
}

/// How a request spelled the names of its metadata headers.
pub(super) async fn of_metadata(headers: &HeaderMap, extensions: Extensions) -> Vec<String> {
    let names = headers.keys().filter(|name| name.as_str().starts_with(metadata::PREFIX));
    let asked: HeaderMap = names.map(|name| (name.clone(), HeaderValue::from_static("0"))).collect();
    if asked.is_empty() {
        return Vec::new();
    }
    let mut echo = http::Response::default();
    *echo.headers_mut() = asked;
    *echo.extensions_mut() = extensions;
    let (_, written) = Box::pin(pass(String::new(), echo)).await;
    String::from_utf8_lossy(&written).lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect()
}

/// Has hyper read a request with these header lines and write this response. Returns the request's extensions and
/// the bytes of the response.
async fn pass(header_lines: String, response: http::Response<Empty<Bytes>>) -> (Extensions, Vec<u8>) {
    let request = format!("GET / HTTP/1.1\r\n{header_lines}\r\n");
    let (extensions, mut written) = (OnceLock::new(), Vec::new());
    let service = service_fn(|request: http::Request<_>| {
        extensions.get_or_init(|| request.extensions().clone());
        std::future::ready(Ok::<_, Infallible>(response.clone()))
    });
    let wire = TokioIo::new(tokio::io::join(request.as_bytes(), &mut written));
    if let Err(error) = super::protocol::builder(true).keep_alive(false).serve_connection(wire, service).await {
        tracing::error!("the case of header names was lost: {error}");
    }
    (extensions.into_inner().unwrap_or_default(), written)
}
