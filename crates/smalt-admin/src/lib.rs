//! The admin API: JSON over HTTP, guarded by a token. The same port takes the messages of replication.
//!
//! This crate is a part of `smalt` and promises no stable API.

pub mod data;
mod geo;
mod refusal;
mod secret;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use serde::de::DeserializeOwned;
use smalt_geo::{Geo, LINK_PATH, MESSAGE_BYTES};
use smalt_rest::{Body, Endpoint, Request, Response};
use smalt_store::Env;

pub use self::geo::{duration, lag};
use self::refusal::Refusal;
pub use self::secret::Secret;

const DOCUMENT_BYTES: usize = 64 << 10;
/// How long a request's body may take to arrive.
const BODY_TIME: Duration = Duration::from_secs(30);

pub struct Admin {
    pub token: Secret,
    /// What the other side of replication must show. Without one there is no link.
    pub link_secret: Option<Secret>,
    pub geo: Geo,
    pub endpoints: Vec<Arc<Endpoint>>,
    pub env: Arc<Env>,
}

impl Admin {
    pub async fn serve(&self, request: Request, body: Arc<Body>) -> Response {
        self.answer(&request, &body).await.unwrap_or_else(Refusal::into_response)
    }

    async fn answer(&self, request: &Request, body: &Body) -> Result<Response, Refusal> {
        if request.peer.needs_tls && !request.peer.secure {
            return Err(Refusal::new(StatusCode::BAD_REQUEST, "this port speaks TLS; use https:// in the URL"));
        }
        if request.peer.turned_away {
            return Err(Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "this port has as many connections as it can take",
            ));
        }
        match (request.method.as_str(), request.uri.path()) {
            ("GET" | "HEAD", "/-/health") => {
                Ok(Response::health(self.endpoints.iter().flat_map(|endpoint| endpoint.primaries())))
            }
            ("POST", LINK_PATH) => {
                let secret = self.link_secret.as_ref().filter(|secret| secret.is_shown_by(request));
                secret.ok_or_else(|| Refusal::unauthorized("the link needs the same --geo-secret on both sides"))?;
                let answer = self.geo.answer(read(body, MESSAGE_BYTES).await?, request.peer.client).await?;
                Ok(Response::ok().body("application/x-protobuf", answer))
            }
            _ if !self.token.is_shown_by(request) => {
                Err(Refusal::unauthorized("send the admin token in the header Authorization: Bearer TOKEN"))
            }
            ("GET", "/backup") => self.backup().await,
            ("GET", "/verify") => self.verify(),
            (method, path) => match path.strip_prefix("/geo") {
                Some(control) => geo::serve(&self.geo, method, control, &read(body, DOCUMENT_BYTES).await?).await,
                None => Err(Refusal::no_route()),
            },
        }
    }
}

async fn read(body: &Body, limit: usize) -> Result<Bytes, Refusal> {
    let body = tokio::time::timeout(BODY_TIME, body.gather(limit as u64, drop)).await;
    let body = body.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time"))?;
    body.map_err(|error| Refusal::new(error.status(), error.message()))
}

/// No body counts as an empty object.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body }).map_err(Refusal::malformed)
}

fn json(status: StatusCode, document: &impl serde::Serialize) -> Response {
    Response::new(status).body("application/json", serde_json::to_vec(document).expect("its keys are text"))
}
