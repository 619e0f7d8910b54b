//! The envelopes that an error travels in.

use std::fmt::Display;

use http::StatusCode;
use smalt_base::Time;

use crate::error::Parts;
use crate::time::Iso;
use crate::xml::Xml;
use crate::{Code, Error, Response};

pub const JSON: &str = "application/json;charset=utf-8";
const ODATA_NAMESPACE: &str = "http://schemas.microsoft.com/ado/2007/08/dataservices/metadata";

/// The form of an error's body.
#[derive(Debug, Clone, Copy)]
pub enum Envelope {
    /// No body, and so no content type: the C++ SDK parses whatever is said to be XML, even in reply to `HEAD`.
    None,
    /// `<Error>`, with an element for each detail.
    Xml,
    /// A page, for the visitors of a static website.
    Html,
    /// `<m:error>`.
    ODataXml,
    /// `odata.error`, under this content type.
    ODataJson(&'static str),
    /// `error`, with the code that this API has for the one that was raised.
    Json(fn(Code) -> Code),
}

impl Error {
    /// The same error in the terms of the API that an envelope belongs to.
    #[must_use]
    pub fn for_envelope(mut self, envelope: Envelope) -> Self {
        let Envelope::Json(translate) = envelope else { return self };
        let code = translate(self.code());
        if let Some(message) = code.data_lake_message().or((code != self.code()).then(|| code.message())) {
            self.0.message = message.into();
            self.0.code = code;
        }
        self
    }

    pub fn render(self, envelope: Envelope, request_id: impl Display, now: Time) -> Response {
        let reason = self.reason();
        let Parts { code, status, message, explanations, mut details, headers } = *self.0;
        if !explanations.is_empty() {
            details.push(("Reason", explanations.join(" ")));
        }
        let is_odata = matches!(envelope, Envelope::ODataXml | Envelope::ODataJson(_));
        let mut text = format!("{message}\nRequestId:{request_id}\nTime:{}", Iso::full(now));
        // OData has no place for details, and clients fail on fields that they do not know.
        if is_odata {
            text.extend(details.iter().map(|(name, value)| format!("\n{name}:{value}")));
        }
        let mut response = Response::new(status).header("x-ms-error-code", code.name());
        // Table has the usual phrases, but for the refusal that Azure's front end makes.
        response.reason_phrase = (!is_odata || code == Code::AuthenticationFailed).then_some(message);
        response.refusal = Some((code, reason));
        let response = headers.iter().fold(response, |response, (name, value)| response.header(name, value));
        match envelope {
            _ if status == StatusCode::NOT_MODIFIED => response.header("content-type", "application/xml"),
            Envelope::None => response,
            Envelope::Html => {
                let (name, number, time) = (code.name(), status.as_u16(), Iso::full(now));
                let page = format!(
                    "<!DOCTYPE html><html><head><title>{name}</title></head><body><h1>{}</h1><p><ul><li>HttpStatusCode: {number}</li>\
         <li>ErrorCode: {name}</li><li>RequestId : {request_id}</li><li>TimeStamp : {time}</li></ul></p></body></html>",
                    quick_xml::escape::escape(code.message())
                );
                response.body("text/html", page)
            }
            Envelope::Xml => response.xml(Xml::document("Error", &[], |xml| {
                xml.text("Code", code.name()).text("Message", &text);
                for (name, value) in &details {
                    xml.text(name, value);
                }
            })),
            Envelope::ODataXml => response.xml(Xml::document("m:error", &[("xmlns:m", ODATA_NAMESPACE)], |xml| {
                xml.text("m:code", code.name()).text_with("m:message", &[("xml:lang", "en-US")], &text);
            })),
            Envelope::Json(_) => {
                // Azure has no `detail` for most errors, so Smalt's own explanation goes at the end of the message.
                if let Some((name, reason)) = details.pop_if(|_| !explanations.is_empty()) {
                    text += &format!("\n{name}:{reason}");
                }
                let mut error = serde_json::json!({ "code": code.name(), "message": text });
                if !details.is_empty() {
                    error["detail"] = details.into_iter().collect();
                }
                response.body(JSON, serde_json::json!({ "error": error }).to_string())
            }
            Envelope::ODataJson(content_type) => {
                let message = serde_json::json!({ "lang": "en-US", "value": text });
                let error = serde_json::json!({ "odata.error": { "code": code.name(), "message": message } });
                response.body(content_type, error.to_string())
            }
        }
    }
}
