//! A data folder: its format version, its privacy, and the lock that keeps a second process out.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::watched::Watched;
use crate::{Error, FORMAT, KNOWN_FORMATS, OpenError, Result};

/// The mode of a folder that only its owner can enter.
pub const PRIVATE: u32 = 0o700;

pub(crate) struct Folder {
    path: PathBuf,
    /// Whether it has no `format` file yet. That is written last, so a folder that has one had a database.
    pub(crate) is_new: bool,
    format: AtomicU32,
    /// The operating system releases the lock when the process ends, however it ends.
    lock: Option<(File, Watched)>,
}

impl Folder {
    /// Creates the folder if it is missing.
    pub(crate) fn open(path: &Path) -> Result<Self, OpenError> {
        let (stored, absolute) = (stored_format(path)?, std::path::absolute(path).map_err(unusable(path))?);
        let (is_new, format) = (stored.is_none(), stored.unwrap_or(assumed_format(path)).into());
        if is_new {
            create_folder(&absolute).map_err(unusable(path))?;
        }
        protect_folder(path, PRIVATE);
        let lock = File::options().create(true).append(true).open(path.join("lock")).map_err(unusable(path))?;
        lock.try_lock().map_err(refusal(path))?;
        let watched = Watched::new(absolute.join("lock")).map_err(unusable(path))?;
        Ok(Self { path: absolute, is_new, format, lock: Some((lock, watched)) })
    }

    /// Writes nothing. It keeps a server out, and lets other readers in.
    pub(crate) fn open_read_only(path: &Path) -> Result<Self, OpenError> {
        let (stored, absolute) = (stored_format(path)?, std::path::absolute(path).map_err(unusable(path))?);
        let (is_new, format) = (stored.is_none(), stored.unwrap_or(assumed_format(path)).into());
        let lock = match unless_missing(File::open(path.join("lock"))).map_err(unusable(path))? {
            Some(lock) => {
                lock.try_lock_shared().map_err(refusal(path))?;
                Some((lock, Watched::new(absolute.join("lock")).map_err(unusable(path))?))
            }
            None => None,
        };
        Ok(Self { path: absolute, is_new, format, lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it has what is only made after `format`.
    pub(crate) fn has_traces_of_data(&self) -> io::Result<bool> {
        let has_files = |name| -> io::Result<bool> {
            Ok(unless_missing(fs::read_dir(self.path.join(name)))?.is_some_and(|mut files| files.next().is_some()))
        };
        Ok(self.path.join("acknowledged").exists() || has_files("extents")? || has_files("packs")?)
    }

    /// Fails if the folder at this path is no longer the one that was locked.
    pub(crate) fn check(&self) -> Result<()> {
        self.lock.as_ref().map_or(Ok(()), |(_, watched)| watched.check().map(drop))
    }

    /// Call it once everything is in the folder, and before any write is acknowledged.
    pub(crate) fn finish(&self) -> io::Result<()> {
        sync_folder(&self.path)?;
        if self.is_new && self.format() == FORMAT { self.write_format() } else { Ok(()) }
    }

    pub(crate) fn format(&self) -> u32 {
        self.format.load(Relaxed)
    }

    /// It goes through a rename, so that a crash leaves the old file or the new one.
    pub(crate) fn write_format(&self) -> io::Result<()> {
        let draft = self.path.join("format.new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{FORMAT}")?;
        file.sync_all()?;
        fs::rename(draft, self.path.join("format"))?;
        sync_folder(&self.path)?;
        self.format.store(FORMAT, Relaxed);
        Ok(())
    }
}

/// Refuses a format that this build cannot read.
fn stored_format(path: &Path) -> Result<Option<u32>, OpenError> {
    let Some(text) = unless_missing(fs::read_to_string(path.join("format"))).map_err(unusable(path))? else {
        return Ok(None);
    };
    match text.trim().parse() {
        Ok(format) if KNOWN_FORMATS.contains(&format) => Ok(Some(format)),
        _ => Err(OpenError::UnknownFormat { path: path.into(), found: text.trim().into(), known: FORMAT }),
    }
}

/// Keys that have lost their `format` file go through every migration, each of which can be repeated.
fn assumed_format(path: &Path) -> u32 {
    if path.join("keys.sqlite").exists() { *KNOWN_FORMATS.start() } else { FORMAT }
}

pub(crate) fn unusable<E: Into<Error>>(path: &Path) -> impl Fn(E) -> OpenError {
    |error| OpenError::Unusable { path: path.into(), source: error.into() }
}

fn refusal(path: &Path) -> impl Fn(TryLockError) -> OpenError {
    |error| match error {
        TryLockError::WouldBlock => OpenError::Locked(path.into()),
        TryLockError::Error(error) => unusable(path)(error),
    }
}

pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Creates a folder, and any missing above it, so that they survive a power cut. The path must be absolute.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent() else { return Ok(()) };
    let existed = path.is_dir();
    if !existed {
        create_folder(parent)?;
        fs::create_dir_all(path)?;
    }
    // One that exists may be the work of a process that was killed just here, or lie in a folder that cannot be read.
    sync_folder(parent).or_else(|error| if existed { Ok(()) } else { Err(error) })
}

/// Gives a folder a mode, and has git ignore it. A failure is only logged: a server must start on a full disk, and on
/// a volume that another user owns.
pub fn protect_folder(path: &Path, mode: u32) {
    let ignore = path.join(".gitignore");
    let is_ignored = ignore.metadata().is_ok_and(|file| file.len() > 0);
    let restricted = set_mode(path, mode);
    if let Err(error) = restricted.and(if is_ignored { Ok(()) } else { fs::write(ignore, "*\n") }) {
        tracing::warn!("cannot make {} private and ignored by git: {error}", path.display());
    }
}

/// On Windows a file inherits the access of its folder, and this does nothing.
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        if path.metadata()?.permissions().mode() & 0o777 != mode {
            fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
        }
    }
    #[cfg(not(unix))]
    let _ = (path, mode);
    Ok(())
}

/// Makes a folder's entries durable. Windows cannot open a folder for this, and journals them itself.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { File::open(path)?.sync_all() }
}

/// Whether a process has the database in this folder open for writing.
pub fn is_in_use(path: &Path) -> bool {
    matches!(Folder::open_read_only(path), Err(OpenError::Locked(_)))
}
