//! Reading Parquet, page by page.

use std::io::{Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use base64::prelude::*;
use bytes::Bytes;
use jiff::SignedDuration;
use parquet::basic::{LogicalType, TimeUnit};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::record::Field;
use prost::encoding::decode_varint;
use smalt_protocol::Error;

use super::row::{Row, Visit};
use crate::fault::{Fault, Outcome};
use crate::moment::Moment;
use crate::source::Source;
use crate::value::Value;

/// Of the footer, and of a page once it is unpacked.
const PART_BYTES: u64 = 128 << 20;
/// Columns and groups of them. The library goes into nested groups by recursion, with no limit of its own.
const SCHEMA_ELEMENTS: u64 = 4096;
/// What is fetched at a time of a page's header, whose length nothing tells.
const HEADER_BYTES: u64 = 4 << 10;

pub(crate) struct Records {
    file: File,
    reader: SerializedFileReader<File>,
}

#[derive(Clone)]
struct File {
    source: Arc<dyn Source>,
    /// The offset of the furthest page that has been read.
    fetched: Arc<AtomicU64>,
    /// The library has no way to pass on why the source failed.
    failure: Arc<OnceLock<Error>>,
}

/// The file from an offset on.
struct Tail {
    file: File,
    offset: u64,
    fetched: Cursor<Bytes>,
}

/// In Thrift's compact form, a footer and a page's header each begin with a field that is a number. Gives what follows that.
fn after_first_field(mut thrift: &[u8]) -> Option<&[u8]> {
    thrift = thrift.strip_prefix(&[0x15])?;
    decode_varint(&mut thrift).ok().map(|_| thrift)
}

fn schema_elements(footer: &[u8]) -> Option<u64> {
    match after_first_field(footer)? {
        [0x19, 0xfc, count @ ..] => decode_varint(&mut &*count).ok(),
        [0x19, count, ..] => Some((count >> 4).into()),
        _ => None,
    }
}

fn unpacked_size(page_header: &[u8]) -> Option<u64> {
    decode_varint(&mut after_first_field(page_header)?.strip_prefix(&[0x15])?).ok().map(|zigzag| zigzag / 2)
}

impl File {
    fn footer(&self) -> Option<Bytes> {
        let end = self.len().checked_sub(8)?;
        let length = u32::from_le_bytes(self.get_bytes(end, 8).ok()?.strip_suffix(b"PAR1")?.try_into().ok()?);
        self.get_bytes(end.checked_sub(length.into())?, length.min(32) as usize).ok()
    }

    /// Runs the library, which panics on some types and on some damage.
    fn guarded<T>(&self, work: impl FnOnce() -> Result<T, ParquetError>) -> Outcome<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        match (outcome, self.failure.get()) {
            (_, Some(error)) => Err(error.clone().into()),
            (Ok(outcome), _) => {
                outcome.map_err(|error| Fault::unreadable(format_args!("Invalid parquet file. {error}")))
            }
            (Err(_), _) => {
                Err(Fault::unreadable("Invalid parquet file. It is damaged, or has a type that cannot be read."))
            }
        }
    }
}

impl Length for File {
    fn len(&self) -> u64 {
        self.source.length()
    }
}

impl ChunkReader for File {
    type T = Tail;

    fn get_read(&self, start: u64) -> Result<Tail, ParquetError> {
        let mut tail = Tail { file: self.clone(), offset: start, fetched: Cursor::default() };
        tail.fetch()?;
        let is_footer = start + 8 == self.len();
        match is_footer || unpacked_size(tail.fetched.get_ref()).is_some_and(|size| size <= PART_BYTES) {
            true => Ok(tail),
            false => Err(ParquetError::General("A page is damaged, or larger than 128 MiB.".into())),
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let end = start.checked_add(length as u64).filter(|&end| end <= self.len() && length as u64 <= PART_BYTES);
        let end =
            end.ok_or_else(|| ParquetError::General("A part is out of bounds, or larger than 128 MiB.".into()))?;
        let mut bytes = Vec::with_capacity(length);
        for piece in self.source.read(start..end) {
            let failed = |error| ParquetError::General(self.failure.get_or_init(|| error).message());
            bytes.extend_from_slice(&piece.map_err(failed)?);
        }
        Ok(bytes.into())
    }
}

impl Tail {
    fn fetch(&mut self) -> Result<(), ParquetError> {
        let length = HEADER_BYTES.min(self.file.len().saturating_sub(self.offset));
        self.fetched = Cursor::new(self.file.get_bytes(self.offset, length as usize)?);
        self.file.fetched.fetch_max(self.offset, Ordering::Relaxed);
        self.offset += length;
        Ok(())
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.fetched.position() == self.fetched.get_ref().len() as u64 {
            self.fetch()?;
        }
        self.fetched.read(buffer)
    }
}

/// One that is out of range stays the number that is stored.
fn time(stored: i64, since_epoch: impl FnOnce(i64) -> SignedDuration) -> Value<'static> {
    Moment::utc(since_epoch(stored)).map_or(Value::Int(stored), Value::Time)
}

