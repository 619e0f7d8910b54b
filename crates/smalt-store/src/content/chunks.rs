//! The layout of an extent: chunks of 64 KiB, the last one shorter, each followed by its checksum.

use std::ops::Range;

use bytes::Bytes;

use crate::{Error, ExtentId, Result};

pub(super) const CHUNK: usize = 64 << 10;
pub(super) const SUM: usize = 4;
pub(super) const STORED_CHUNK: usize = CHUNK + SUM;

/// Covers the chunk's place too, so that sound bytes in the wrong place fail it.
fn checksum(id: ExtentId, index: u64, data: &[u8]) -> [u8; SUM] {
    let place = crc_fast::crc32_iscsi(&id.wrapping_add(index.into()).to_le_bytes());
    (place.rotate_left(1) ^ crc_fast::crc32_iscsi(data)).to_le_bytes()
}

/// Ends the chunk whose data is the last `length` bytes of `stored`.
pub(super) fn seal(id: ExtentId, index: u64, stored: &mut Vec<u8>, length: usize) {
    let sum = checksum(id, index, &stored[stored.len() - length..]);
    stored.extend_from_slice(&sum);
}

/// Where the chunks that hold `range` lie in an extent with `length` bytes of data.
pub(super) fn stored_range(range: &Range<u64>, length: u64) -> Range<u64> {
    let chunk = CHUNK as u64;
    let stored_length = length.saturating_add(length.div_ceil(chunk) * SUM as u64);
    range.start / chunk * STORED_CHUNK as u64..stored_length.min(range.end.div_ceil(chunk) * STORED_CHUNK as u64)
}

/// Checks the bytes read from [`stored_range`], and gives the data of `range` in pieces.
pub(super) fn open(id: ExtentId, range: &Range<u64>, stored: &Bytes) -> Result<Vec<Bytes>> {
    let first = range.start / CHUNK as u64;
    let pieces = stored.chunks(STORED_CHUNK).zip(first..).map(|(chunk, index)| {
        let sound = chunk.split_last_chunk().filter(|(data, sum)| checksum(id, index, data) == **sum);
        let (data, _) = sound.ok_or_else(|| Error::Damaged(format!("chunk {index} of the extent {id:032x}")))?;
        let at = index * CHUNK as u64;
        let wanted = range.start.saturating_sub(at) as usize..data.len().min((range.end - at) as usize);
        Ok(stored.slice_ref(&data[wanted]))
    });
    pieces.collect()
}
