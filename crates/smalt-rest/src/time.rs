//! Times as the protocol writes them.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, tz};
use smalt_store::Time;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// 1601-01-01, where Windows and so Azure begin to count.
pub const EARLIEST: Time = Time(-11_644_473_600 * Time::TICKS_PER_SECOND);

/// The last tick of the year 9999.
pub const LATEST: Time = Time(253_402_300_800 * Time::TICKS_PER_SECOND - 1);

/// Reads ISO 8601: a date, or a date and a time, in UTC unless it has an offset. Digits below 100 ns are dropped.
pub fn parse_iso(text: &str) -> Option<Time> {
    let pieces = Pieces::parse(text).ok().filter(|_| text.as_bytes().get(4) == Some(&b'-'))?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default()).duration_since(EPOCH);
    let offset = pieces.to_numeric_offset().unwrap_or(tz::Offset::UTC).duration_since(tz::Offset::UTC);
    let time = Time(i64::try_from((local - offset).as_nanos().div_euclid(100)).ok()?);
    (time <= LATEST).then_some(time)
}

/// Reads the date of an HTTP header. Like Azure, it does not insist on the weekday or on two digits for the day.
pub fn parse_http(text: &str) -> Option<Time> {
    let parser = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true);
    let seconds = parser.parse_timestamp(text.replace("UTC", "GMT")).ok()?.as_second();
    Some(Time(seconds * Time::TICKS_PER_SECOND))
}

/// Writes a time as in an HTTP header: RFC 1123, in whole seconds.
pub fn http(time: Time) -> impl fmt::Display {
    let seconds = time.clamp(Time(0), LATEST).seconds().cast_unsigned();
    httpdate::HttpDate::from(UNIX_EPOCH + Duration::from_secs(seconds))
}

/// Writes a time in ISO 8601.
pub struct Iso {
    time: Time,
    keep_zeros: bool,
}

impl Iso {
    /// With all seven digits of the fraction.
    pub fn full(time: Time) -> Self {
        Self { time, keep_zeros: true }
    }

    /// Without the fraction's trailing zeros.
    pub fn short(time: Time) -> Self {
        Self { time, keep_zeros: false }
    }
}

impl fmt::Display for Iso {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanoseconds = self.time.0.rem_euclid(Time::TICKS_PER_SECOND) as i32 * 100;
        let time = EPOCH.saturating_add(SignedDuration::new(self.time.seconds(), nanoseconds));
        if self.keep_zeros { write!(formatter, "{time:.7}Z") } else { write!(formatter, "{time}Z") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iso_times_are_normalized_to_utc_ticks() {
        for (sent, short) in [
            ("2017-11-10T02:46:53.6366920Z", "2017-11-10T02:46:53.636692Z"),
            ("1973-10-04", "1973-10-04T00:00:00Z"),
            ("2008-07-10T01:02", "2008-07-10T01:02:00Z"),
            ("2008-07-10T01:00:00+02:00", "2008-07-09T23:00:00Z"),
            ("1601-01-01T00:00:00.00000019Z", "1601-01-01T00:00:00.0000001Z"),
            ("9999-12-31T23:59:59.9999999Z", "9999-12-31T23:59:59.9999999Z"),
        ] {
            assert_eq!(Iso::short(parse_iso(sent).unwrap()).to_string(), short);
        }
        assert_eq!(Iso::full(EARLIEST).to_string(), "1601-01-01T00:00:00.0000000Z");
        for bad in ["", "1", "20080710", "2008-02-30", "9999-12-31T23:59:59-01:00", "yesterday"] {
            assert_eq!(parse_iso(bad), None, "{bad}");
        }
    }

    #[test]
    fn http_dates_are_read_leniently_and_written_strictly() {
        for sent in ["Thu, 09 May 2019 00:44:17 GMT", "Mon, 9 May 2019 00:44:17 UTC", "Thu, 09 May 2019 02:44:17 +0200"]
        {
            assert_eq!(http(parse_http(sent).unwrap()).to_string(), "Thu, 09 May 2019 00:44:17 GMT");
        }
    }
}
