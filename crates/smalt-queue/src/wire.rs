//! The Queue service's paths, parameters and documents.

use std::time::Duration;

use base64::prelude::*;
use serde::Deserialize;
use smalt_auth::SasScope;
use smalt_protocol::time::EARLIEST;
use smalt_protocol::xml::Xml;
use smalt_protocol::{Code, Error, Request, Result, Version, time, xml};
use smalt_service::{AccountSettings, Call, Level, Parent, Resource};
use smalt_store::Time;
use uuid::Uuid;

use crate::record::Message;

pub(crate) const QUEUE: Level = Level("queue");
pub(crate) const MESSAGES: Level = Level("messages");
pub(crate) const MESSAGE: Level = Level("message");

pub(crate) const VISIBILITY: &str = "visibilitytimeout";
pub(crate) const WEEK_SECONDS: i64 = 7 * 24 * 60 * 60;
const TEXT_BYTES: u64 = 64 << 10;
/// Room for the longest text with every character escaped.
const BODY_BYTES: u64 = 512 << 10;
/// A pop receipt is these bytes, then the time at which the message is next visible as a Windows `FILETIME`.
const RECEIPT_HEAD: [u8; 12] = [2, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0];

pub(crate) fn resolve(_: &mut Request, path: &str, _: &AccountSettings) -> Result<Resource> {
    let is_messages = |segment: &str| segment.eq_ignore_ascii_case("messages");
    let mut segments = path.strip_suffix('/').unwrap_or(path).splitn(3, '/');
    let (queue, second, id) = (segments.next().unwrap_or_default(), segments.next(), segments.next());
    let level = match (queue, second, id) {
        ("", None, _) => Level::SERVICE,
        (_, None, _) => QUEUE,
        (_, Some(second), None) if is_messages(second) => MESSAGES,
        (_, Some(second), Some(id)) if is_messages(second) && !id.contains('/') => MESSAGE,
        _ => return Err(Code::InvalidUri.into()),
    };
    if level != Level::SERVICE {
        Parent::check_name(queue, smalt_service::is_dns_label)?;
    }
    Ok(Resource { level, parent: queue.to_owned(), item: id.unwrap_or_default().to_owned() })
}

pub(crate) fn sas_scope(_: &Request, resource: &Resource, _: Version) -> Result<SasScope> {
    Ok(SasScope { parent: resource.parent.clone(), name: resource.parent.clone(), ..SasScope::default() })
}

pub(crate) fn visibility(call: &Call, least_seconds: i64) -> Result<Option<Duration>> {
    let seconds = call.request.number(VISIBILITY, least_seconds..=WEEK_SECONDS)?;
    Ok(seconds.map(|seconds| Duration::from_secs(seconds.cast_unsigned())))
}

pub(crate) fn pop_receipt(visible: i64) -> String {
    BASE64_STANDARD.encode([&RECEIPT_HEAD[..], &(visible - EARLIEST.0).to_le_bytes()].concat())
}

/// Where a request says that its message is.
pub(crate) struct Receipt {
    pub(crate) id: Uuid,
    pub(crate) visible: i64,
}

impl Receipt {
    pub(crate) fn parse(call: &Call) -> Result<Self> {
        // A client that does not escape the receipt has its `+` read as a space.
        let visible = call.request.parameter_with("popreceipt", |text| {
            let bytes = BASE64_STANDARD.decode(text.replace(' ', "+")).ok()?;
            Some(i64::from_le_bytes(*bytes.last_chunk()?).wrapping_add(EARLIEST.0))
        })?;
        let visible = visible.ok_or_else(|| Error::missing_parameter("popreceipt"))?;
        Ok(Self { id: Uuid::try_parse(&call.resource.item).map_err(|_| Code::MessageNotFound)?, visible })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Document {
    message_text: Option<String>,
}

pub(crate) fn check_length(text: u64) -> Result<()> {
    if text > TEXT_BYTES { Err(Error::too_large(TEXT_BYTES)) } else { Ok(()) }
}

/// The text in a request's body, unless there is no body.
pub(crate) async fn text(call: &Call) -> Result<Option<String>> {
    let body = call.read_body(BODY_BYTES).await;
    let body =
        body.map_err(
            |error| if error.code() == Code::RequestBodyTooLarge { Error::too_large(TEXT_BYTES) } else { error },
        )?;
    if body.is_empty() {
        return Ok(None);
    }
    let text = xml::parse::<Document>("QueueMessage", &body)?.message_text;
    let text = text.ok_or_else(|| Code::InvalidXmlDocument.because("It has no MessageText."))?;
    check_length(text.len() as u64)?;
    // A character reference can name what may not be written.
    xml::check_characters(&text)?;
    Ok(Some(text))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shown {
    Put,
    Peeked,
    Taken,
}

pub(crate) fn list(messages: &[Message], shown: Shown) -> Xml {
    Xml::document("QueueMessagesList", &[], |xml| {
        for message in messages {
            xml.element("QueueMessage", |xml| {
                xml.text("MessageId", Uuid::from_slice(&message.id).unwrap_or_default())
                    .text("InsertionTime", time::http(Time(message.inserted)))
                    .text("ExpirationTime", time::http(Time(message.expires)));
                if shown != Shown::Peeked {
                    xml.text("PopReceipt", pop_receipt(message.visible))
                        .text("TimeNextVisible", time::http(Time(message.visible)));
                }
                if shown != Shown::Put {
                    xml.text("DequeueCount", message.dequeue_count).text("MessageText", &message.text);
                }
            });
        }
    })
}

pub(crate) fn only_peeks(request: &Request) -> bool {
    request.parameter("peekonly").is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
}
