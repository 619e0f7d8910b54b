//! The certificate that the listeners present.

mod authority;
mod local;
mod names;
pub(crate) mod trust;

use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use smalt_admin::LocalAuthority;
use smalt_client::crypto_provider;
use smalt_store::Time;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::server::ResolvesServerCert;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{self, InconsistentKeys, ServerConfig};

pub(crate) use self::authority::CERTIFICATE;
pub(crate) use self::local::Local;
pub(crate) use self::names::machine_name;
use crate::config::{Options, read_text};
use crate::error::Failure;

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

pub(crate) struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    /// Whether the ports speak nothing else.
    pub(crate) is_required: bool,
    /// `None` with a certificate of the user's own.
    pub(crate) local: Option<Arc<Local>>,
    /// The DNS names in a certificate of the user's own, each without its `*.`.
    pub(crate) names: Vec<String>,
    /// A certificate of the user's own, in DER.
    pub(crate) given: Option<Vec<u8>>,
}

impl Tls {
    pub(crate) fn of(options: &Options, now: Time) -> Result<Self, Failure> {
        let is_required = options.has_tls();
        let (chain, key) = match (&options.cert, &options.key) {
            (Some(certificate), Some(key)) => from_pem(certificate, key)?,
            (Some(file), None) => from_pfx(file, options.pwd.as_deref().unwrap_or_default())?,
            (None, _) => {
                let local = Arc::new(Local::new(options, now)?);
                if is_required {
                    local.bundle()?;
                }
                return Ok(Self {
                    acceptor: acceptor(local.clone()),
                    is_required,
                    local: Some(local),
                    names: Vec::new(),
                    given: None,
                });
            }
        };
        let names = chain.first().map(dns_names).unwrap_or_default();
        let given = chain.first().map(|own| own.to_vec());
        let key = certified(chain, key).map_err(|error| {
            format!("the private key does not fit the certificate, or one of them is unusable: {error}")
        })?;
        Ok(Self { acceptor: acceptor(Arc::new(SingleCertAndKey::from(key))), is_required, local: None, names, given })
    }

    /// The local authority, if a client cannot do without it.
    pub(crate) fn required_authority(&self) -> Option<&Local> {
        self.local.as_deref().filter(|_| self.is_required)
    }
}

fn acceptor(certificates: Arc<dyn ResolvesServerCert>) -> TlsAcceptor {
    let config = ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
    Arc::new(config.expect("ring has the default versions").with_no_client_auth().with_cert_resolver(certificates))
        .into()
}

/// rustls would match the key by parsing the certificate, and parses none of version 1, which `openssl x509 -req` makes.
fn certified(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<CertifiedKey, rustls::Error> {
    let key = crypto_provider().key_provider.load_private_key(key)?;
    if key.public_key().zip(chain.first()).is_none_or(|(public, own)| memmem::find(own, &public).is_none()) {
        return Err(InconsistentKeys::KeyMismatch.into());
    }
    Ok(CertifiedKey::new(chain, key))
}

pub(crate) fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Failure> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read_text(file)?.as_bytes()).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| Failure::file(file, "it holds no PEM certificate"))
}

fn dns_names(certificate: &CertificateDer<'_>) -> Vec<String> {
    let Ok(parsed) = webpki::EndEntityCert::try_from(certificate) else { return Vec::new() };
    parsed.valid_dns_names().map(|name| name.trim_start_matches("*.").to_owned()).collect()
}

fn from_pem(certificate: &Path, key: &Path) -> Result<Identity, Failure> {
    let chain = certificates(certificate)?;
    let found = PrivateKeyDer::from_pem_slice(read_text(key)?.as_bytes());
    Ok((chain, found.map_err(|_| Failure::file(key, "it holds no PEM private key, or only an encrypted one"))?))
}

fn from_pfx(file: &Path, password: &str) -> Result<Identity, Failure> {
    let bytes = std::fs::read(file).map_err(|error| Failure::file(file, error))?;
    let store = KeyStore::from_pkcs12(&bytes, password, Pkcs12ImportPolicy::Relaxed)
        .map_err(|error| Failure::file(file, format_args!("it is not PFX, or --pwd is wrong: {error}")))?;
    let (_, found) = store.private_key_chain().ok_or_else(|| Failure::file(file, "it holds no private key"))?;
    let chain = found.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect();
    Ok((chain, PrivatePkcs8KeyDer::from(found.key().as_der().to_vec()).into()))
}
