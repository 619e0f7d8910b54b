//! The file for the variables by which programs are told whom to trust.
//!
//! Most of those variables replace a program's authorities, so the file has all that were trusted before.

use std::collections::BTreeSet;
use std::path::PathBuf;

use base64::prelude::*;
use rustls_native_certs::load_certs_from_paths;
use smalt_admin::TRUST_VARIABLES;
use smalt_client::system_authorities;

/// `own`, with the system's authorities and those that this process's variables name. All is in PEM.
pub(crate) fn bundle(own: &str) -> String {
    let mut others = system_authorities();
    // With these set, that was not the system's own.
    if openssl_probe::has_ssl_cert_env_vars() || std::env::var_os("SSL_CERT_FILE").is_some() {
        others.extend(
            openssl_probe::candidate_cert_dirs().flat_map(|folder| load_certs_from_paths(None, Some(folder)).certs),
        );
    }
    let files = BTreeSet::from_iter(TRUST_VARIABLES.into_iter().filter_map(std::env::var_os).map(PathBuf::from));
    others.extend(files.iter().flat_map(|file| load_certs_from_paths(Some(file), None).certs));
    let in_pem = |certificate: &[u8]| {
        let text = BASE64_STANDARD.encode(certificate);
        let lines = Vec::from_iter(text.as_bytes().chunks(64).map(String::from_utf8_lossy)).join("\n");
        format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n")
    };
    let own = own.replace('\r', "");
    let others =
        BTreeSet::from_iter(others.iter().map(|certificate| in_pem(certificate)).filter(|other| *other != own));
    own + &String::from_iter(others)
}
