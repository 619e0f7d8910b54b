//! A local certificate authority, which is made once, and the server's certificates from it.

use std::io;
use std::path::{Path, PathBuf};

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use smalt_store::Time;

use super::names::Names;
use crate::secret;

pub(crate) const CERTIFICATE: &str = "authority.pem";
pub(super) const BUNDLE: &str = "trust.pem";
const KEY: &str = "authority.key";
const SERVER: &str = "server.pem";
/// The first line of the key's file, before the names. An authority without it can vouch for any site.
const CONSTRAINED: &str = "Constrained to:";
/// Beside such an authority, the folder of one that is constrained.
const BESIDE: &str = "constrained";

pub(super) struct Authority {
    pub(super) folder: PathBuf,
    issuer: Issuer<'static, KeyPair>,
    /// `None` if it may vouch for anything.
    allowed: Option<Names>,
}

fn new_key() -> io::Result<KeyPair> {
    KeyPair::generate().map_err(io::Error::other)
}

fn constraints_in(key_file: &str) -> Option<Names> {
    Some(Names::parse(key_file.lines().next()?.strip_prefix(CONSTRAINED)?))
}

/// The folder of the authority to use. One that can vouch for any site is used only where the user asked for TLS.
pub(super) fn folder_in(folder: &Path, is_asked_for: bool) -> PathBuf {
    let is_unconstrained = std::fs::read_to_string(folder.join(KEY)).is_ok_and(|text| constraints_in(&text).is_none());
    if is_unconstrained && !is_asked_for { folder.join(BESIDE) } else { folder.into() }
}

/// Those of the names that the authority in a folder may not vouch for.
pub(super) fn refused_by<'a>(folder: &Path, names: &'a Names) -> Vec<&'a str> {
    let Some(allowed) = std::fs::read_to_string(folder.join(KEY)).ok().and_then(|text| constraints_in(&text)) else {
        return Vec::new();
    };
    let is_refused = |name: &&String| {
        if names.suffixes.contains(*name) { !allowed.is_under_suffix(name) } else { !allowed.allow(name) }
    };
    names.all().filter(is_refused).map(String::as_str).collect()
}

/// The key goes last, so that what is left of an authority is never taken for a part of the next.
pub(super) fn remove(folder: &Path) -> io::Result<()> {
    let unless_missing = |outcome: io::Result<()>| {
        outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
    };
    unless_missing(std::fs::remove_dir_all(folder.join(BESIDE)))?;
    [SERVER, BUNDLE, CERTIFICATE, KEY]
        .iter()
        .try_for_each(|name| unless_missing(std::fs::remove_file(folder.join(name))))
}

impl Authority {
    /// If the folder has none, one is made that may vouch for these names and for private addresses.
    pub(super) fn open(folder: PathBuf, names: &Names) -> io::Result<Self> {
        crate::folders::create_passable(&folder)?;
        let text = secret::read_or_make(&folder.join(KEY), || {
            Ok(format!("{CONSTRAINED} {names}\n{}", new_key()?.serialize_pem()))
        })?;
        let (key, allowed) = (KeyPair::from_pem(&text).map_err(io::Error::other)?, constraints_in(&text));
        let mut own = CertificateParams::default();
        // Some stores keep only one authority of a name.
        let number = allowed.as_ref().map(|_| format!(" {}", hex::encode(&key.public_key_raw()[1..5])));
        own.distinguished_name.push(DnType::CommonName, format!("Smalt local authority{}", number.unwrap_or_default()));
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        own.name_constraints = allowed.as_ref().map(Names::constraints);
        let public = folder.join(CERTIFICATE);
        secret::read_or_make(&public, || Ok(own.self_signed(&key).map_err(io::Error::other)?.pem()))?;
        // Clients in other containers run as other users, whatever this one's umask is.
        smalt_store::set_mode(&public, 0o644).ok();
        Ok(Self { folder, issuer: Issuer::new(own, key), allowed })
    }

    pub(super) fn allows(&self, name: &str) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.allow(name))
    }

    pub(super) fn issue(&self, names: Vec<String>, key: &KeyPair, year: i16) -> io::Result<Certificate> {
        let mut server = CertificateParams::new(names).map_err(io::Error::other)?;
        server.distinguished_name.push(DnType::CommonName, "Smalt");
        // Apple's systems refuse a certificate that lasts more than 825 days.
        server.not_before = rcgen::date_time_ymd(i32::from(year) - 1, 12, 31);
        server.not_after = rcgen::date_time_ymd(i32::from(year) + 2, 3, 1);
        server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        server.signed_by(key, &self.issuer).map_err(io::Error::other)
    }

    /// The server's usual certificate and its key, in PEM. They are kept, and made anew when the names or the year change.
    pub(super) fn server_identity(&self, names: &Names, year: i16) -> io::Result<String> {
        let names = Vec::from_iter(names.all().filter(|name| self.allows(name)).cloned());
        let label = format!("Issued in {year} by {} for {names:?}\n", hex::encode(self.issuer.key().public_key_raw()));
        let file = self.folder.join(SERVER);
        if let Some(kept) = std::fs::read_to_string(&file).ok().filter(|kept| kept.starts_with(&label)) {
            return Ok(kept);
        }
        let key = new_key()?;
        let text = [label, self.issue(names, &key, year)?.pem(), key.serialize_pem()].concat();
        secret::replace(&file, &text).map(|()| text)
    }
}

pub(super) fn year_of(time: Time) -> i16 {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(time.seconds()).unwrap_or_default()).year()
}
