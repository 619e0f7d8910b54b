//! An entity's record, laid out so that a filter finds one property without decoding the others.
//!
//! It is the layout's number (one byte) and the timestamp (eight), then for each property: its type (one byte), the
//! lengths of its name (two) and of its value (four), the name and the value. Numbers are little-endian.

use bytes::Bytes;
use smalt_protocol::{Code, Result};
use smalt_service::{Inspector, Links, RecordKey};
use smalt_store::{Error, Time};
use uuid::Uuid;

use crate::key::EntityKey;
use crate::value::{Value, utf16_length};

const LAYOUT: u8 = 1;

pub(crate) const PROPERTIES: usize = 252;
pub(crate) const ENTITY_BYTES: usize = 1 << 20;

/// Properties in their stored form, without the keys and the timestamp.
#[derive(Default)]
pub(crate) struct Properties(Vec<u8>);

impl Properties {
    /// The name must be within its limit.
    pub(crate) fn push(&mut self, name: &str, value: &Value) {
        let mut push = |kind, value: &[u8]| Field { kind, name: name.as_bytes(), value }.write(&mut self.0);
        match value {
            Value::String(text) => push(b's', text.as_bytes()),
            Value::Binary(bytes) => push(b'x', bytes),
            Value::Boolean(flag) => push(b'b', &[u8::from(*flag)]),
            Value::Int32(number) => push(b'i', &number.to_le_bytes()),
            Value::Int64(number) => push(b'l', &number.to_le_bytes()),
            Value::Double(number) => push(b'd', &number.to_le_bytes()),
            Value::DateTime(time) => push(b't', &time.0.to_le_bytes()),
            Value::Guid(guid) => push(b'g', guid.as_bytes()),
        }
    }

    /// The record of an entity with these properties, and with those of `kept` that they do not replace.
    pub(crate) fn record(&self, key: &EntityKey, timestamp: Time, kept: Option<&Record>) -> Result<Bytes> {
        let mut record = Vec::with_capacity(9 + self.0.len() + kept.map_or(0, |kept| kept.fields.0.len()));
        record.push(LAYOUT);
        record.extend(timestamp.0.to_le_bytes());
        for field in kept.map_or(Fields(&[]), |kept| kept.fields.clone()) {
            let field = field?;
            if Fields(&self.0).named(field.name)?.is_none() {
                field.write(&mut record);
            }
        }
        record.extend_from_slice(&self.0);
        Entity::new(key.borrowed(), &record)?.check_limits()?;
        Ok(record.into())
    }
}

/// A view of a record.
pub(crate) struct Record<'a> {
    pub(crate) timestamp: Time,
    fields: Fields<'a>,
}

/// A view of a stored entity.
pub(crate) struct Entity<'a> {
    pub(crate) key: EntityKey<'a>,
    pub(crate) record: Record<'a>,
}

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn new(record: &'a [u8]) -> Result<Self, Error> {
        match record.split_first_chunk::<9>() {
            Some((&[LAYOUT, ref timestamp @ ..], fields)) => {
                Ok(Self { timestamp: Time(i64::from_le_bytes(*timestamp)), fields: Fields(fields) })
            }
            _ => Err(malformed()),
        }
    }

    /// Any property, the keys and the timestamp included. `key` is called only if one of the keys is wanted.
    #[inline(always)]
    pub(crate) fn get(
        &self,
        name: &str,
        key: impl FnOnce() -> Result<EntityKey<'a>, Error>,
    ) -> Result<Option<Value<'a>>, Error> {
        Ok(Some(match name {
            "PartitionKey" => Value::String(key()?.partition),
            "RowKey" => Value::String(key()?.row),
            "Timestamp" => Value::DateTime(self.timestamp),
            _ => match self.fields.clone().named(name.as_bytes())? {
                Some(field) => field.value()?,
                None => return Ok(None),
            },
        }))
    }
}

