//! The reply's body: an Avro file with one message in each block.
//!
//! It is written here and not by the Avro library, which puts a record's namespace in a field of its own. The SDKs for
//! JavaScript, .NET and Java look for the whole of it in `name`.

use bytes::Bytes;
use prost::encoding::encode_varint;

use crate::fault::{Fault, Outcome};

/// Where the reply's body goes.
pub trait Sink {
    /// Waits until there is room. Says whether the client is still there.
    fn send(&self, piece: Bytes) -> bool;

    fn is_wanted(&self) -> bool;
}

const SCHEMA: &str = concat!(
    r#"[{"type":"record","name":"com.microsoft.azure.storage.queryBlobContents.resultData","#,
    r#""fields":[{"name":"data","type":"bytes"}]},"#,
    r#"{"type":"record","name":"com.microsoft.azure.storage.queryBlobContents.error","#,
    r#""fields":[{"name":"fatal","type":"boolean"},{"name":"name","type":"string"},"#,
    r#"{"name":"description","type":"string"},{"name":"position","type":"long"}]},"#,
    r#"{"type":"record","name":"com.microsoft.azure.storage.queryBlobContents.progress","#,
    r#""fields":[{"name":"bytesScanned","type":"long"},{"name":"totalBytes","type":"long"}]},"#,
    r#"{"type":"record","name":"com.microsoft.azure.storage.queryBlobContents.end","#,
    r#""fields":[{"name":"totalBytes","type":"long"}]}]"#,
);

enum Field<'a> {
    Bytes(&'a [u8]),
    Long(u64),
    Flag(bool),
}

pub(crate) struct Messages<'a> {
    sink: &'a dyn Sink,
    /// Ends each block.
    marker: [u8; 16],
    total: u64,
    unsent: Vec<u8>,
    /// They follow the data that was made before them.
    errors: Vec<u8>,
    has_sent_data: bool,
}

fn encode(fields: &[Field], out: &mut Vec<u8>) {
    for field in fields {
        match field {
            Field::Long(number) => encode_varint(number << 1, out),
            Field::Flag(flag) => out.push((*flag).into()),
            Field::Bytes(bytes) => {
                encode_varint((bytes.len() as u64) << 1, out);
                out.extend_from_slice(bytes);
            }
        }
    }
}

/// The first field is the record's place in [`SCHEMA`].
fn block(fields: &[Field], marker: &[u8], out: &mut Vec<u8>) {
    let mut record = Vec::new();
    encode(fields, &mut record);
    encode(&[Field::Long(1), Field::Bytes(&record)], out);
    out.extend_from_slice(marker);
}

impl<'a> Messages<'a> {
    /// Sends the file's header.
    pub(crate) fn begin(sink: &'a dyn Sink, marker: [u8; 16], total: u64) -> Outcome<Self> {
        let mut unsent = b"Obj\x01".to_vec();
        encode(
            &[Field::Long(1), Field::Bytes(b"avro.schema"), Field::Bytes(SCHEMA.as_bytes()), Field::Long(0)],
            &mut unsent,
        );
        unsent.extend(marker);
        let mut messages = Self { sink, marker, total, unsent, errors: Vec::new(), has_sent_data: false };
        messages.send().map(|()| messages)
    }

    fn send(&mut self) -> Outcome<()> {
        if self.sink.send(std::mem::take(&mut self.unsent).into()) { Ok(()) } else { Err(Fault::abandoned()) }
    }

    /// The first message is always one of data, even if that is empty.
    pub(crate) fn data(&mut self, data: &[u8]) {
        if !data.is_empty() || !self.has_sent_data {
            block(&[Field::Long(0), Field::Bytes(data)], &self.marker, &mut self.unsent);
        }
        self.has_sent_data = true;
        self.unsent.append(&mut self.errors);
    }

    pub(crate) fn error(&mut self, is_fatal: bool, name: &str, description: &str, position: u64) {
        let [name, description] = [name, description].map(|text| Field::Bytes(text.as_bytes()));
        block(
            &[Field::Long(1), Field::Flag(is_fatal), name, description, Field::Long(position)],
            &self.marker,
            &mut self.errors,
        );
    }

    pub(crate) fn unsent_errors(&self) -> usize {
        self.errors.len()
    }

    pub(crate) fn progress(&mut self, scanned: u64) -> Outcome<()> {
        block(&[Field::Long(2), Field::Long(scanned), Field::Long(self.total)], &self.marker, &mut self.unsent);
        self.send()
    }

    pub(crate) fn end(mut self) -> Outcome<()> {
        block(&[Field::Long(3), Field::Long(self.total)], &self.marker, &mut self.unsent);
        self.send()
    }
}
