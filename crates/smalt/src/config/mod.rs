//! Settings. Each is a flag, a `SMALT_*` variable and a key of the configuration file, in that order of precedence.

mod accounts;
mod load;
mod program;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};
use serde::Deserialize;

use self::accounts::{AccountName, AccountOptions};
pub(crate) use self::accounts::{DEVELOPMENT_ACCOUNT, DEVELOPMENT_KEY};
pub(crate) use self::load::read_text;
pub(crate) use self::program::Program;

const LISTENING: &str = "Listening";
const SECURITY: &str = "TLS and tokens";
const AZURITE: &str = "Accepted for Azurite's sake, with no effect";

/// Azure Storage on your own machine. With no options, it serves devstoreaccount1 on the usual ports.
#[derive(Default, Parser, Deserialize)]
#[command(name = "smalt", version, args_override_self = true)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// A TOML file with accounts, and with any of these options
    #[arg(long, global = true, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,

    /// The folder for the data, created if missing [default: ./smalt-data]
    #[arg(long, short, global = true, value_name = "FOLDER")]
    location: Option<PathBuf>,

    /// Keep the data in memory, and lose it on exit
    #[arg(long, alias = "inMemoryPersistence", value_name = "BOOL")]
    in_memory: Option<bool>,

    /// Do not log each request
    #[arg(long, short, value_name = "BOOL")]
    silent: Option<bool>,

    /// Log each request to this file too
    #[arg(long, short, value_name = "FILE")]
    pub(crate) debug: Option<PathBuf>,

    /// A host, with or without a port, that Blob may fetch copy sources from; repeat it or use commas
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow_copy_from: Vec<String>,

    /// Take the account from a URL's path, and never from its host
    #[arg(long, value_name = "BOOL")]
    disable_product_style_url: Option<bool>,

    /// The address for Blob [default: 127.0.0.1]
    #[arg(long, value_name = "HOST", help_heading = LISTENING)]
    blob_host: Option<String>,

    /// The port for Blob; 0 picks a free one [default: 10000]
    #[arg(long, value_name = "PORT", help_heading = LISTENING, value_parser = port)]
    blob_port: Option<u16>,

    /// Keep idle connections to Blob open for at least this long [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = LISTENING)]
    blob_keep_alive_timeout: Option<u32>,

    /// The address for Queue [default: 127.0.0.1]
    #[arg(long, value_name = "HOST", help_heading = LISTENING)]
    queue_host: Option<String>,

    /// The port for Queue; 0 picks a free one [default: 10001]
    #[arg(long, value_name = "PORT", help_heading = LISTENING, value_parser = port)]
    queue_port: Option<u16>,

    /// Keep idle connections to Queue open for at least this long [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = LISTENING)]
    queue_keep_alive_timeout: Option<u32>,

    /// The address for Table [default: 127.0.0.1]
    #[arg(long, value_name = "HOST", help_heading = LISTENING)]
    table_host: Option<String>,

    /// The port for Table; 0 picks a free one [default: 10002]
    #[arg(long, value_name = "PORT", help_heading = LISTENING, value_parser = port)]
    table_port: Option<u16>,

    /// Keep idle connections to Table open for at least this long [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = LISTENING)]
    table_keep_alive_timeout: Option<u32>,

    /// Serve HTTPS, with a certificate from an authority that is made here and kept with the data
    #[arg(long, value_name = "BOOL", help_heading = SECURITY)]
    pub(crate) tls: Option<bool>,

    /// Serve HTTPS with this certificate: PEM with --key, or PFX with --pwd
    #[arg(long, value_name = "FILE", help_heading = SECURITY)]
    pub(crate) cert: Option<PathBuf>,

    /// The private key of a PEM certificate
    #[arg(long, value_name = "FILE", help_heading = SECURITY)]
    pub(crate) key: Option<PathBuf>,

    /// The password of a PFX certificate
    #[arg(long, value_name = "PASSWORD", help_heading = SECURITY)]
    pub(crate) pwd: Option<String>,

    /// Accept bearer tokens
    #[arg(long, value_name = "LEVEL", ignore_case = true, help_heading = SECURITY)]
    pub(crate) oauth: Option<OAuth>,

    /// A JSON Web Key Set whose keys may sign tokens under --oauth verify
    #[arg(long, value_name = "FILE", help_heading = SECURITY)]
    jwks: Option<PathBuf>,

    /// Smalt follows Azure either way
    #[arg(long, short = 'L', value_name = "BOOL", help_heading = AZURITE)]
    loose: Option<bool>,

    /// Every version is served
    #[arg(long, value_name = "BOOL", help_heading = AZURITE)]
    skip_api_version_check: Option<bool>,

    /// There is no telemetry
    #[arg(long, value_name = "BOOL", help_heading = AZURITE)]
    disable_telemetry: Option<bool>,

    /// Data in memory has no limit of its own
    #[arg(long, value_name = "MB", help_heading = AZURITE)]
    extent_memory_limit: Option<f64>,

    #[command(subcommand)]
    #[serde(skip)]
    pub(crate) command: Option<Command>,

    #[arg(skip)]
    #[serde(skip)]
    pub(crate) program: Program,

    #[arg(skip)]
    accounts: BTreeMap<AccountName, AccountOptions>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print a bearer token that a server with the same accounts accepts under --oauth
    Token {
        /// The account that it is for [default: the first]
        #[arg(long, value_name = "NAME")]
        account: Option<String>,

        /// The object id of its user
        #[arg(long, value_name = "ID", default_value = "00000000-0000-0000-0000-000000000001")]
        user: String,

        /// How long it lasts, such as 90s or 12h
        #[arg(long, value_name = "TIME", default_value = "1h", value_parser = duration)]
        lifetime: Duration,
    },

    /// Copy the data of a stopped Azurite into --location
    ImportAzurite {
        /// Azurite's folder, which is only read
        workspace: PathBuf,
    },
}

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