fn json_of<'a>(brackets: &[u8; 2], members: impl Iterator<Item = (Option<Value<'a>>, &'a Field)>) -> Value<'static> {
    let mut json = vec![brackets[0]];
    for (name, field) in members {
        json.extend((json.len() > 1).then_some(b','));
        if let Some(name) = name {
            Value::Text(name.text().unwrap_or_default()).write_json(&mut json);
            json.push(b':');
        }
        value_of(field).write_json(&mut json);
    }
    json.push(brackets[1]);
    Value::Json(String::from_utf8_lossy(&json).into_owned().into())
}

fn value_of(field: &Field) -> Value<'_> {
    let number = |is_finite: bool, digits: String| if is_finite { Value::Json(digits.into()) } else { Value::Null };
    match field {
        Field::Null => Value::Null,
        Field::Bool(truth) => Value::Bool(*truth),
        Field::Int(int) => Value::Int((*int).into()),
        Field::Long(int) => Value::Int(*int),
        Field::Byte(_) | Field::Short(_) | Field::UByte(_) | Field::UShort(_) | Field::UInt(_) | Field::ULong(_) => {
            number(true, field.to_string())
        }
        Field::Decimal(_) => {
            // The library writes no zero before the point, and a point after a whole number.
            let digits = field.to_string().replace("-.", "-0.");
            number(true, format!("{}{}", if digits.starts_with('.') { "0" } else { "" }, digits.trim_end_matches('.')))
        }
        Field::Float16(float) => number(float.is_finite(), float.to_string()),
        Field::Float(float) => number(float.is_finite(), format!("{float:?}")),
        Field::Double(float) => number(float.is_finite(), format!("{float:?}")),
        Field::Str(text) => Value::Text(text.into()),
        Field::Bytes(bytes) => Value::Text(BASE64_STANDARD.encode(bytes).into()),
        Field::Date(days) => time((*days).into(), |days| SignedDuration::from_hours(days * 24)),
        Field::TimeMillis(_) | Field::TimeMicros(_) => Value::Text(field.to_string().into()),
        Field::TimestampMillis(millis) => time(*millis, SignedDuration::from_millis),
        Field::TimestampMicros(micros) => time(*micros, SignedDuration::from_micros),
        Field::Group(row) => {
            json_of(b"{}", row.get_column_iter().map(|(name, field)| (Some(Value::Text(name.into())), field)))
        }
        Field::ListInternal(list) => json_of(b"[]", list.elements().iter().map(|field| (None, field))),
        Field::MapInternal(map) => {
            json_of(b"{}", map.entries().iter().map(|(key, field)| (Some(value_of(key)), field)))
        }
    }
}

impl Records {
    pub(super) fn open(source: Arc<dyn Source>) -> Outcome<Self> {
        let file = File { source, fetched: Arc::default(), failure: Arc::default() };
        match file.guarded(|| Ok(file.footer()))?.as_deref().and_then(schema_elements) {
            None => return Err(Fault::unreadable("Invalid parquet file. Corrupt footer.")),
            Some(..=SCHEMA_ELEMENTS) => {}
            Some(_) => return Err(Fault::unreadable("The parquet file has more than 4,096 columns and groups.")),
        }
        let reader = file.guarded(|| SerializedFileReader::new(file.clone()))?;
        file.fetched.store(0, Ordering::Relaxed);
        Ok(Self { file, reader })
    }

    fn columns(&self) -> &[Arc<parquet::schema::types::Type>] {
        self.reader.metadata().file_metadata().schema().get_fields()
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.columns().iter().map(|column| column.name().into()).collect()
    }

    /// A row has no offset of its own, so it is given that of the furthest page that has been read.
    pub(super) fn scan(self, visit: Visit) -> Outcome<()> {
        // The library gives these as plain numbers.
        let have_nanoseconds = Vec::from_iter(self.columns().iter().map(|column| {
            matches!(column.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp(kind)) if kind.unit == TimeUnit::NANOS)
        }));
        let mut rows = self.file.guarded(|| self.reader.get_row_iter(None))?;
        while let Some(row) = self.file.guarded(|| rows.next().transpose())? {
            let value = |((_, field), has_nanoseconds): ((_, _), &bool)| match field {
                &Field::Long(nanoseconds) if *has_nanoseconds => time(nanoseconds, SignedDuration::from_nanos),
                _ => value_of(field),
            };
            let values = self.file.guarded(|| Ok(row.get_column_iter().zip(&have_nanoseconds).map(value).collect()))?;
            if !visit(Some(&Row::Typed(values)), self.file.fetched.load(Ordering::Relaxed))? {
                break;
            }
        }
        Ok(())
    }
}
