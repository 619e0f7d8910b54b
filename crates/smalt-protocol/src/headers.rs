//! A request's headers. Most that a handler asks for are absent, and a short list says so sooner than a hash table.

use http::{HeaderMap, HeaderName, HeaderValue};

/// In the order in which they came. Every value is UTF-8.
#[derive(Clone, Default)]
pub struct Headers {
    list: Vec<(HeaderName, HeaderValue)>,
    /// The [`bit`] of each name.
    bits: u128,
}

/// Tells most names apart, whatever their case, and costs nothing for one that is a constant.
#[inline]
fn bit(name: &str) -> u128 {
    1 << ((name.len() * 29 + usize::from(name.as_bytes().last().map_or(0, u8::to_ascii_lowercase))) % 128)
}

impl Headers {
    pub fn push(&mut self, name: HeaderName, mut value: HeaderValue) {
        // Python and Node send header values in Latin-1, and sign them in UTF-8.
        if !value.as_bytes().is_ascii() && str::from_utf8(value.as_bytes()).is_err() {
            let text: String = value.as_bytes().iter().copied().map(char::from).collect();
            value = HeaderValue::from_bytes(text.as_bytes()).expect("no control character was added");
        }
        self.bits |= bit(name.as_str());
        self.list.push((name, value));
    }

    /// The first value under a name.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&str> {
        if self.bits & bit(name) == 0 { None } else { self.find(name) }
    }

    fn find(&self, name: &str) -> Option<&str> {
        let is_it = |found: &str| found == name || (bit(found) == bit(name) && found.eq_ignore_ascii_case(name));
        self.list
            .iter()
            .find(|(found, _)| found.as_str().len() == name.len() && is_it(found.as_str()))
            .map(|(_, value)| text(value))
    }

    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.list
            .iter()
            .filter(move |(name, _)| name.as_str().starts_with(prefix))
            .map(|(name, value)| (name.as_str(), text(value)))
    }

    /// What they take on the wire.
    pub fn bytes(&self) -> usize {
        self.list.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum()
    }

    pub fn count(&self) -> usize {
        self.list.len()
    }
}

fn text(value: &HeaderValue) -> &str {
    str::from_utf8(value.as_bytes()).unwrap_or_default()
}

impl From<HeaderMap> for Headers {
    fn from(map: HeaderMap) -> Self {
        let mut headers = Self { list: Vec::with_capacity(map.len()), bits: 0 };
        for (name, value) in map {
            // A map gives a name only with its first value.
            let name = name.or_else(|| Some(headers.list.last()?.0.clone()));
            headers.push(name.expect("the first value has a name"), value);
        }
        headers
    }
}

impl From<Headers> for HeaderMap {
    fn from(headers: Headers) -> Self {
        headers.list.into_iter().collect()
    }
}
