//! One line for each request on standard output, in Common Log Format.

use std::io::{self, Write};
use std::net::IpAddr;

use http::StatusCode;
use http::request::Parts;
use smalt_store::Time;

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

pub(super) fn end(line: String, status: StatusCode, length: Option<u64>) {
    let length = length.filter(|&length| length > 0).map_or_else(|| "-".to_owned(), |length| length.to_string());
    // A closed pipe is no reason to fail the request.
    writeln!(io::stdout(), "{line} {} {length}", status.as_u16()).ok();
}
