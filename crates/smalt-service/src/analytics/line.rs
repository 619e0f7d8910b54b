//! One entry of a log, in Azure's formats 1.0 and 2.0.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use smalt_auth::{Principal, bearer};
use smalt_protocol::time::Iso;
use smalt_protocol::{Code, Request, Response, Version, time};
use smalt_store::Time;

use super::{Heading, Settings};
use crate::destination::Destination;
use crate::{Account, Call, Exchange, OperationSpec};

const HOUR: i64 = 60 * 60 * Time::TICKS_PER_SECOND;
const CONDITIONS: [&str; 4] = ["If-Modified-Since", "If-Unmodified-Since", "If-Match", "If-None-Match"];

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Key,
    Sas,
    Bearer,
    Anonymous,
}

/// What a line needs beyond the [`Exchange`].
pub(crate) struct Line {
    account: Arc<Account>,
    kind: &'static str,
    is_version_2: bool,
    retention_days: Option<u32>,
    caller: Caller,
    origin: String,
    object: String,
    version: Option<Version>,
    header_bytes: usize,
    content_length: String,
    md5: String,
    /// The fields from the conditions to the referrer.
    client: String,
    operation: Option<String>,
    user: Option<bearer::User>,
    server_time: Option<Duration>,
    reply_header_bytes: usize,
    /// The fields from the server's MD5 to the time of the last change.
    validators: String,
}

/// A field that holds a user's text: in quotes, with none inside, and on one line.
fn quoted(text: Option<&str>) -> String {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return String::new() };
    let mut field = String::from('"');
    for character in text.chars() {
        match character {
            '&' => field.push_str("&amp;"),
            '"' => field.push_str("&quot;"),
            '<' => field.push_str("&lt;"),
            '>' => field.push_str("&gt;"),
            _ if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') => {
                write!(field, "&#{};", u32::from(character)).expect("writing to a string");
            }
            _ => field.push(character),
        }
    }
    field + "\""
}

impl Line {
    /// `None` unless the account logs this kind of request.
    pub(crate) fn begin(
        account: &Arc<Account>,
        settings: Settings,
        request: &Request,
        destination: &Destination,
    ) -> Option<Box<Self>> {
        if destination.is_secondary() {
            return None;
        }
        let address = &destination.address;
        let kind = match request.method {
            Method::GET | Method::HEAD | Method::OPTIONS => settings.read.then_some("read"),
            Method::DELETE => settings.delete.then_some("delete"),
            _ => settings.write.then_some("write"),
        }?;
        let caller = match request.has("authorization") {
            true if bearer::of(request).is_some() => Caller::Bearer,
            true => Caller::Key,
            false if request.parameter("sig").is_some() => Caller::Sas,
            false => Caller::Anonymous,
        };
        let conditions = CONDITIONS.iter().filter_map(|name| Some(format!("{name}={}", request.header(name)?)));
        let conditions = Vec::from_iter(conditions).join(";");
        let resource = percent_decode_str(address.resource(request)).decode_utf8_lossy();
        Some(Box::new(Self {
            account: account.clone(),
            kind,
            is_version_2: settings.is_version_2,
            retention_days: settings.retention_days,
            caller,
            origin: request.origin(),
            object: quoted(Some(format!("/{}/{resource}", address.account).trim_end_matches('/'))),
            version: request.header_as("x-ms-version").ok().flatten(),
            header_bytes: request.headers.bytes(),
            content_length: request.header_as::<u64>("content-length").ok().flatten().unwrap_or(0).to_string(),
            md5: quoted(request.header("content-md5")),
            client: [
                Some(&*conditions),
                request.header("user-agent"),
                request.header("referer").map(crate::exchange::without_signatures).as_deref(),
            ]
            .map(quoted)
            .join(";"),
            operation: None,
            user: None,
            server_time: None,
            reply_header_bytes: 0,
            validators: String::new(),
        }))
    }

    pub(crate) fn routed(&mut self, operation: &OperationSpec, request: &Request) {
        self.operation =
            Some(operation.logged_as.map_or_else(|| operation.name.replace(' ', ""), |name| name(request)));
    }

