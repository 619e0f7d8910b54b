//! The pack that commits are appended to. Each record is synced before the next one is written.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::layers::Layer;
use super::packs::{PackId, Packs, write_at};
use super::record::Record;
use crate::folder::sync_folder;
use crate::keys::Changes;
use crate::watched::Watched;
use crate::{Result, Version};

/// A pack is closed at this length, once its layer takes this much memory, or at this age.
const PACK_BYTES: u64 = 32 << 20;
const LAYER_BYTES: usize = 8 << 20;
const AGE: Duration = Duration::from_secs(5);
/// A sync that makes a file longer takes up to twice the time. So while records are as small as this on average, the
/// file is filled with up to this many zeros ahead of them.
const SMALL_RECORD_BYTES: u64 = 32 << 10;
const MOST_ZEROS: u64 = 256 << 10;
/// How much of a record is gathered for one write.
const WRITE_BYTES: usize = 256 << 10;

/// A pack whose rows SQLite does not have yet.
pub(super) struct Segment {
    /// It can still be read if the pack was removed.
    pub(super) file: File,
    pub(super) watched: Watched,
    /// Where its last durable record ends.
    pub(super) end: u64,
    pub(super) layer: Layer,
}

pub(super) struct Journal {
    pub(super) segment: Segment,
    began: Instant,
    records: u64,
    /// Where the zeros end.
    filled: u64,
    /// Whether a record may follow the last durable one.
    has_failed: bool,
    buffer: Vec<u8>,
}

impl Journal {
    /// A pack of this name can only be one that never got a record.
    pub(super) fn create(packs: &Packs, pack: PackId) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(packs.path(pack))?;
        sync_folder(&packs.folder)?;
        let segment = Segment { file, watched: Watched::new(packs.path(pack))?, end: 0, layer: Layer::new(pack) };
        Ok(Self { segment, began: Instant::now(), records: 0, filled: 0, has_failed: false, buffer: Vec::new() })
    }

    pub(super) fn is_due(&self) -> bool {
        self.segment.end >= PACK_BYTES || self.segment.layer.bytes >= LAYER_BYTES || self.began.elapsed() >= AGE
    }

    /// Makes changes durable, and adds them to the layer if `confirm` then agrees.
    pub(super) fn append(
        &mut self,
        version: Version,
        changes: &Changes,
        confirm: impl FnOnce(&Segment) -> Result<()>,
    ) -> Result<()> {
        self.drop_failed_record()?;
        let (record, parts) = Record::new(self.segment.layer.pack, self.segment.end, version, changes)?;
        self.has_failed = true;
        self.write(&parts)?;
        self.records += 1;
        self.fill_after(record.end());
        self.segment.file.sync_data()?;
        confirm(&self.segment)?;
        self.has_failed = false;
        self.segment.end = record.end();
        let values = changes.values().map(|entry| entry.as_ref().map_or(&[][..], |entry| &entry.value));
        self.segment.layer.add(&record, values);
        Ok(())
    }

    fn write(&mut self, parts: &[Bytes]) -> io::Result<()> {
        let mut offset = self.segment.end;
        self.buffer.clear();
        for piece in parts.iter().flat_map(|part| part.chunks(WRITE_BYTES)) {
            if self.buffer.len() >= WRITE_BYTES {
                write_at(&self.segment.file, offset, &self.buffer)?;
                offset += self.buffer.len() as u64;
                self.buffer.clear();
            }
            self.buffer.extend_from_slice(piece);
        }
        write_at(&self.segment.file, offset, &self.buffer)
    }

    /// The zeros only save time, so a disk that has no room for them fails no commit.
    fn fill_after(&mut self, end: u64) {
        if end > self.filled && end / self.records <= SMALL_RECORD_BYTES {
            let zeros = vec![0; end.min(MOST_ZEROS) as usize];
            self.filled = end + zeros.len() as u64;
            write_at(&self.segment.file, end, &zeros).ok();
        }
    }

    /// The next commit gets the version that the failed one had, so no start may find both.
    fn drop_failed_record(&mut self) -> io::Result<()> {
        if self.has_failed {
            self.segment.file.set_len(self.segment.end)?;
            self.segment.file.sync_data()?;
            (self.has_failed, self.filled) = (false, 0);
        }
        Ok(())
    }

    /// After this has succeeded, another pack may follow.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.drop_failed_record()?;
        self.segment.file.set_len(self.segment.end)
    }
}
