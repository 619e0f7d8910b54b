//! Finding a running server, and calling its admin API.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde::de::DeserializeOwned;
use serde_json::Value;
use smalt_admin::Secret;
use smalt_client::{Client, system_authorities};
use smalt_fixtures::{Chunks, Service, Transport};
use tokio::time::{Instant, sleep};

use crate::admin::{CERTIFICATE, file, is_announced};
use crate::config::{AdminUrl, Listener, Options, read_text};
use crate::discovery::{self, Reachable};
use crate::error::Failure;
use crate::tls;

const REPLY_BYTES: usize = 64 << 20;
/// How long a command gives a server that was started just before it to show itself.
pub(crate) const GRACE: Duration = Duration::from_secs(1);
const LOOK: Duration = Duration::from_millis(10);

/// A running server.
pub(crate) struct Connection {
    pub(crate) origin: AdminUrl,
    token: Secret,
    client: Client,
}

enum Running {
    /// It keeps its URL and its token with its data.
    OnLocation,
    Here(Reachable),
}

/// The server on `--location`, or with no such flag the one that was started in this folder. One that is starting is
/// waited for, and one that has not shown itself yet for `patience`.
async fn running(options: &Options, patience: Duration) -> Result<Option<Running>, Failure> {
    let (ends, wanted) = (Instant::now() + patience, options.location.as_deref().map(std::path::absolute).transpose()?);
    loop {
        let mut here = discovery::servers_here();
        here.retain(|found| wanted.is_none() || found.location == wanted);
        here.retain(|found| options.in_memory != Some(true) || found.location.is_none());
        if let Some(port) = options.admin_port.filter(|&port| port != 0) {
            here.retain(|found| found.reachable.as_ref().is_none_or(|found| found.url.ends_with(&format!(":{port}"))));
        }
        let own = options.location().map(std::path::absolute).transpose()?;
        if is_announced(options) && here.iter().all(|found| found.location == own) {
            return Ok(Some(Running::OnLocation));
        } else if here.iter().all(|found| found.reachable.is_some()) {
            match Vec::from_iter(here.into_iter().filter_map(|found| found.reachable)) {
                mut one if one.len() == 1 => return Ok(one.pop().map(Running::Here)),
                none if none.is_empty() && Instant::now() >= ends => return Ok(None),
                none if none.is_empty() => {}
                several => {
                    let urls = Vec::from_iter(several.into_iter().map(|found| found.url)).join(", ");
                    return Err(format!(
                        "several servers were started in this folder ({urls}); give one's --admin-url or --location"
                    )
                    .into());
                }
            }
        }
        sleep(LOOK).await;
    }
}

pub(crate) async fn is_running(options: &Options, patience: Duration) -> Result<bool, Failure> {
    Ok(running(options, patience).await?.is_some())
}

