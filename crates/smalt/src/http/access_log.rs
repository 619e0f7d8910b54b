//! One line for each request on standard output and in the file of `--debug`, in Common Log Format.

use std::fs::File;
use std::io::{self, Write};
use std::net::IpAddr;

use http::StatusCode;
use http::request::Parts;
use smalt_store::Time;

use crate::config::Options;
use crate::error::Failure;

pub(crate) struct AccessLog {
    to_output: bool,
    file: Option<File>,
}

/// The line up to the status. A SAS's signature is left out, since it would let a reader of the log in.
pub(super) fn begin(client: IpAddr, now: Time, head: &Parts) -> String {
    let mut target = head.uri.path().to_owned();
    for (index, pair) in head.uri.query().into_iter().flat_map(|query| query.split('&')).enumerate() {
        let is_secret = form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| name.eq_ignore_ascii_case("sig"));
        target.extend([if index == 0 { "?" } else { "&" }, if is_secret { "sig=REDACTED" } else { pair }]);
    }
    let time = jiff::Timestamp::from_second(now.seconds()).unwrap_or_default().strftime("%d/%b/%Y:%H:%M:%S +0000");
    format!("{client} - - [{time}] \"{} {} {:?}\"", head.method, target.replace('"', "%22"), head.version)
}

impl AccessLog {
    pub(crate) fn of(options: &Options) -> Result<Option<Self>, Failure> {
        let open =
            |file| File::options().create(true).append(true).open(file).map_err(|error| Failure::file(file, error));
        let log = Self { to_output: options.logs_requests(), file: options.debug.as_deref().map(open).transpose()? };
        Ok((log.to_output || log.file.is_some()).then_some(log))
    }

    pub(super) fn end(&self, line: String, status: StatusCode, length: Option<u64>) {
        let length = length.filter(|&length| length > 0).map_or_else(|| "-".to_owned(), |length| length.to_string());
        let line = format!("{line} {} {length}\n", status.as_u16());
        // A closed pipe or a full disk is no reason to fail the request.
        self.to_output.then(|| io::stdout().write_all(line.as_bytes()));
        self.file.as_ref().map(|mut file| file.write_all(line.as_bytes()));
    }
}