impl<'a> Entity<'a> {
    pub(crate) fn new(key: EntityKey<'a>, record: &'a [u8]) -> Result<Self, Error> {
        Ok(Self { key, record: Record::new(record)? })
    }

    pub(crate) fn get(&self, name: &str) -> Result<Option<Value<'_>>, Error> {
        self.record.get(name, || Ok(self.key.borrowed()))
    }

    /// The user's own properties.
    pub(crate) fn properties(&self) -> impl Iterator<Item = Result<(&'a str, Value<'a>), Error>> {
        self.record.fields.clone().map(|field| {
            let field = field?;
            Ok((str::from_utf8(field.name).map_err(|_| malformed())?, field.value()?))
        })
    }

    fn check_limits(&self) -> Result<()> {
        let (mut count, mut size) = (0, 4 + 2 * (utf16_length(&self.key.partition) + utf16_length(&self.key.row)));
        for property in self.properties() {
            let (name, value) = property?;
            count += 1;
            size += 8 + 2 * utf16_length(name) + value.size();
        }
        Code::TooManyProperties.unless(count <= PROPERTIES)?;
        Code::EntityTooLarge.unless(size <= ENTITY_BYTES)
    }
}

pub(crate) const INSPECTOR: Inspector = Inspector {
    links: |_, kept, record| {
        let RecordKey::Item(_, key) = kept else { return None };
        let entity = Entity::new(EntityKey::decode(key).ok()?, record).ok()?;
        entity.properties().all(|property| property.is_ok()).then(Links::default)
    },
    name: |key| EntityKey::decode(key).ok().map(|key| format!("{}/{}", key.partition, key.row)),
};

#[cold]
fn malformed() -> Error {
    Error::Damaged("an entity's record is malformed".into())
}

struct Field<'a> {
    kind: u8,
    name: &'a [u8],
    value: &'a [u8],
}

impl<'a> Field<'a> {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.kind);
        out.extend((self.name.len() as u16).to_le_bytes());
        out.extend((self.value.len() as u32).to_le_bytes());
        out.extend_from_slice(self.name);
        out.extend_from_slice(self.value);
    }

    #[inline(always)]
    fn value(&self) -> Result<Value<'a>, Error> {
        Ok(match self.kind {
            b's' => Value::String(str::from_utf8(self.value).map_err(|_| malformed())?.into()),
            b'x' => Value::Binary(self.value.into()),
            b'b' => Value::Boolean(self.array()? != [0]),
            b'i' => Value::Int32(i32::from_le_bytes(self.array()?)),
            b'l' => Value::Int64(i64::from_le_bytes(self.array()?)),
            b'd' => Value::Double(f64::from_le_bytes(self.array()?)),
            b't' => Value::DateTime(Time(i64::from_le_bytes(self.array()?))),
            b'g' => Value::Guid(Uuid::from_bytes(self.array()?)),
            _ => return Err(malformed()),
        })
    }

    fn array<const N: usize>(&self) -> Result<[u8; N], Error> {
        self.value.try_into().map_err(|_| malformed())
    }
}

#[derive(Clone)]
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    fn named(mut self, name: &[u8]) -> Result<Option<Field<'a>>, Error> {
        while !self.0.is_empty() {
            let field = self.split().ok_or_else(malformed)?;
            if field.name == name {
                return Ok(Some(field));
            }
        }
        Ok(None)
    }

    #[inline]
    fn split(&mut self) -> Option<Field<'a>> {
        let (&[kind, n0, n1, v0, v1, v2, v3], rest) = std::mem::take(&mut self.0).split_first_chunk()?;
        let (name, rest) = rest.split_at_checked(u16::from_le_bytes([n0, n1]).into())?;
        let (value, rest) = rest.split_at_checked(u32::from_le_bytes([v0, v1, v2, v3]) as usize)?;
        self.0 = rest;
        Some(Field { kind, name, value })
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| self.split().ok_or_else(malformed))
    }
}