impl Connection {
    /// A token that a server has left goes only to that server, or to an address that the user gave.
    pub(crate) async fn open(options: &Options, url: Option<&AdminUrl>, patience: Duration) -> Result<Self, Failure> {
        let is_addressed = options.admin_port.is_some() || options.admin_token.is_some();
        let found = match url {
            Some(url) => {
                let mut here = discovery::servers_here().into_iter().filter_map(|found| found.reachable);
                here.find(|found| found.url == url.to_string()).map(Running::Here)
            }
            None => running(options, if is_addressed { Duration::ZERO } else { patience }).await?,
        };
        let listening = options.listening(Listener::Admin);
        let asked = |secure| AdminUrl { secure, host: listening.host.into(), port: listening.port };
        let pinned = match &found {
            Some(Running::Here(found)) => found.certificate.clone(),
            Some(Running::OnLocation) => file(options, CERTIFICATE).and_then(|file| std::fs::read(file).ok()),
            None => None,
        };
        let (origin, token, authority) = match (found, url) {
            (Some(Running::Here(Reachable { url, token, authority, .. })), _) => (url.parse()?, Some(token), authority),
            (_, Some(url)) => (url.clone(), None, None),
            (Some(Running::OnLocation), _) => {
                let kept: AdminUrl = read_text(&file(options, "url").unwrap_or_default())?.parse()?;
                (if options.admin_port.is_none_or(|port| port == 0) { kept } else { asked(kept.secure) }, None, None)
            }
            (None, _) if is_addressed => (asked(options.has_tls()), None, None),
            (None, _) => {
                let location = options.location().unwrap_or("memory".as_ref()).display();
                return Err(format!("no server is running on {location}, or was started in this folder; give its --location, or --admin-url").into());
            }
        };
        let token = match (&options.admin_token, token, file(options, "token").filter(|file| file.exists())) {
            (Some(token), ..) => token.clone(),
            (_, Some(token), _) => token.parse()?,
            (.., Some(file)) => read_text(&file)?.parse()?,
            _ => return Err("no admin token is known; give the server's --location, or --admin-token".into()),
        };
        if let Some(certificate) = pinned {
            return Ok(Self { origin, token, client: Client::pinning(certificate) });
        }
        let mut authorities = if origin.secure { system_authorities() } else { Vec::new() };
        let kept = options.folder("tls").map(|folder| folder.join(tls::CERTIFICATE));
        for own in [kept, authority].into_iter().flatten().filter(|file: &PathBuf| file.exists()) {
            authorities.extend(tls::certificates(&own)?);
        }
        Ok(Self { origin, token, client: Client::trusting(authorities) })
    }

    fn unreachable(&self, cause: &str) -> String {
        format!("cannot reach the admin API at {}: {cause}", self.origin)
    }

    pub(crate) async fn send(
        &self,
        method: &str,
        path: &str,
        body: Value,
    ) -> Result<http::Response<Incoming>, Failure> {
        let url = format!("{}{path}", self.origin);
        Ok(self
            .client
            .send_as(method, &url, self.token.reveal(), body.to_string().into())
            .await
            .map_err(|cause| self.unreachable(&cause))?)
    }

    /// The body of a successful answer.
    pub(crate) async fn stream(&self, method: &str, path: &str, body: Value) -> Result<Incoming, Failure> {
        let reply = self.send(method, path, body).await?;
        match reply.status().as_u16() {
            200 => Ok(reply.into_body()),
            401 => {
                Err(format!("{} has another admin token; give the server's --location, or --admin-token", self.origin)
                    .into())
            }
            status => {
                let reason =
                    document(reply.into_body()).await?["error"].as_str().unwrap_or("the admin API refused").to_owned();
                Err(if status == 428 { Failure::Unconfirmed(reason) } else { reason.into() })
            }
        }
    }

    /// The JSON of a successful answer.
    pub(crate) async fn ask(&self, method: &str, path: &str, body: Value) -> Result<Value, Failure> {
        document(self.stream(method, path, body).await?).await
    }
}

impl Transport for Connection {
    fn send(
        &self,
        service: Service,
        mut request: http::Request<Bytes>,
    ) -> BoxFuture<'_, smalt_fixtures::Result<http::Response<Chunks>>> {
        use smalt_fixtures::Error;
        Box::pin(async move {
            *request.uri_mut() =
                format!("{}/storage/{service}{}", self.origin, request.uri()).parse().map_err(Error::new)?;
            request
                .headers_mut()
                .insert("authorization", format!("Bearer {}", self.token.reveal()).parse().map_err(Error::new)?);
            let reply = self.client.send(request).await.map_err(|cause| Error::new(self.unreachable(&cause)))?;
            Ok(reply.map(|body| body.into_data_stream().map_err(io::Error::other).boxed()))
        })
    }
}

pub(crate) async fn document(body: Incoming) -> Result<Value, Failure> {
    let body =
        Limited::new(body, REPLY_BYTES).collect().await.map_err(|error| format!("the answer broke off: {error}"))?;
    Ok(serde_json::from_slice(&body.to_bytes()).map_err(|_| "what answers there is not Smalt's admin API")?)
}

pub(crate) fn read<T: DeserializeOwned>(answer: Value) -> Result<T, Failure> {
    Ok(serde_json::from_value(answer).map_err(|error| format!("the answer is not as expected: {error}"))?)
}
