//! A pack is a run of records, one for each group of commits, and perhaps zeros after them.
//!
//! A record is a mark (eight bytes), the length and the checksum of its [`Table`] (four each), the table, and the values.

use std::fs::File;
use std::io;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;

use super::packs::{PackId, Place, read_at};
use crate::keys::Changes;
use crate::{Version, checksum};

const HEADER_BYTES: u32 = 16;

#[derive(Message)]
pub(super) struct Table {
    /// Of the group's last commit.
    #[prost(uint64, tag = "1")]
    pub(super) version: Version,
    #[prost(uint32, tag = "2")]
    pub(super) value_bytes: u32,
    #[prost(message, repeated, tag = "3")]
    pub(super) changes: Vec<Change>,
}

#[derive(Message)]
pub(super) struct Change {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) key: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub(super) version: Version,
    /// Of the key and the value.
    #[prost(sfixed32, tag = "3")]
    pub(super) sum: i32,
    /// Among the record's values.
    #[prost(uint32, tag = "4")]
    offset: u32,
    /// `None` deletes the key.
    #[prost(uint32, optional, tag = "5")]
    length: Option<u32>,
}

impl Change {
    /// `None` if it is a delete, or lies outside the record's values.
    pub(super) fn value_in<'a>(&self, values: &'a [u8]) -> Option<&'a [u8]> {
        values.get(self.offset as usize..)?.get(..self.length? as usize)
    }
}

pub(super) struct Record {
    pack: PackId,
    pub(super) start: u64,
    values_start: u64,
    pub(super) table: Table,
}

/// It depends on the record's place, so that a pack which is stored as a value is never taken for records.
fn mark(pack: PackId, start: u64) -> [u8; 8] {
    (u64::from_be_bytes(*b"SmaltPak") ^ pack.rotate_left(32) ^ start).to_be_bytes()
}

impl Record {
    /// Gives the record, and the bytes of which it consists.
    pub(super) fn new(pack: PackId, start: u64, version: Version, changes: &Changes) -> io::Result<(Self, Vec<Bytes>)> {
        let too_large = |_| io::Error::other("a commit has more than 4 GiB");
        // An entry of the replication log holds the group's other values, which are then not written again.
        let largest = changes.values().flatten().map(|entry| &entry.value).max_by_key(|value| value.len());
        let largest = largest.cloned().unwrap_or_default();
        let mut table = Table { version, value_bytes: 0, changes: Vec::with_capacity(changes.len()) };
        let mut value_bytes = largest.len();
        let mut parts = vec![Bytes::new(), Bytes::new(), largest.clone()];
        for (key, entry) in changes {
            let mut change = Change { key: key.to_vec(), version, ..Change::default() };
            if let Some(entry) = entry {
                let offset = offset_within(&largest, &entry.value).unwrap_or_else(|| {
                    parts.push(entry.value.clone());
                    value_bytes += entry.value.len();
                    value_bytes - entry.value.len()
                });
                change.version = entry.version;
                change.sum = checksum(key, &entry.value);
                change.offset = offset.try_into().map_err(too_large)?;
                change.length = Some(entry.value.len().try_into().map_err(too_large)?);
            }
            table.changes.push(change);
        }
        table.value_bytes = value_bytes.try_into().map_err(too_large)?;

        let encoded = table.encode_to_vec();
        let mut header = mark(pack, start).to_vec();
        header.put_u32(encoded.len().try_into().map_err(too_large)?);
        header.put_u32(crc_fast::crc32_iscsi(&encoded));
        let values_start = start + (header.len() + encoded.len()) as u64;
        (parts[0], parts[1]) = (header.into(), encoded.into());
        Ok((Self { pack, start, values_start, table }, parts))
    }

    /// `None` unless a sound table begins there. It does not look at the values.
    pub(super) fn read(file: &File, pack: PackId, start: u64) -> io::Result<Option<Self>> {
        let header = read_at(file, start, HEADER_BYTES)?.unwrap_or_default();
        let Some(mut rest) = header.strip_prefix(&mark(pack, start)) else { return Ok(None) };
        let (length, sum, table_start) = (rest.get_u32(), rest.get_u32(), start + u64::from(HEADER_BYTES));
        let encoded = read_at(file, table_start, length)?.filter(|table| crc_fast::crc32_iscsi(table) == sum);
        // Zeros would pass for an empty table with its checksum.
        let table = encoded.and_then(|table| Table::decode(&*table).ok()).filter(|table| table.version > pack);
        Ok(table.map(|table| Self { pack, start, values_start: table_start + u64::from(length), table }))
    }

    /// The last record that begins after an offset, whatever lies between.
    pub(super) fn last_after(file: &File, pack: PackId, offset: u64) -> io::Result<Option<Self>> {
        let length = file.metadata()?.len().saturating_sub(offset).try_into().unwrap_or(u32::MAX);
        let rest = read_at(file, offset, length)?.unwrap_or_default();
        for (index, bytes) in rest.windows(8).enumerate().skip(1).rev() {
            let start = offset + index as u64;
            if bytes == mark(pack, start)
                && let Some(record) = Self::read(file, pack, start)?
            {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// `None` unless all of them pass their checksums.
    pub(super) fn read_values(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let is_sound = |change: &Change, values: &[u8]| {
            change.length.is_none()
                || change.value_in(values).is_some_and(|value| checksum(&change.key, value) == change.sum)
        };
        let values = read_at(file, self.values_start, self.table.value_bytes)?;
        Ok(values.filter(|values| self.table.changes.iter().all(|change| is_sound(change, values))))
    }

    pub(super) fn end(&self) -> u64 {
        self.values_start + u64::from(self.table.value_bytes)
    }

    /// `None` for a delete.
    pub(super) fn place_of(&self, change: &Change) -> Option<Place> {
        Some(Place { pack: self.pack, offset: self.values_start + u64::from(change.offset), length: change.length? })
    }
}

/// Where a part begins, if it is the same memory as some of the whole.
fn offset_within(whole: &[u8], part: &[u8]) -> Option<usize> {
    part.first()
        .map_or(Some(0), |first| whole.element_offset(first))
        .filter(|offset| offset + part.len() <= whole.len())
}
