//! HTTPS with certificates from the local authority. Nothing is made until a client or a command needs it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use parking_lot::Mutex;
use rcgen::KeyPair;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use smalt_admin::LocalAuthority;
use smalt_client::crypto_provider;
use smalt_store::Time;
use tempfile::TempDir;

use super::authority::{self, Authority, BUNDLE, CERTIFICATE};
use super::names::Names;
use super::trust;
use crate::config::Options;
use crate::secret;

/// The certificates for single names are forgotten when there are this many.
const REMEMBERED: usize = 1000;

pub(crate) struct Local {
    /// `None` if the data is in memory.
    folder: Option<PathBuf>,
    /// Whether the server has `--tls`.
    pub(crate) is_asked_for: bool,
    given: Names,
    year: i16,
    ready: Mutex<Option<Arc<Ready>>>,
}

struct Ready {
    authority: Authority,
    key: KeyPair,
    usual: Arc<CertifiedKey>,
    /// For names such as an account's, which may be added at any time.
    by_name: Mutex<HashMap<String, Arc<CertifiedKey>>>,
    bundle: OnceLock<PathBuf>,
    /// Holds the authority of a server whose data is in memory.
    _scratch: Option<TempDir>,
}

impl Local {
    pub(crate) fn new(options: &Options, now: Time) -> io::Result<Self> {
        Ok(Self {
            folder: options.folder("tls").map(std::path::absolute).transpose()?,
            is_asked_for: options.tls == Some(true),
            given: Names::given(options),
            year: authority::year_of(now),
            ready: Mutex::default(),
        })
    }

    /// The names in the settings that the authority was made without.
    pub(crate) fn refused_names(&self) -> Vec<&str> {
        let in_use = self.folder.as_ref().map(|folder| authority::folder_in(folder, self.is_asked_for));
        in_use.map(|folder| authority::refused_by(&folder, &self.given)).unwrap_or_default()
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        self.folder.as_deref().map_or(Ok(()), authority::remove)
    }

    fn ready(&self) -> Result<Arc<Ready>, String> {
        let mut ready = self.ready.lock();
        if let Some(ready) = &*ready {
            return Ok(ready.clone());
        }
        let place = self.folder.clone().unwrap_or_else(std::env::temp_dir);
        let made =
            self.make().map_err(|error| format!("{}: the local authority cannot be used: {error}", place.display()))?;
        Ok(ready.insert(made.into()).clone())
    }

    fn make(&self) -> io::Result<Ready> {
        let (names, mut scratch) = (self.given.clone().with_machine(), None);
        let folder = match &self.folder {
            Some(folder) => authority::folder_in(folder, self.is_asked_for),
            None => scratch.insert(tempfile::tempdir()?).path().to_owned(),
        };
        let authority = Authority::open(folder, &names)?;
        let identity = authority.server_identity(&names, self.year)?;
        let certificate = CertificateDer::from_pem_slice(identity.as_bytes()).map_err(io::Error::other)?;
        let private =
            rustls::pki_types::PrivateKeyDer::from_pem_slice(identity.as_bytes()).map_err(io::Error::other)?;
        let key = KeyPair::try_from(&private).map_err(io::Error::other)?;
        let signer = crypto_provider().key_provider.load_private_key(private).map_err(io::Error::other)?;
        let usual = CertifiedKey::new(vec![certificate], signer).into();
        Ok(Ready { authority, key, usual, by_name: Mutex::default(), bundle: OnceLock::new(), _scratch: scratch })
    }
}

impl LocalAuthority for Local {
    fn certificate(&self) -> Result<PathBuf, String> {
        Ok(self.ready()?.authority.folder.join(CERTIFICATE))
    }

    fn bundle(&self) -> Result<PathBuf, String> {
        let (ready, own) = (self.ready()?, self.certificate()?);
        if let Some(made) = ready.bundle.get() {
            return Ok(made.clone());
        }
        let file = own.with_file_name(BUNDLE);
        let write = || {
            let text = trust::bundle(&std::fs::read_to_string(&own)?);
            if std::fs::read_to_string(&file).ok().as_ref() != Some(&text) {
                secret::replace(&file, &text)?;
                smalt_store::set_mode(&file, 0o644)?;
            }
            Ok(())
        };
        write().map_err(|error: io::Error| format!("{}: {error}", file.display()))?;
        Ok(ready.bundle.get_or_init(|| file).clone())
    }
}

impl ResolvesServerCert for Local {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let ready = self.ready().inspect_err(|problem| tracing::warn!("{problem}")).ok()?;
        let is_own = |name: &&str| {
            self.given.is_under_suffix(name) && !self.given.suffixes.contains(*name) && ready.authority.allows(name)
        };
        let Some(name) = hello.server_name().filter(is_own) else { return Some(ready.usual.clone()) };
        let mut by_name = ready.by_name.lock();
        if !by_name.contains_key(name) {
            let certificate = ready.authority.issue(vec![name.into()], &ready.key, self.year).ok()?;
            if by_name.len() >= REMEMBERED {
                by_name.clear();
            }
            by_name.insert(
                name.into(),
                CertifiedKey::new(vec![certificate.der().clone()], ready.usual.key.clone()).into(),
            );
        }
        by_name.get(name).cloned()
    }
}

impl fmt::Debug for Local {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Local").field("folder", &self.folder).finish_non_exhaustive()
    }
}
