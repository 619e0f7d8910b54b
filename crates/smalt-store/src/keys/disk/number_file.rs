//! A number in a file of its own, which is written in place and never synced.
//!
//! It outlasts the end of the process. After a power cut it holds an earlier value, or none.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::folder::unless_missing;

/// The version of the last commit that was acknowledged. It tells a journal that lost its end from one that ends there.
pub(super) const ACKNOWLEDGED: &str = "acknowledged";
/// What [`crate::KeyStore::hint`] gives.
pub(super) const HINT: &str = "hint";

pub(super) struct NumberFile {
    path: PathBuf,
    file: Option<File>,
}

impl NumberFile {
    pub(super) fn beside(database: &Path, name: &str) -> Self {
        Self { path: database.with_file_name(name), file: None }
    }

    pub(super) fn read(&self) -> io::Result<Option<u64>> {
        let bytes = unless_missing(std::fs::read(&self.path))?.unwrap_or_default();
        let number = bytes.first_chunk().map(|number| u64::from_be_bytes(*number));
        Ok(number.filter(|&number| bytes == encode(number)))
    }

    pub(super) fn write(&mut self, number: u64) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(File::options().create(true).write(true).truncate(false).open(&self.path)?),
        };
        file.rewind()?;
        file.write_all(&encode(number))
    }

    pub(super) fn remove(&mut self) -> io::Result<()> {
        self.file = None;
        unless_missing(std::fs::remove_file(&self.path)).map(drop)
    }
}

fn encode(number: u64) -> Vec<u8> {
    let number = number.to_be_bytes();
    [&number[..], &crc_fast::crc32_iscsi(&number).to_be_bytes()].concat()
}
