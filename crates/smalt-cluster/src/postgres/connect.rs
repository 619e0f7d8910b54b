//! From a URL, as libpq reads it, to the settings of a connection and its TLS.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use smalt_rest::client::{crypto_provider, system_authorities};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Unusable;

pub(super) fn settings(url: &str) -> Result<(Config, MakeRustlsConnect), Unusable> {
    // The driver knows neither of the parameters that ask for verification.
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let is_ours = |pair: &&str| pair.starts_with("sslrootcert=") || pair.starts_with("sslmode=verify-");
    let (ours, theirs): (Vec<_>, Vec<_>) = query.split('&').filter(|pair| !pair.is_empty()).partition(is_ours);
    // Its message could quote a part of a password that was not escaped.
    let malformed = || {
        Unusable("the metadata's URL must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of @ : / ? # % in the password percent-encoded, and only parameters that docs/cluster.md names".into())
    };
    let (scheme, rest) = base.split_once("://").ok_or_else(malformed)?;
    let mut config: Config =
        format!("{}://{rest}?{}", scheme.to_ascii_lowercase(), theirs.join("&")).parse().map_err(|_| malformed())?;
    if config.get_hosts().is_empty() || name(&config).contains('@') {
        return Err(malformed());
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }

    let tls = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions");
    let tls = if ours.is_empty() {
        tls.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(crypto_provider())))
    } else {
        config.ssl_mode(SslMode::Require);
        tls.with_root_certificates(authorities(&ours.join("&"))?)
    };
    Ok((config, MakeRustlsConnect::new(tls.with_no_client_auth())))
}

fn authorities(query: &str) -> Result<RootCertStore, Unusable> {
    let file = form_urlencoded::parse(query.as_bytes()).find(|(name, file)| name == "sslrootcert" && file != "system");
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match file {
        Some((_, file)) => CertificateDer::pem_file_iter(&*file)
            .and_then(Iterator::collect)
            .map_err(|error| Unusable(format!("cannot use {file}: {error}")))?,
        None => system_authorities(),
    });
    Ok(roots)
}

/// What the database is called in messages: its URL without the user, the password and the parameters.
pub(super) fn name(config: &Config) -> String {
    let host = |(index, host): (usize, &Host)| {
        let port = config.get_ports().get(index).or(config.get_ports().first()).unwrap_or(&5432);
        match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            #[cfg(unix)]
            Host::Unix(folder) => format!("{}:{port}", folder.display()),
        }
    };
    format!(
        "postgres://{}/{}",
        Vec::from_iter(config.get_hosts().iter().enumerate().map(host)).join(","),
        config.get_dbname().unwrap_or_default()
    )
}

/// As in libpq, `prefer` and `require` encrypt and do not check who is on the other side.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
