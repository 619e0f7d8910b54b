//! Smalt as an HTTP client: of a copy's source, of the other side of replication, and of its own admin API.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod pinned;

use std::error::Error;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

use self::pinned::Pinned;

/// Keeps its connections open, and follows no redirect.
#[derive(Clone)]
pub struct Client(hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>);

#[expect(deprecated, reason = "ring lacks only post-quantum key exchange, and builds anywhere in seconds")]
pub fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The system's certificate authorities, or those of `SSL_CERT_FILE`. Reading them takes milliseconds.
pub fn system_authorities() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

fn tls() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    let builder = ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
    builder.expect("ring has the default versions")
}

impl Client {
    pub fn trusting(authorities: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities);
        Self::with(tls().with_root_certificates(roots).with_no_client_auth())
    }

    /// For a server that has left its certificate where its own user's commands find it.
    pub fn pinning(certificate: Vec<u8>) -> Self {
        let pinned =
            Pinned { certificate: certificate.into(), algorithms: crypto_provider().signature_verification_algorithms };
        Self::with(tls().dangerous().with_custom_certificate_verifier(Arc::new(pinned)).with_no_client_auth())
    }

    fn with(tls: ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
        Self(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector))
    }

    pub async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Incoming>, String> {
        self.0.request(request.map(Full::new)).await.map_err(|error| first_cause(&error))
    }

    /// Sends a body with a bearer token.
    pub async fn send_as(
        &self,
        method: &str,
        url: &str,
        token: &str,
        body: Bytes,
    ) -> Result<http::Response<Incoming>, String> {
        let request =
            http::Request::builder().method(method).uri(url).header("authorization", format!("Bearer {token}"));
        self.send(request.body(body).map_err(|error| error.to_string())?).await
    }

    /// Sends a request with a bearer token, and reads a reply of at most `limit` bytes.
    pub async fn call(
        &self,
        method: &str,
        url: &str,
        token: &str,
        body: Bytes,
        limit: usize,
    ) -> Result<http::Response<Bytes>, String> {
        let (head, body) = self.send_as(method, url, token, body).await?.into_parts();
        let body = Limited::new(body, limit).collect().await.map_err(|error| first_cause(&*error))?;
        Ok(http::Response::from_parts(head, body.to_bytes()))
    }
}

fn first_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), first_cause)
}
