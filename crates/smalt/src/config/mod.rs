//! Settings. Each is a flag, a `SMALT_*` variable and a key of the configuration file, in that order of precedence.

mod accounts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use clap::{CommandFactory, FromArgMatches, Parser};
use serde::Deserialize;

use self::accounts::{AccountName, AccountOptions};
pub(crate) use self::accounts::{DEVELOPMENT_ACCOUNT, DEVELOPMENT_KEY};
use crate::server::StartError;

/// Azure Storage on your own machine. With no options, it serves devstoreaccount1 on the usual ports.
#[derive(Default, Parser, Deserialize)]
#[command(name = "smalt", version, args_override_self = true)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// A TOML file with accounts, and with any of these options
    #[arg(long, env = "SMALT_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,

    /// The folder for the data, created if missing [default: ./smalt-data]
    #[arg(long, short, env = "SMALT_LOCATION", value_name = "FOLDER")]
    location: Option<PathBuf>,

    /// Keep the data in memory, and lose it on exit
    #[arg(long, env = "SMALT_IN_MEMORY", value_name = "BOOL", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    in_memory: Option<bool>,

    /// Do not log each request
    #[arg(long, short, env = "SMALT_SILENT", value_name = "BOOL", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    silent: Option<bool>,

    /// A host, with or without a port, that Blob may fetch copy sources from; repeat it or use commas
    #[arg(long, env = "SMALT_ALLOW_COPY_FROM", value_name = "HOST", value_delimiter = ',')]
    allow_copy_from: Vec<String>,

    /// The address for Blob [default: 127.0.0.1]
    #[arg(long, alias = "blobHost", env = "SMALT_BLOB_HOST", value_name = "HOST", help_heading = "Listening")]
    blob_host: Option<String>,

    /// The port for Blob; 0 picks a free one [default: 10000]
    #[arg(long, alias = "blobPort", env = "SMALT_BLOB_PORT", value_name = "PORT", help_heading = "Listening", value_parser = port)]
    blob_port: Option<u16>,

    /// The address for Queue [default: 127.0.0.1]
    #[arg(long, alias = "queueHost", env = "SMALT_QUEUE_HOST", value_name = "HOST", help_heading = "Listening")]
    queue_host: Option<String>,

    /// The port for Queue [default: 10001]
    #[arg(long, alias = "queuePort", env = "SMALT_QUEUE_PORT", value_name = "PORT", help_heading = "Listening", value_parser = port)]
    queue_port: Option<u16>,

    /// The address for Table [default: 127.0.0.1]
    #[arg(long, alias = "tableHost", env = "SMALT_TABLE_HOST", value_name = "HOST", help_heading = "Listening")]
    table_host: Option<String>,

    /// The port for Table [default: 10002]
    #[arg(long, alias = "tablePort", env = "SMALT_TABLE_PORT", value_name = "PORT", help_heading = "Listening", value_parser = port)]
    table_port: Option<u16>,

    #[arg(skip)]
    accounts: BTreeMap<AccountName, AccountOptions>,
}

fn port(text: &str) -> Result<u16, &'static str> {
    text.trim().parse().map_err(|_| "a port is a number from 0 to 65535")
}

impl Options {
    /// Exits, with help or a message, if the command line asks for it or is wrong.
    pub(crate) fn from_command_line() -> Result<Self, StartError> {
        let given = Self::command().get_matches();
        let mut options =
            given.get_one::<PathBuf>("config").map_or_else(|| Ok(Self::default()), |file| Self::read(file))?;
        options.update_from_arg_matches(&given).unwrap_or_else(|error| error.exit());
        if options.in_memory == Some(true) && options.location.is_some() {
            return Err(StartError::Settings(
                "--in-memory keeps nothing on disk, so it cannot go with --location".into(),
            ));
        }
        Ok(options)
    }

    fn read(file: &Path) -> Result<Self, StartError> {
        let problem =
            |error: &dyn std::fmt::Display| StartError::Settings(format!("cannot use {}: {error}", file.display()));
        let text = std::fs::read_to_string(file).map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => problem(&"it is not UTF-8; save it with that encoding"),
            _ => problem(&error),
        })?;
        let mut options: Self = toml::from_str(&text).map_err(|error| {
            // The error's own text quotes the line, which may hold a key.
            let line =
                error.span().map_or(1, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1);
            problem(&format_args!("line {line}: {}", error.message()))
        })?;
        options.location = options.location.map(|location| file.with_file_name("").join(location));
        Ok(options)
    }

    /// The data folder, unless the data is in memory.
    pub(crate) fn location(&self) -> Option<&Path> {
        (self.in_memory != Some(true)).then(|| self.location.as_deref().unwrap_or(Path::new("smalt-data")))
    }

    pub(crate) fn logs_requests(&self) -> bool {
        self.silent != Some(true)
    }

    /// Where a service listens, by its name.
    pub(crate) fn listen_at(&self, service: &str) -> (&str, u16) {
        let (host, port) = match service {
            "Blob" => (&self.blob_host, self.blob_port.unwrap_or(10000)),
            "Queue" => (&self.queue_host, self.queue_port.unwrap_or(10001)),
            _ => (&self.table_host, self.table_port.unwrap_or(10002)),
        };
        (host.as_deref().map_or("127.0.0.1", |host| host.trim().trim_matches(['[', ']'])), port)
    }
}
