//! How a command finds the server that was started in the same folder, even one that keeps nothing there.
//!
//! Each server holds a lock on a file in a folder that only its user can read. The file has the server's location on its
//! first line, and once the server is ready, how to reach it on the second.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Serialize, Deserialize)]
pub(crate) struct Reachable {
    pub(crate) url: String,
    pub(crate) token: String,
    pub(crate) authority: Option<PathBuf>,
    /// That of `--cert`, in DER.
    pub(crate) certificate: Option<Vec<u8>>,
}

pub(crate) struct Found {
    /// `None` in memory.
    pub(crate) location: Option<PathBuf>,
    /// `None` while it is starting.
    pub(crate) reachable: Option<Reachable>,
}

#[cfg(unix)]
fn own_folder() -> io::Result<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("smalt-{user}"));
    fs::DirBuilder::new().mode(0o700).create(&folder).ok();
    // Another user could have made it first.
    let found = folder.symlink_metadata()?;
    let is_own = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
    if is_own { Ok(folder) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

/// Here each user has a temporary folder of their own.
#[cfg(not(unix))]
fn own_folder() -> io::Result<PathBuf> {
    let folder = std::env::temp_dir().join("smalt");
    fs::create_dir_all(&folder).map(|()| folder)
}

/// A file in that folder with this text, which outlasts the process. The same text always has the same file.
pub(crate) fn keep_privately(text: &str, extension: &str) -> io::Result<PathBuf> {
    let file = own_folder()?.join(format!("{}.{extension}", hex::encode(&Sha256::digest(text)[..12])));
    crate::secret::read_or_make(&file, || Ok(text.into())).map(|_| file)
}

/// What the names of the files of servers that were started here begin with.
fn prefix() -> io::Result<String> {
    Ok(hex::encode(&Sha256::digest(std::env::current_dir()?.as_os_str().as_encoded_bytes())[..12]))
}

/// A server's own file, which is removed when this is dropped.
pub(crate) struct Listing(File, PathBuf);

impl Listing {
    pub(crate) fn begin(location: Option<&Path>) -> io::Result<Self> {
        let folder = own_folder()?;
        // It is locked before it gets its name, since a file that is not locked is taken for a killed server's.
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.as_file().lock_shared()?;
        writeln!(file, "{}", serde_json::to_string(&location.map(std::path::absolute).transpose()?)?)?;
        let path = folder.join(format!("{}-{}.server", prefix()?, std::process::id()));
        Ok(Self(file.persist(&path)?, path))
    }

    pub(crate) fn ready(&mut self, reachable: &Reachable) -> io::Result<()> {
        writeln!(self.0, "{}", serde_json::to_string(reachable)?)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        fs::remove_file(&self.1).ok();
    }
}

/// The servers that were started in the current folder. It also removes what killed ones have left.
pub(crate) fn servers_here() -> Vec<Found> {
    let (Ok(files), Ok(prefix)) = (own_folder().and_then(fs::read_dir), prefix()) else { return Vec::new() };
    let found = |path: PathBuf| {
        let name = path.file_name()?.to_str().filter(|name| name.ends_with(".server"))?;
        if File::open(&path).ok()?.try_lock().is_ok() {
            fs::remove_file(&path).ok();
            return None;
        }
        let text = name.starts_with(&prefix).then(|| fs::read_to_string(&path).ok())??;
        let (location, reachable) = text.split_once('\n')?;
        Some(Found { location: serde_json::from_str(location).ok()?, reachable: serde_json::from_str(reachable).ok() })
    };
    files.flatten().filter_map(|entry| found(entry.path())).collect()
}
