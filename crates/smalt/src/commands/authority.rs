//! `smalt authority`.

use std::time::Duration;

use smalt_admin::LocalAuthority;
use smalt_store::Env;

use crate::admin::{file, is_announced};
use crate::config::{Options, read_text};
use crate::error::Failure;
use crate::remote::is_running;
use crate::tls::Local;

/// Gives the path of the certificate.
pub(super) async fn run(options: &Options, replaces: bool) -> Result<String, Failure> {
    if options.location().is_none() {
        return Err(
            "a server in memory has an authority of its own for each run; `smalt env` tells programs of it".into()
        );
    }
    let mut local = Local::new(options, Env::system().clock.real())?;
    if is_announced(options) {
        local.is_asked_for = read_text(&file(options, "url").unwrap_or_default())?.starts_with("https:");
    }
    if replaces {
        if is_running(options, Duration::ZERO).await? {
            return Err("the server is running with the present authority; stop it first".into());
        }
        local.remove()?;
    }
    Ok(local.certificate()?.display().to_string())
}