    pub(crate) fn ran(&mut self, call: &Call) {
        self.version = Some(call.version);
        self.server_time = Some(self.account.env().clock.monotonic().saturating_sub(call.deadline.last_moved()));
        if let Principal::User(user, _) = &call.principal {
            self.user = Some(user.clone());
        }
    }

    pub(crate) fn answered(&mut self, response: &Response) {
        let header = |name| response.headers.get(name).and_then(|value| value.to_str().ok());
        let modified = header("last-modified").and_then(time::parse_http);
        let modified = modified.map(|time| time::format(time, "%A, %d-%b-%y %H:%M:%S GMT").to_string());
        self.validators =
            [quoted(header("content-md5")), quoted(header("etag")), modified.unwrap_or_default()].join(";");
        self.reply_header_bytes =
            response.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
    }

    fn status(&self, exchange: &Exchange) -> String {
        let code = exchange.refusal.as_ref().map(|(code, _)| *code);
        let outcome = match (exchange.status.map(|status| status.as_u16()), code) {
            (None, _) => "NetworkError",
            (Some(200..300), _) | (_, None) => "Success",
            (_, Some(Code::OperationTimedOut)) => "ServerTimeoutError",
            (Some(503), _) => "ThrottlingError",
            (Some(500..), _) => "ServerOtherError",
            (Some(401 | 403), _) => "AuthorizationError",
            (_, Some(code)) if self.version.is_some_and(|version| version.since(Version::ERROR_CODES_IN_LOGS)) => {
                return code.name().into();
            }
            _ => "ClientOtherError",
        };
        let caller = match self.caller {
            Caller::Key => "",
            Caller::Sas => "SAS",
            Caller::Bearer => "OAuth",
            Caller::Anonymous => "Anonymous",
        };
        format!("{caller}{outcome}")
    }

    /// Adds the line to the account's log. Like all that is stored, it goes by storage time.
    pub(crate) fn end(self, exchange: &Exchange) {
        let is_refused = exchange.status.as_ref().is_some_and(StatusCode::is_client_error);
        if self.caller == Caller::Anonymous && is_refused {
            return;
        }
        let (account, time) = (&self.account.settings, exchange.time + self.account.env().ahead());
        let version = if self.is_version_2 { "2.0" } else { "1.0" };
        let (authentication, requester) = match self.caller {
            Caller::Key => ("authenticated", &*account.name),
            Caller::Bearer => ("bearer", &*account.name),
            Caller::Sas => ("sas", ""),
            Caller::Anonymous => ("anonymous", ""),
        };
        let mut fields = vec![
            version.into(),
            Iso::full(time).to_string(),
            self.operation.clone().unwrap_or_else(|| "Unknown".into()),
            self.status(exchange),
            exchange.status.map_or("Unknown".into(), |status| status.as_u16().to_string()),
            exchange.duration.as_millis().to_string(),
            self.server_time.unwrap_or(exchange.duration).min(exchange.duration).as_millis().to_string(),
            authentication.into(),
            requester.into(),
            account.name.clone(),
            exchange.service.to_ascii_lowercase(),
            quoted(Some(&(self.origin + &exchange.target))),
            self.object,
            exchange.id.to_string(),
            "0".into(),
            exchange.client.to_string(),
            self.version.map(|version| version.to_string()).unwrap_or_default(),
            self.header_bytes.to_string(),
            exchange.request_bytes.to_string(),
            self.reply_header_bytes.to_string(),
            exchange.reply_bytes.to_string(),
            self.content_length,
            self.md5,
            self.validators,
            self.client,
            quoted(exchange.client_id.as_deref()),
        ];
        if self.is_version_2 {
            let user = self.user.as_ref();
            fields.extend([user.map(|user| &*user.object_id), user.map(|user| &*user.tenant_id)].map(quoted));
            fields.resize(fields.len() + 6, String::new());
        }
        let hour = Time((time + exchange.duration).0 / HOUR * HOUR);
        account.analytics.add(
            Heading { retention_days: self.retention_days, service: exchange.service, hour, version },
            self.kind,
            time,
            &(fields.join(";") + "\n"),
        );
    }
}
