//! Extents as files, spread over 256 folders by the last byte of their id.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{ExtentId, ExtentStore, ExtentWriter, MEDIUM_BYTES};
use crate::folder::{Folder, sync_folder, unless_missing};
use crate::{Error, Result};

/// A large extent is synced this often on its way, so that reads and commits never queue behind all of it.
const SYNC_BYTES: usize = 2 << 20;

pub(crate) struct FileExtents(Arc<Layout>);

struct Layout {
    root: PathBuf,
    /// Whether each folder's own entry is known to be durable. That it exists does not say so.
    durable: [AtomicBool; 256],
    _folder: Arc<Folder>,
}

impl FileExtents {
    pub(crate) fn new(folder: Arc<Folder>) -> Self {
        let root = folder.path().join("extents");
        Self(Arc::new(Layout { root, durable: [const { AtomicBool::new(false) }; 256], _folder: folder }))
    }

    pub(crate) fn has_root(&self) -> bool {
        self.0.check().is_ok()
    }

    pub(crate) fn create_root(&self) -> io::Result<()> {
        fs::create_dir_all(&self.0.root)
    }
}

impl Layout {
    fn folder(&self, id: ExtentId) -> PathBuf {
        self.root.join(format!("{:02x}", id as u8))
    }

    fn file(&self, id: ExtentId) -> PathBuf {
        self.folder(id).join(format!("{id:032x}"))
    }

    fn check(&self) -> Result<()> {
        let missing = || Error::Missing("the folder of extents was removed while Smalt was running".into());
        self.root.is_dir().then_some(()).ok_or_else(missing)
    }

    fn create(&self, id: ExtentId) -> Result<File> {
        self.check()?;
        let durable = &self.durable[usize::from(id as u8)];
        if !durable.load(Ordering::Acquire) {
            fs::create_dir_all(self.folder(id))?;
            sync_folder(&self.root)?;
            durable.store(true, Ordering::Release);
        }
        Ok(File::create_new(self.file(id))?)
    }

    fn read(&self, id: ExtentId, range: Range<u64>, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut file = File::open(self.file(id))?;
        file.seek(SeekFrom::Start(range.start))?;
        bytes.resize((range.end - range.start) as usize, 0);
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn list(&self, last_byte: u8) -> io::Result<Vec<ExtentId>> {
        let files = unless_missing(fs::read_dir(self.folder(last_byte.into())))?.into_iter().flatten();
        let id = |file: fs::DirEntry| ExtentId::from_str_radix(file.file_name().to_str()?, 16).ok();
        files.filter_map(|file| file.map(id).transpose()).collect()
    }

    /// A file that is missing may have been removed by a process that was killed before it synced.
    fn delete(&self, ids: Vec<ExtentId>) -> io::Result<()> {
        ids.iter().try_for_each(|&id| unless_missing(fs::remove_file(self.file(id))).map(drop))?;
        let folders = BTreeSet::from_iter(ids.into_iter().map(|id| self.folder(id)));
        folders.iter().try_for_each(|folder| unless_missing(sync_folder(folder)).map(drop))
    }
}

#[async_trait]
impl ExtentStore for FileExtents {
    async fn create(&self, id: ExtentId) -> Result<Box<dyn ExtentWriter>> {
        let layout = self.0.clone();
        let file = spawn_blocking(move || layout.create(id)).await??;
        Ok(Box::new(FileWriter {
            file: Arc::new(Unfinished { file, path: Some(self.0.file(id)) }),
            unsynced: 0,
            writing: None,
        }))
    }

    async fn read(&self, id: ExtentId, range: Range<u64>) -> Result<Bytes> {
        let layout = self.0.clone();
        // Freed memory goes back to the thread that allocated it, and one that has gone idle would keep it.
        let room = Vec::with_capacity((range.end - range.start) as usize);
        match spawn_blocking(move || layout.read(id, range, room)).await? {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => {
                Err(Error::Damaged(format!("the extent {id:032x} is missing or short")))
            }
            bytes => Ok(bytes?.into()),
        }
    }

    async fn list(&self, last_byte: u8) -> Result<Vec<ExtentId>> {
        let layout = self.0.clone();
        Ok(spawn_blocking(move || layout.list(last_byte)).await??)
    }

    async fn delete(&self, ids: Vec<ExtentId>) -> Result<()> {
        let layout = self.0.clone();
        Ok(spawn_blocking(move || layout.delete(ids)).await??)
    }

    fn inline_bytes(&self) -> u64 {
        MEDIUM_BYTES as u64
    }

    fn health(&self) -> Result<()> {
        self.0.check()
    }
}

/// A file that is removed unless it gets finished. The collector would do that too, but it needs room for a commit,
/// and this file may be what has filled the disk.
struct Unfinished {
    file: File,
    path: Option<PathBuf>,
}

impl Unfinished {
    fn finish(mut self) -> io::Result<()> {
        self.file.sync_data()?;
        self.path.iter().try_for_each(|path| sync_folder(&path.with_file_name("")))?;
        self.path = None;
        Ok(())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.path.take().map(fs::remove_file);
    }
}

struct FileWriter {
    file: Arc<Unfinished>,
    unsynced: usize,
    /// The write that runs while the caller gathers the next bytes.
    writing: Option<JoinHandle<io::Result<()>>>,
}

impl FileWriter {
    async fn settle(&mut self) -> Result<()> {
        if let Some(writing) = self.writing.take() {
            writing.await??;
        }
        Ok(())
    }
}

#[async_trait]
impl ExtentWriter for FileWriter {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.settle().await?;
        let file = self.file.clone();
        let is_due = self.unsynced + bytes.len() >= SYNC_BYTES;
        self.unsynced = if is_due { 0 } else { self.unsynced + bytes.len() };
        self.writing = Some(spawn_blocking(move || {
            (&file.file).write_all(&bytes)?;
            if is_due { file.file.sync_data() } else { Ok(()) }
        }));
        Ok(())
    }

    async fn finish(mut self: Box<Self>) -> Result<()> {
        self.settle().await?;
        let file = Arc::into_inner(self.file).expect("no write is running");
        Ok(spawn_blocking(move || file.finish()).await??)
    }
}
