//! The admin API's token and URL, which are kept with the data.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use smalt_admin::Secret;
use smalt_store::Env;

use crate::config::Options;
use crate::error::Failure;
use crate::{folders, secret};

/// The file that has the certificate of `--cert`, which commands then trust.
pub(crate) const CERTIFICATE: &str = "certificate.der";

pub(crate) fn file(options: &Options, name: &str) -> Option<PathBuf> {
    Some(options.folder("admin")?.join(name))
}

/// The token that a server asks for.
pub(crate) fn token(options: &Options, env: &Env) -> Result<Secret, Failure> {
    let new = || format!("{:016x}{:016x}\n", env.random(), env.random());
    match (&options.admin_token, file(options, "token")) {
        (Some(token), _) => Ok(token.clone()),
        (None, Some(file)) => {
            let made = folders::create_private(&file.with_file_name(""));
            let text = made
                .and_then(|()| secret::read_or_make(&file, || Ok(new())))
                .map_err(|error| Failure::file(&file, error))?;
            text.parse().map_err(|problem| Failure::file(&file, problem))
        }
        (None, None) => Ok(new().parse::<Secret>()?),
    }
}

/// An address at which a listener can be reached from its own machine.
pub(crate) fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}

/// A file that says where the admin API is, for commands that are given the same `--location`.
pub(crate) struct Announcement {
    path: PathBuf,
    /// A killed server leaves the file but not its lock, and another program may have the port by then.
    _lock: File,
}

impl Announcement {
    pub(crate) fn make(options: &Options, url: &str, certificate: Option<&[u8]>) -> Result<Option<Self>, Failure> {
        let Some(path) = file(options, "url") else { return Ok(None) };
        let write = || {
            folders::create_private(&path.with_file_name(""))?;
            match certificate {
                Some(certificate) => std::fs::write(path.with_file_name(CERTIFICATE), certificate)?,
                None => drop(std::fs::remove_file(path.with_file_name(CERTIFICATE))),
            }
            std::fs::write(&path, format!("{url}\n"))?;
            File::open(&path).and_then(|lock| lock.lock_shared().map(|()| lock))
        };
        Ok(Some(Self { _lock: write().map_err(|error| Failure::file(&path, error))?, path }))
    }

    pub(crate) fn withdraw(self) {
        std::fs::remove_file(self.path).ok();
    }
}

/// Whether a server that is still running has announced itself.
pub(crate) fn is_announced(options: &Options) -> bool {
    let file = file(options, "url").and_then(|path| File::open(path).ok());
    file.is_some_and(|file| file.try_lock().is_err())
}
