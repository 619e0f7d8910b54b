//! Asking a service about an account, as its owner would over the data plane.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::de::DeserializeOwned;
use smalt_protocol::{Code, Error, Payload, Peer, Request, Result, metadata, xml};
use smalt_service::{Account, AccountSettings, Endpoint};

use super::asked::Asked;
use super::document::invalid;

/// One service of one account.
pub(super) struct Plane {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) account: Arc<Account>,
}

pub(super) type Headers = Vec<(String, String)>;

pub(super) struct Answer {
    /// Their names are spelled as on the wire.
    headers: Headers,
    pub(super) body: Bytes,
}

impl Plane {
    /// The service that the URL names.
    pub(super) async fn open(asked: &Asked<'_>, settings: &Arc<AccountSettings>) -> Result<Self> {
        let endpoint = asked.admin.endpoint(asked.target.service)?.clone();
        let account = if asked.request.method.is_safe() {
            endpoint.current(settings).await?
        } else {
            asked.admin.primaries()?;
            endpoint.live(settings).await?
        };
        Ok(Self { endpoint, account })
    }

    /// `line` is a method, and an encoded path within the account with its query.
    pub(super) async fn send(&self, line: &str, headers: Headers, body: impl Into<Bytes>) -> Result<Answer> {
        let ((method, target), body) = (line.split_once(' ').unwrap_or((line, "")), body.into());
        let mut sent = HeaderMap::new();
        sent.insert("content-length", body.len().into());
        sent.insert("accept", HeaderValue::from_static("application/json;odata=nometadata"));
        for (name, value) in &headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) =
                header.ok_or_else(|| invalid(format_args!("'{name:.100}' cannot have that name or value.")))?;
            sent.try_append(name, value).map_err(|_| Code::MetadataTooLarge)?;
        }
        let uri = format!("/{}/{target}", self.account.settings.name).parse().map_err(|_| Code::InvalidUri)?;
        let mut request = Request::new(method.parse().expect("it is a method"), uri, sent, Peer::NOBODY);
        request.spellings =
            headers.into_iter().map(|(name, _)| name).filter(|name| name.starts_with(metadata::PREFIX)).collect();
        let response = self.endpoint.serve_in(self.account.clone(), request, body).await;
        if let Some((code, reason)) = response.refusal {
            return Err(code.saying(reason).with_status(response.status));
        }
        let spelled = |(name, value): (_, &HeaderValue)| {
            (response.spelling(name).into(), String::from_utf8_lossy(value.as_bytes()).into())
        };
        let body = if let Payload::Whole(bytes) = &response.payload { bytes.clone() } else { Bytes::new() };
        Ok(Answer { headers: response.headers.iter().map(spelled).collect(), body })
    }

    pub(super) async fn get(&self, target: &str) -> Result<Answer> {
        self.send(&format!("GET {target}"), Vec::new(), "").await
    }
}

pub(super) fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    outcome.map(Some).or_else(|error: Error| if error.status() == 404 { Ok(None) } else { Err(error) })
}

impl Answer {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub(super) fn metadata(&self) -> BTreeMap<&str, &str> {
        self.headers
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(metadata::PREFIX)?, value.as_str())))
            .collect()
    }

    pub(super) fn xml<T: DeserializeOwned>(&self, root: &str) -> Result<T> {
        xml::parse(root, &self.body)
    }
}
