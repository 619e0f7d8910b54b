//! List Blobs in Apache Arrow. Its columns are the elements of the XML listing, so it is made from that.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_array::builder::{MapBuilder, StringBuilder};
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StringArray, TimestampSecondArray, UInt64Array};
use arrow_ipc::writer::StreamWriter;
use percent_encoding::percent_decode_str;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use smalt_protocol::time::parse_http;
use smalt_protocol::{Code, Payload, Request, Response, Result};

const MEDIA_TYPE: &str = "application/vnd.apache.arrow.stream";

type Failure = Box<dyn std::error::Error>;

/// A blob or a prefix.
#[derive(Default)]
struct Item {
    fields: HashMap<String, String>,
    /// `Metadata` and `Tags`.
    maps: HashMap<&'static str, Vec<(String, String)>>,
}

pub(crate) fn is_asked(request: &Request) -> bool {
    request.header("accept").is_some_and(|accepted| accepted.contains(MEDIA_TYPE))
}

/// The items of a listing, and its next marker.
fn read(listing: &str) -> Result<(Vec<Item>, String), Failure> {
    let (mut reader, mut path, mut items) = (Reader::from_str(listing), Vec::<String>::new(), Vec::<Item>::new());
    let (mut marker, mut start, mut is_encoded) = (String::new(), None, false);
    reader.config_mut().expand_empty_elements = true;
    loop {
        let before = reader.buffer_position() as usize;
        match reader.read_event()? {
            Event::Start(element) => {
                path.push(element.name().as_ref().into());
                (start, is_encoded) =
                    (Some(reader.buffer_position() as usize), element.try_get_attribute("Encoded")?.is_some());
                if let [_, _, kind] = &path[..] {
                    let fields = HashMap::from([("ResourceType".into(), kind.to_ascii_lowercase())]);
                    items.push(Item { fields, ..Item::default() });
                }
            }
            Event::End(_) => {
                let mut text = unescape(start.take().map_or("", |start| &listing[start..before]))?.into_owned();
                if is_encoded {
                    text = percent_decode_str(&text).decode_utf8()?.into();
                }
                match (&Vec::from_iter(path.iter().map(String::as_str))[1..], items.last_mut()) {
                    (["NextMarker"], _) => marker = text,
                    ([_, _, "Metadata", name], Some(item)) => {
                        item.maps.entry("Metadata").or_default().push(((*name).into(), text))
                    }
                    ([_, _, "Tags", .., "Key"], Some(item)) => {
                        item.maps.entry("Tags").or_default().push((text, String::new()))
                    }
                    ([_, _, "Tags", .., "Value"], Some(item)) => {
                        item.maps.get_mut("Tags").and_then(|tags| tags.last_mut()).ok_or("a value has no key")?.1 =
                            text;
                    }
                    ([_, _, .., name], Some(item)) if !text.is_empty() => {
                        let name = if *name == "DestinationSnapshot" { "CopyDestinationSnapshot" } else { name };
                        item.fields.insert(name.into(), text);
                    }
                    _ => {}
                }
                path.pop();
            }
            Event::Eof => return Ok((items, marker)),
            _ => {}
        }
    }
}

fn column(name: &str, items: &[Item]) -> ArrayRef {
    let texts = items.iter().map(|item| item.fields.get(name).map(String::as_str));
    match name {
        "Content-Length" | "RemainingRetentionDays" | "TagCount" | "x-ms-blob-sequence-number" => {
            Arc::new(UInt64Array::from_iter(texts.map(|text| text?.parse().ok())))
        }
        "AccessTierInferred" | "Deleted" | "HasVersionsOnly" | "IncrementalCopy" | "IsCurrentVersion" | "LegalHold"
        | "Sealed" | "ServerEncrypted" => {
            Arc::new(BooleanArray::from_iter(texts.map(|text| text?.parse::<bool>().ok())))
        }
        _ if name.ends_with("Time") || matches!(name, "Last-Modified" | "ImmutabilityPolicyUntilDate") => {
            Arc::new(TimestampSecondArray::from_iter(texts.map(|text| Some(parse_http(text?)?.seconds()))))
        }
        _ => Arc::new(StringArray::from_iter(texts)),
    }
}

fn map_column(name: &str, items: &[Item]) -> Result<ArrayRef, Failure> {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for item in items {
        for (key, value) in item.maps.get(name).into_iter().flatten() {
            maps.keys().append_value(key);
            maps.values().append_value(value);
        }
        maps.append(item.maps.contains_key(name))?;
    }
    Ok(Arc::new(maps.finish()))
}

fn stream(listing: &[u8]) -> Result<Vec<u8>, Failure> {
    let (items, marker) = read(str::from_utf8(listing)?.trim_start_matches('\u{feff}'))?;
    let mut columns = BTreeMap::new();
    for name in items.iter().flat_map(|item| item.fields.keys().map(String::as_str)).chain(["Name"]) {
        columns.entry(name).or_insert_with(|| column(name, &items));
    }
    for name in ["Metadata", "Tags"].into_iter().filter(|name| items.iter().any(|item| item.maps.contains_key(name))) {
        columns.insert(name, map_column(name, &items)?);
    }
    let batch =
        RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, column)| (name, column, true)))?;
    let about =
        HashMap::from([("NextMarker".to_owned(), marker), ("NumberOfRecords".to_owned(), items.len().to_string())]);
    let schema = arrow_schema::Schema::new_with_metadata(batch.schema().fields().clone(), about);
    let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
    writer.write(&batch)?;
    Ok(writer.into_inner()?)
}

pub(crate) fn from_xml(listing: Response) -> Result<Response> {
    let Payload::Whole(xml) = &listing.payload else { return Ok(listing) };
    let body = stream(xml).map_err(|failure| Code::InternalError.because(failure))?;
    Ok(listing.body(MEDIA_TYPE, body))
}
