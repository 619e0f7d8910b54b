//! A data folder: its format version, and the lock that keeps a second process out.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::OpenError;

/// The version of everything that is stored: files, tables, keys and records.
pub const FORMAT: u32 = 1;

pub(crate) struct Folder {
    path: PathBuf,
    /// The operating system releases the lock when the process ends, however it ends.
    _lock: File,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self, OpenError> {
        let unusable = |error: io::Error| OpenError::Unusable { path: path.into(), source: error.into() };
        let is_new = match fs::read_to_string(path.join("format")) {
            Ok(found) if found.trim().parse() == Ok(FORMAT) => false,
            Ok(found) => {
                return Err(OpenError::UnknownFormat { path: path.into(), found: found.trim().into(), known: FORMAT });
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => true,
            Err(error) => return Err(unusable(error)),
        };
        let absolute = std::path::absolute(path).map_err(unusable)?;
        if is_new {
            create_folder(&absolute).map_err(unusable)?;
        }
        let lock = File::options().create(true).append(true).open(path.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::Locked(path.into()),
            TryLockError::Error(error) => unusable(error),
        })?;
        let folder = Self { path: absolute, _lock: lock };
        if is_new {
            folder.write_format().map_err(unusable)?;
        }
        Ok(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Call it once everything is in the folder, and before any write is acknowledged.
    pub(crate) fn sync(&self) -> io::Result<()> {
        sync_folder(&self.path)
    }

    /// Goes through a rename, so that a crash leaves the file whole or absent.
    fn write_format(&self) -> io::Result<()> {
        let draft = self.path.join("format.new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{FORMAT}")?;
        file.sync_all()?;
        fs::rename(draft, self.path.join("format"))
    }
}

/// Creates a folder, and any missing above it, so that they survive a power cut. The path must be absolute.
fn create_folder(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent() else { return Ok(()) };
    let existed = path.is_dir();
    if !existed {
        create_folder(parent)?;
        fs::create_dir_all(path)?;
    }
    // One that exists may be the work of a process that was killed just here, or lie in a folder that cannot be read.
    sync_folder(parent).or_else(|error| if existed { Ok(()) } else { Err(error) })
}

/// Makes a folder's entries durable. Windows cannot open a folder for this, and journals them itself.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { File::open(path)?.sync_all() }
}
