//! Packs: files that are only appended to, each named by the version before its first commit.
//!
//! The newest are the journal. Once SQLite has its rows, a pack stays only for the sake of its large values.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::Version;
use crate::folder::unless_missing;

/// The version before a pack's first commit.
pub(super) type PackId = Version;

/// A value of this size stays in its pack, and SQLite has only its [`Place`].
pub(super) const PACKED_BYTES: u64 = 768;
#[cfg(target_os = "linux")]
const SPARE_BYTES: u64 = 4 << 20;

/// Where a value is. SQLite has it as text, which tells it from a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) pack: PackId,
    pub(super) offset: u64,
    pub(super) length: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {} {}", self.pack, self.offset, self.length)
    }
}

impl Place {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let mut numbers = str::from_utf8(text).ok()?.split(' ');
        let (pack, offset, length) = (numbers.next()?, numbers.next()?, numbers.next()?);
        Some(Self { pack: pack.parse().ok()?, offset: offset.parse().ok()?, length: length.parse().ok()? })
    }
}

/// The folder of packs.
#[derive(Clone)]
pub(super) struct Packs {
    pub(super) folder: PathBuf,
}

impl Packs {
    pub(super) fn beside(database: &Path) -> Self {
        Self { folder: database.with_file_name("packs") }
    }

    pub(super) fn path(&self, pack: PackId) -> PathBuf {
        self.folder.join(format!("{pack:020}"))
    }

    /// The oldest first.
    pub(super) fn list(&self) -> io::Result<Vec<PackId>> {
        let mut packs = Vec::new();
        for file in unless_missing(fs::read_dir(&self.folder))?.into_iter().flatten() {
            packs.extend(file?.file_name().to_str().and_then(|name| name.parse::<PackId>().ok()));
        }
        packs.sort_unstable();
        Ok(packs)
    }

    /// Whether this much can move into SQLite, by way of its log, and leave room for commits. Only Linux is asked.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(super) fn has_room_to_move(&self, bytes: u64) -> bool {
        #[cfg(target_os = "linux")]
        if let Ok(disk) = rustix::fs::statvfs(&self.folder) {
            return bytes == 0 || disk.f_bavail.saturating_mul(disk.f_frsize) >= 2 * bytes + SPARE_BYTES;
        }
        true
    }

    pub(super) fn bytes(&self) -> io::Result<u64> {
        Ok(self.list()?.into_iter().filter_map(|pack| self.path(pack).metadata().ok()).map(|file| file.len()).sum())
    }
}

/// Reads values, and keeps the last pack open for the next one.
pub(super) struct PackReader<'a> {
    packs: &'a Packs,
    open: Option<(PackId, File)>,
}

impl<'a> PackReader<'a> {
    pub(super) fn new(packs: &'a Packs) -> Self {
        Self { packs, open: None }
    }

    /// `None` if the pack is gone or too short.
    pub(super) fn read(&mut self, place: Place) -> io::Result<Option<Vec<u8>>> {
        if self.open.as_ref().is_none_or(|(pack, _)| *pack != place.pack) {
            self.open = unless_missing(File::open(self.packs.path(place.pack)))?.map(|file| (place.pack, file));
        }
        self.open.as_ref().map_or(Ok(None), |(_, file)| read_at(file, place.offset, place.length))
    }
}

/// `None` if the file ends before that.
pub(super) fn read_at(file: &File, offset: u64, length: u32) -> io::Result<Option<Vec<u8>>> {
    // A damaged length must not fill the memory.
    if length > 1 << 20 && offset.saturating_add(length.into()) > file.metadata()?.len() {
        return Ok(None);
    }
    let mut bytes = vec![0; length as usize];
    #[cfg(unix)]
    let read = std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, offset);
    #[cfg(not(unix))]
    let read = io::Seek::seek(&mut &*file, io::SeekFrom::Start(offset))
        .and_then(|_| io::Read::read_exact(&mut &*file, &mut bytes));
    match read {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
        read => read.map(|()| Some(bytes)),
    }
}

pub(super) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
    #[cfg(not(unix))]
    io::Seek::seek(&mut &*file, io::SeekFrom::Start(offset)).and_then(|_| io::Write::write_all(&mut &*file, bytes))
}
