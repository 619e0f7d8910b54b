//! Writing entities and tables as JSON, straight into the reply.

use std::fmt::Display;
use std::io::Write;

use base64::display::Base64Display;
use base64::prelude::*;
use smalt_rest::time::Iso;
use smalt_rest::{Call, Response, Result};

use super::format::Metadata;
use super::{etag, options, path};
use crate::entity::Entity;
use crate::value::Value;

/// Writes the members of one set: the entities of a table, or the tables.
pub(crate) struct Renderer {
    metadata: Metadata,
    base_url: String,
    account: String,
    set: String,
    select: Option<Vec<String>>,
    /// `$select` as it is echoed in `odata.metadata`.
    select_echo: String,
}

impl Renderer {
    pub(crate) fn new(call: &Call, set: &str) -> Result<Self> {
        let echo = call.request.parameter("$select").map(|list| format!("&$select={}", list.replace(' ', "%20")));
        Ok(Self {
            metadata: Metadata::of(&call.request)?,
            base_url: call.base_url(),
            account: call.tenant.account.name.clone(),
            set: set.to_owned(),
            select: options::select(call)?,
            select_echo: echo.unwrap_or_default(),
        })
    }

    /// A reply with one object, whose members `write` adds.
    pub(crate) fn single(
        &self,
        response: Response,
        write: impl FnOnce(&mut Vec<u8>) -> smalt_store::Result<()>,
    ) -> Result<Response> {
        let mut json = self.begin("/@Element", 1024);
        write(&mut json)?;
        Ok(self.end(response, json))
    }

    pub(crate) fn collection(&self, items: &[u8]) -> Response {
        let mut json = self.begin("", items.len() + 256);
        member(&mut json, "value").push(b'[');
        json.extend_from_slice(items);
        json.push(b']');
        self.end(Response::ok(), json)
    }

    fn begin(&self, element: &str, capacity: usize) -> Vec<u8> {
        let mut json = Vec::with_capacity(capacity);
        json.push(b'{');
        if self.metadata != Metadata::None {
            let url = format!("{}/$metadata#{}{element}{}", self.base_url, self.set, self.select_echo);
            string(member(&mut json, "odata.metadata"), &url);
        }
        json
    }

    fn end(&self, response: Response, mut json: Vec<u8>) -> Response {
        json.push(b'}');

        super::format::odata(response).body(self.metadata.content_type(), json)
    }

    pub(crate) fn table(&self, name: &str, json: &mut Vec<u8>) -> smalt_store::Result<()> {
        self.identity(|| path::table_link(name), None, json);
        string(member(json, "TableName"), name);
        Ok(())
    }

    pub(crate) fn entity(&self, entity: &Entity, json: &mut Vec<u8>) -> smalt_store::Result<()> {
        let etag = (self.metadata != Metadata::None).then(|| etag::format(entity.timestamp));
        self.identity(|| path::entity_link(&self.set, &entity.key), etag, json);
        if let Some(names) = &self.select {
            for name in names {
                match entity.get(name)? {
                    Some(value) => self.property(name, &value, json),
                    None => member(json, name).extend_from_slice(b"null"),
                }
            }
            return Ok(());
        }
        string(member(json, "PartitionKey"), &entity.key.partition);
        string(member(json, "RowKey"), &entity.key.row);
        self.property("Timestamp", &Value::DateTime(entity.timestamp), json);
        entity.properties().try_for_each(|property| property.map(|(name, value)| self.property(name, &value, json)))
    }

    fn identity(&self, link: impl FnOnce() -> String, etag: Option<String>, json: &mut Vec<u8>) {
        let link = (self.metadata == Metadata::Full).then(link);
        if let Some(link) = &link {
            string(member(json, "odata.type"), &format!("{}.{}", self.account, self.set));
            string(member(json, "odata.id"), &format!("{}/{link}", self.base_url));
        }
        for (name, value) in [("odata.etag", etag), ("odata.editLink", link)] {
            value.inspect(|value| string(member(json, name), value));
        }
    }

    fn property(&self, name: &str, value: &Value, json: &mut Vec<u8>) {
        let mut typed = |kind: &str, text: &dyn Display| {
            if self.metadata == Metadata::Full || (self.metadata == Metadata::Minimal && name != "Timestamp") {
                string(member(json, &format!("{name}@odata.type")), kind);
            }
            plain(member(json, name), format_args!("\"{text}\""));
        };
        match value {
            Value::Binary(bytes) => typed("Edm.Binary", &Base64Display::new(bytes, &BASE64_STANDARD)),
            Value::Int64(number) => typed("Edm.Int64", number),
            Value::DateTime(time) => typed("Edm.DateTime", &Iso::short(*time)),
            Value::Guid(guid) => typed("Edm.Guid", guid),
            Value::Double(number) if number.is_nan() => typed("Edm.Double", &"NaN"),
            Value::Double(f64::INFINITY) => typed("Edm.Double", &"Infinity"),
            Value::Double(f64::NEG_INFINITY) => typed("Edm.Double", &"-Infinity"),
            Value::Double(number) => double(member(json, name), *number),
            Value::String(text) => string(member(json, name), text),
            Value::Boolean(flag) => plain(member(json, name), flag),
            Value::Int32(number) => plain(member(json, name), number),
        }
    }
}

/// Begins a member of the object that is open; its value goes next.
fn member<'a>(json: &'a mut Vec<u8>, name: &str) -> &'a mut Vec<u8> {
    if json.last() != Some(&b'{') {
        json.push(b',');
    }
    string(json, name);
    json.push(b':');
    json
}

fn string(json: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(json, text).expect("writing to memory");
}

fn plain(json: &mut Vec<u8>, value: impl Display) {
    write!(json, "{value}").expect("writing to memory");
}

/// As .NET writes a double, and so that it never reads as an integer: `3.0`, `0.25`, `1E+20`, `1.5E-07`.
fn double(json: &mut Vec<u8>, number: f64) {
    if number == 0.0 || (1e-4..1e15).contains(&number.abs()) {
        return plain(json, format_args!("{number:?}"));
    }
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').expect("the format has an exponent");
    plain(json, format_args!("{digits}E{:+03}", exponent.parse::<i32>().expect("an exponent is a number")));
}
