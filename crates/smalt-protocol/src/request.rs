use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, Fuse};
use http::{Method, Uri};
use smalt_base::{Room, Time};
use tokio::sync::Mutex;

use crate::{Code, Error, Headers, Result, time};

/// A longer `x-ms-client-request-id` is not echoed, and logs keep only this much of it.
pub const CLIENT_ID_BYTES: usize = 1 << 10;

/// The connection that a request came over.
#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub secure: bool,
    /// Whether the port is one for TLS, whatever this client speaks.
    pub needs_tls: bool,
    /// Whether the server has no room for the connection, and keeps it only to say so.
    pub turned_away: bool,
}

impl Peer {
    /// For a request that Smalt makes of itself.
    pub const NOBODY: Self = {
        let nowhere = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
        Self { client: nowhere, server: nowhere, secure: false, needs_tls: false, turned_away: false }
    };
}

/// A request without its body.
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: Headers,
    /// Header names as the client spelled them, where that matters; see [`crate::metadata`].
    pub spellings: Vec<String>,
    pub peer: Peer,
    /// Whether the admin API vouches for it. It is then the owner's, meets no fault rule, and is told more than Azure would tell.
    pub is_from_console: bool,
    /// Whether its host is an account's static website.
    pub is_for_website: bool,
    /// Decoded, with names in lower case.
    pub parameters: Vec<(String, String)>,
}

impl Request {
    pub fn new(method: Method, uri: Uri, headers: impl Into<Headers>, peer: Peer) -> Self {
        let parameters = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .map(|(name, value)| (name.to_ascii_lowercase(), value.into_owned()))
            .collect();
        Self {
            method,
            uri,
            headers: headers.into(),
            spellings: Vec::new(),
            peer,
            is_from_console: false,
            is_for_website: false,
            parameters,
        }
    }

    /// Makes it a request to a static website, which knows no parameters, no credentials and none of Azure's own headers.
    pub fn turn_to_website(&mut self) {
        let mut kept = Headers::default();
        for (name, value) in &http::HeaderMap::from(std::mem::take(&mut self.headers)) {
            if !(name.as_str().starts_with("x-ms-") || name == "authorization" || name == "origin") {
                kept.push(name.clone(), value.clone());
            }
        }
        (self.headers, self.parameters, self.is_for_website) = (kept, Vec::new(), true);
    }

    /// The host and port that the client addressed.
    pub fn host(&self) -> Option<&str> {
        self.uri.authority().map(|authority| authority.as_str()).or_else(|| self.header("host"))
    }

    /// The scheme, host and port by which the client reached the server.
    pub fn origin(&self) -> String {
        let scheme = if self.peer.secure { "https" } else { "http" };
        self.host().map_or_else(|| format!("{scheme}://{}", self.peer.server), |host| format!("{scheme}://{host}"))
    }

