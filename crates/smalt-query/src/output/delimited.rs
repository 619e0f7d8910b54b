//! Writing a field of CSV.

use crate::formats::Delimited;

/// Azure quotes a field that has any of the format's marks, and escapes the escape character too.
pub(super) fn write_field(format: &Delimited, mut text: &str, out: &mut Vec<u8>) {
    let Delimited { column_separator, record_separator, quote, escape, .. } = format;
    let escape = if escape.is_empty() { quote } else { escape };
    let marks = [column_separator, record_separator, quote, escape, "\n", "\r"];
    let firsts = marks.map(|mark| mark.as_bytes()[0]);
    if !text.bytes().any(|byte| firsts.contains(&byte)) || !marks.iter().any(|mark| text.contains(mark)) {
        return out.extend_from_slice(text.as_bytes());
    }
    out.extend_from_slice(quote.as_bytes());
    while let Some(character) = text.chars().next() {
        let special = [quote, escape].into_iter().find(|mark| text.starts_with(*mark));
        let (part, rest) = text.split_at(special.map_or(character.len_utf8(), String::len));
        out.extend_from_slice(if special.is_some() { escape.as_bytes() } else { b"" });
        out.extend_from_slice(part.as_bytes());
        text = rest;
    }
    out.extend_from_slice(quote.as_bytes());
}
