//! The record of a request and its reply, for logs and metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use smalt_protocol::{CLIENT_ID_BYTES, Code, Request};
use smalt_store::Time;
use uuid::Uuid;

use crate::AccountSettings;
use crate::faults::Fired;

/// What is kept of a URL, and of a reason.
const TEXT_BYTES: usize = 8 << 10;

pub struct Exchange {
    /// When the request came, in real time.
    pub time: Time,
    pub service: &'static str,
    pub client: SocketAddr,
    pub method: Method,
    /// The path and the query, as they were sent but for a signature.
    pub target: String,
    pub id: Uuid,
    pub client_id: Option<String>,
    pub account: Option<Arc<AccountSettings>>,
    pub is_secondary: bool,
    pub operation: Option<&'static str>,
    /// `None` if no reply was sent.
    pub status: Option<StatusCode>,
    /// Whether the reply's body broke off, at either end.
    pub is_cut: bool,
    /// The error, or the first of a batch, and the reason in plain words.
    pub refusal: Option<(Code, String)>,
    /// From the request's headers to the reply's end.
    pub duration: Duration,
    /// Of the bodies.
    pub request_bytes: u64,
    pub reply_bytes: u64,
    pub faults: Vec<Fired>,
}

/// Hears of each request once its reply has ended. It must not block.
pub trait Observer: Send + Sync {
    fn observe(&self, exchange: &Arc<Exchange>);
}

impl Exchange {
    pub fn begin(service: &'static str, request: &Request, id: Uuid, time: Time) -> Self {
        let client_id = request.header("x-ms-client-request-id");
        Self {
            time,
            service,
            client: request.peer.client,
            method: request.method.clone(),
            target: without_signatures(request.uri.path_and_query().map_or("", |target| target.as_str())),
            id,
            client_id: client_id.map(|id| id[..id.floor_char_boundary(CLIENT_ID_BYTES)].to_owned()),
            account: None,
            is_secondary: false,
            operation: None,
            status: None,
            is_cut: false,
            refusal: None,
            duration: Duration::ZERO,
            request_bytes: 0,
            reply_bytes: 0,
            faults: Vec::new(),
        }
    }
}

/// The beginning of a text with URLs in it, fit for a log: a SAS's signature would let the reader in.
pub(crate) fn without_signatures(text: &str) -> String {
    let mut parts = text[..text.floor_char_boundary(TEXT_BYTES)].split_inclusive(['?', '&']);
    let mut kept = String::with_capacity(text.len().min(TEXT_BYTES)) + parts.next().unwrap_or_default();
    for part in parts {
        if form_urlencoded::parse(part.as_bytes()).next().is_some_and(|(name, _)| name.eq_ignore_ascii_case("sig")) {
            let end = part.find(['&', '?', '\'', '\n', ' ']).unwrap_or(part.len());
            kept.extend(["sig=REDACTED", &part[end..]]);
        } else {
            kept.push_str(part);
        }
    }
    kept
}
