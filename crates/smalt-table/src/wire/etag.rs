//! An entity's ETag, which is its timestamp.

use percent_encoding::percent_decode_str;
use smalt_rest::time::{Iso, parse_iso};
use smalt_rest::{Code, Result};
use smalt_store::Time;

use crate::write::Expects;

pub(crate) fn format(timestamp: Time) -> String {
    format!("W/\"datetime'{}'\"", Iso::short(timestamp).to_string().replace(':', "%3A"))
}

/// Reads `If-Match`.
pub(crate) fn parse(text: &str) -> Result<Expects> {
    if text == "*" {
        return Ok(Expects::AnEntity);
    }
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    let timestamp = decoded.strip_prefix("W/\"datetime'").and_then(|rest| parse_iso(rest.strip_suffix("'\"")?));
    match timestamp {
        Some(timestamp) => Ok(Expects::Timestamp(timestamp)),
        // An ETag, but one that no entity has.
        None if decoded.starts_with("W/\"") && decoded.ends_with('"') => Ok(Expects::Timestamp(Time(i64::MIN))),
        None => Err(Code::InvalidInput.because("If-Match must be * or one entity's ETag.")),
    }
}