fn port(text: &str) -> Result<u16, &'static str> {
    text.trim().parse().map_err(|_| "a port is a number from 0 to 65535")
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.trim().to_ascii_lowercase().parse::<jiff::SignedDuration>().ok();
    parsed.and_then(|parsed| parsed.try_into().ok()).ok_or("a time is a number with a unit, such as 500ms, 3s or 2h")
}

/// Where and how a service listens.
pub(crate) struct Listening<'a> {
    pub(crate) host: &'a str,
    pub(crate) port: u16,
    pub(crate) keep_alive: Duration,
}

impl Options {
    /// The data folder, unless the data is in memory.
    pub(crate) fn location(&self) -> Option<&Path> {
        (self.in_memory != Some(true)).then(|| self.location.as_deref().unwrap_or(self.program.default_location()))
    }

    /// One of Smalt's own folders there. Their suffix keeps them apart from whatever else the location holds.
    pub(crate) fn folder(&self, name: &str) -> Option<PathBuf> {
        Some(self.location()?.join(format!("{}.smalt", name.to_ascii_lowercase())))
    }

    pub(crate) fn logs_requests(&self) -> bool {
        self.silent != Some(true)
    }

    pub(crate) fn listening(&self, service: &str) -> Listening<'_> {
        let (host, port, keep_alive) = match service {
            "Blob" => (&self.blob_host, self.blob_port.unwrap_or(10000), self.blob_keep_alive_timeout),
            "Queue" => (&self.queue_host, self.queue_port.unwrap_or(10001), self.queue_keep_alive_timeout),
            _ => (&self.table_host, self.table_port.unwrap_or(10002), self.table_keep_alive_timeout),
        };
        let host = host.as_deref().map_or("127.0.0.1", |host| host.trim().trim_matches(['[', ']']));
        Listening { host, port, keep_alive: Duration::from_secs(keep_alive.unwrap_or(0).into()) }
    }
}
