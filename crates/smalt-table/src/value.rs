//! The eight types that a property can have.

use std::borrow::Cow;
use std::cmp::Ordering;

use smalt_store::{Time, compare_text};
use uuid::Uuid;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value<'a> {
    String(Cow<'a, str>),
    Binary(Cow<'a, [u8]>),
    Boolean(bool),
    Int32(i32),
    Int64(i64),
    Double(f64),
    DateTime(Time),
    Guid(Uuid),
}

impl Value<'_> {
    /// Orders a stored value against a filter's constant; `None` only for NaN.
    ///
    /// A numeric constant widens to the stored type, never the other way. Any other difference in type makes the
    /// stored value the lesser.
    #[inline]
    pub(crate) fn compare(&self, constant: &Value) -> Option<Ordering> {
        Some(match (self, constant) {
            (Self::String(stored), Value::String(constant)) => compare_text(stored.as_bytes(), constant.as_bytes()),
            (Self::Binary(stored), Value::Binary(constant)) => stored.cmp(constant),
            (Self::Boolean(stored), Value::Boolean(constant)) => stored.cmp(constant),
            (Self::Int32(stored), Value::Int32(constant)) => stored.cmp(constant),
            (Self::Int64(stored), &Value::Int32(constant)) => stored.cmp(&constant.into()),
            (Self::Int64(stored), Value::Int64(constant)) => stored.cmp(constant),
            (Self::Double(stored), &Value::Int32(constant)) => stored.partial_cmp(&constant.into())?,
            (Self::Double(stored), &Value::Int64(constant)) => stored.partial_cmp(&(constant as f64))?,
            (Self::Double(stored), Value::Double(constant)) => stored.partial_cmp(constant)?,
            (Self::DateTime(stored), Value::DateTime(constant)) => stored.cmp(constant),
            (Self::Guid(stored), Value::Guid(constant)) => stored.cmp(constant),
            _ => Ordering::Less,
        })
    }

    /// What the value adds to an entity's size, by Azure's formula.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::String(text) => 4 + 2 * utf16_length(text),
            Self::Binary(bytes) => 4 + bytes.len(),
            Self::Boolean(_) => 1,
            Self::Int32(_) => 4,
            Self::Int64(_) | Self::Double(_) | Self::DateTime(_) => 8,
            Self::Guid(_) => 16,
        }
    }
}

pub(crate) fn utf16_length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}
