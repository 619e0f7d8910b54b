//! Reading conditional headers: `If-Match`, `If-None-Match`, `If-Modified-Since` and `If-Unmodified-Since`.

use std::borrow::Cow;

use smalt_protocol::{Request, Result};

use crate::conditions::Conditions;

impl Conditions {
    /// The four headers whose names begin with `prefix`.
    pub fn parse(request: &Request, prefix: &str) -> Result<Self> {
        let [matches, none_matches, modified_since, unmodified_since] =
            ["if-match", "if-none-match", "if-modified-since", "if-unmodified-since"]
                .map(|name| if prefix.is_empty() { Cow::from(name) } else { [prefix, name].concat().into() });
        Ok(Self {
            matches: request.header_as(&matches)?,
            none_matches: request.header_as(&none_matches)?,
            modified_since: request.date(&modified_since)?,
            unmodified_since: request.date(&unmodified_since)?,
        })
    }
}
