//! The values of settings, as people type them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use clap::ValueEnum;
use serde::Deserialize;
use smalt_geo::Address;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum OAuth {
    /// Check a token's issuer, audience and lifetime, but not its signature
    Basic,
    /// Check its signature too
    Verify,
}

impl TryFrom<String> for OAuth {
    type Error = &'static str;

    fn try_from(level: String) -> Result<Self, Self::Error> {
        Self::from_str(level.trim(), true).map_err(|_| "oauth must be `basic` or `verify`")
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum LogFormat {
    /// The Common Log Format, followed by the operation, both ids and the reason for a refusal
    #[default]
    Text,
    /// An object on each line
    Json,
}

impl TryFrom<String> for LogFormat {
    type Error = &'static str;

    fn try_from(format: String) -> Result<Self, Self::Error> {
        Self::from_str(format.trim(), true).map_err(|_| "log_format must be `text` or `json`")
    }
}

pub(super) fn port(text: &str) -> Result<u16, &'static str> {
    text.trim().parse().map_err(|_| "a port is a number from 0 to 65535")
}

pub(super) fn host(text: &str) -> &str {
    text.trim().trim_matches(['[', ']'])
}

pub(super) fn size(text: &str) -> Result<ByteSize, &'static str> {
    text.trim().parse().map_err(|_| "a size is a number with a unit, such as 64MiB or 2GiB")
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Lag(pub(crate) Duration);

impl FromStr for Lag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        smalt_admin::lag(text).map(Self)
    }
}

impl TryFrom<String> for Lag {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// The URL of an admin API.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct AdminUrl {
    pub(crate) secure: bool,
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl AdminUrl {
    /// As the other side of replication, whose services' ports are not known yet.
    pub(crate) fn peer(&self) -> Address {
        Address { secure: self.secure, host: self.host.clone(), admin_port: self.port.into(), service_port: 0 }
    }
}

impl fmt::Display for AdminUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.peer().url(self.port.into()))
    }
}

impl FromStr for AdminUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = |url: http::Uri| {
            let secure = url.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))? == "https";
            let port = url.port_u16().filter(|_| url.path() == "/")?;
            Some(Self { secure, host: host(url.host()?).into(), port })
        };
        text.trim()
            .to_ascii_lowercase()
            .parse()
            .ok()
            .and_then(address)
            .ok_or("give the URL of an admin port, with no path, such as http://127.0.0.1:10003")
    }
}

impl TryFrom<String> for AdminUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// The `[strictness]` section, which switches the parts of `--strict` one by one.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Strictness {
    pub(super) partition_boundaries: Option<bool>,
    pub(super) short_pages: Option<bool>,
    pub(super) slow_deletes: Option<bool>,
    pub(super) secondary_lag: Option<bool>,
    pub(super) pending_copies: Option<bool>,
    pub(super) late_policies: Option<bool>,
    pub(super) late_roles: Option<bool>,
    pub(super) unordered_messages: Option<bool>,
    pub(super) unreliable_events: Option<bool>,
}