    /// A header's value. An empty one counts as absent, as in Azure.
    #[inline]
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).filter(|value| !value.is_empty())
    }

    pub fn has(&self, header: &str) -> bool {
        self.header(header).is_some()
    }

    /// The client's id for the request, if it is one that the reply repeats.
    pub fn echoed_id(&self) -> Option<&str> {
        let is_visible = |id: &&str| id.len() <= CLIENT_ID_BYTES && id.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        self.header("x-ms-client-request-id").filter(is_visible)
    }

    /// A header read by `parse`; one that it rejects is an error that names the header.
    pub fn header_with<T>(&self, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        self.header(name)
            .map(|value| parse(value).ok_or_else(|| Code::InvalidHeaderValue.for_header(name, value)))
            .transpose()
    }

    /// Refuses a header that does not go with the rest of the request.
    pub fn forbid(&self, name: &str) -> Result<()> {
        self.header_with(name, |_| None::<()>).map(drop)
    }

    pub fn header_as<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.header_with(name, |value| value.parse().ok())
    }

    pub fn required_header<T: FromStr>(&self, name: &str) -> Result<T> {
        self.header_as(name)?.ok_or_else(|| Error::missing_header(name))
    }

    pub fn flag(&self, header: &str) -> Result<Option<bool>> {
        self.header_with(header, |value| value.to_ascii_lowercase().parse().ok())
    }

    pub fn date(&self, header: &str) -> Result<Option<Time>> {
        self.header_with(header, time::parse_http)
    }

    /// A query parameter, by its name in lower case.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|(name, _)| name.as_str())
    }

    /// A parameter read by `parse`; one that it rejects is an error that names the parameter.
    pub fn parameter_with<T>(&self, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let invalid = |value| Code::InvalidQueryParameterValue.for_parameter(name, value);
        self.parameter(name).map(|value| parse(value).ok_or_else(|| invalid(value))).transpose()
    }

    pub fn number(&self, parameter: &str, allowed: RangeInclusive<i64>) -> Result<Option<i64>> {
        match self.parameter_with(parameter, |value| value.trim().parse().ok())? {
            Some(number) if !allowed.contains(&number) => Err(Code::OutOfRangeQueryParameterValue
                .for_parameter(parameter, &number.to_string())
                .detail("MinimumAllowed", allowed.start())
                .detail("MaximumAllowed", allowed.end())),
            number => Ok(number),
        }
    }
}

/// What a body takes in memory once it is parsed and staged, for each of its bytes.
const EXPANSION: usize = 4;

/// A request's body, as it arrives.
pub struct Body {
    chunks: Mutex<Fuse<BoxStream<'static, std::io::Result<Bytes>>>>,
    pub room: Option<Arc<dyn Room>>,
    received: AtomicU64,
    was_wanted: AtomicBool,
}

impl Body {
    pub fn new(chunks: BoxStream<'static, std::io::Result<Bytes>>, room: Option<Arc<dyn Room>>) -> Self {
        Self { chunks: Mutex::new(chunks.fuse()), room, received: 0.into(), was_wanted: false.into() }
    }

    pub fn hold(&self, bytes: usize) -> Result<()> {
        if self.room.as_ref().is_none_or(|room| room.hold(bytes)) {
            return Ok(());
        }
        Err(Error::no_room())
    }

    pub fn hold_whole(&self, length: usize) -> Result<()> {
        self.hold(length * EXPANSION)
    }

    pub fn received(&self) -> u64 {
        self.received.load(Relaxed)
    }

    pub fn was_wanted(&self) -> bool {
        self.was_wanted.load(Relaxed)
    }

    pub fn has_ended(&self) -> bool {
        self.chunks.try_lock().is_ok_and(|chunks| chunks.is_done())
    }

    /// All of it, up to a limit. `moved` hears the length of each part.
    pub async fn gather(&self, limit: u64, moved: impl Fn(usize)) -> Result<Bytes> {
        let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
        while let Some(chunk) = self.next().await? {
            moved(chunk.len());
            let length = first.len() + joined.len() + chunk.len();
            if length as u64 > limit {
                return Err(Error::too_large(limit));
            }
            self.hold_whole(length)?;
            // Most bodies come in one part, which needs no copy.
            if first.is_empty() && joined.is_empty() {
                first = chunk;
            } else {
                joined.extend([std::mem::take(&mut first), chunk]);
            }
        }
        Ok(if joined.is_empty() { first } else { joined.freeze() })
    }

    pub async fn next(&self) -> Result<Option<Bytes>> {
        self.was_wanted.store(true, Relaxed);
        let chunk = self.chunks.lock().await.next().await.transpose();
        if let Ok(Some(chunk)) = &chunk {
            self.received.fetch_add(chunk.len() as u64, Relaxed);
        }
        chunk.map_err(|error| Code::InvalidInput.because(format_args!("The body did not arrive whole: {error}.")))
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self::new(stream::iter([Ok(bytes)]).boxed(), None)
    }
}
