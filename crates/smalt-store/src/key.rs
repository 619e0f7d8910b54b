//! Keys: byte strings built so that their order is the order of their parts.
//!
//! Text sorts by UTF-16 code unit, as Azure's names do. It is stored as UTF-8 with two changes. The lead bytes of
//! U+E000 to U+FFFF are raised above those of the characters beyond U+FFFF, which UTF-16 writes as surrogates. And
//! the bytes 0 and 1 are escaped, so that 0 can end a text.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::ops::{Deref, Range};

use smallvec::SmallVec;

const END: u8 = 0;
const ESCAPE: u8 = 1;
const RAISE: u8 = 0xF5 - 0xEE;

/// Most keys are no longer than this, and so are built and copied without allocating.
const INLINE_BYTES: usize = 72;

/// Comes after every key, since a key begins with text.
pub(crate) const AFTER_ALL: &[u8] = &[u8::MAX];

/// The keys from `start` up to, and without, `end`.
pub type KeyRange = Range<Key>;

#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(SmallVec<[u8; INLINE_BYTES]>);

impl Key {
    #[must_use]
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    #[must_use]
    pub fn number(self, number: u64) -> Self {
        self.bytes(&number.to_be_bytes())
    }

    /// Appends a whole text, after which more parts can follow.
    #[must_use]
    pub fn text(self, text: &str) -> Self {
        self.text_prefix(text).bytes(&[END])
    }

    /// Appends the beginning of a text: the result is a prefix of the key of every text that begins so.
    #[must_use]
    pub fn text_prefix(mut self, text: &str) -> Self {
        if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, 2..0xEE)) {
            return self.bytes(text.as_bytes());
        }
        for byte in text.bytes() {
            match byte {
                END | ESCAPE => self.0.extend([ESCAPE, byte + 1]),
                _ => self.0.push(rank(byte)),
            }
        }
        self
    }

    /// The first key after all those that begin with this one.
    #[must_use]
    pub fn after_prefix(mut self) -> Self {
        while self.ends_with(&[u8::MAX]) {
            self.0.pop();
        }
        *self.0.last_mut().expect("a key begins with text, which is never 0xFF") += 1;
        self
    }

    /// The first key after this one.
    #[must_use]
    pub fn successor(self) -> Self {
        self.bytes(&[0])
    }

    /// All keys that begin with this one.
    pub fn prefix_range(self) -> KeyRange {
        let end = self.clone().after_prefix();
        self..end
    }
}

fn rank(byte: u8) -> u8 {
    if matches!(byte, 0xEE | 0xEF) { byte + RAISE } else { byte }
}

/// Splits what [`Key::text`] appended from what follows it.
pub fn split_text(bytes: &[u8]) -> Option<(Cow<'_, str>, &[u8])> {
    let end = memchr::memchr(END, bytes)?;
    let (stored, rest) = (&bytes[..end], &bytes[end + 1..]);
    if !stored.contains(&ESCAPE)
        && let Ok(text) = str::from_utf8(stored)
    {
        return Some((Cow::Borrowed(text), rest));
    }
    let mut text = Vec::with_capacity(stored.len());
    let mut stored = stored.iter();
    while let Some(&byte) = stored.next() {
        text.push(match byte {
            ESCAPE => stored.next()? - 1,
            0xF5.. => byte - RAISE,
            _ => byte,
        });
    }
    Some((Cow::Owned(String::from_utf8(text).ok()?), rest))
}

/// Orders two UTF-8 texts by UTF-16 code unit, as their keys are ordered.
pub fn compare_text(left: &[u8], right: &[u8]) -> Ordering {
    match left.iter().zip(right).find(|(left, right)| left != right) {
        Some((&left, &right)) => rank(left).cmp(&rank(right)),
        None => left.len().cmp(&right.len()),
    }
}

/// The derived one would copy byte by byte.
impl Clone for Key {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.0.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TEXT: &str = "[\u{0}-\u{2}a\u{e9}\u{d7ff}\u{e000}\u{ffff}\u{10000}\u{10ffff}]{0,3}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn keys_sort_by_utf16_part_after_part(a in TEXT, b in TEXT, c in TEXT, d in TEXT) {
            let first = a.encode_utf16().cmp(c.encode_utf16());
            prop_assert_eq!(compare_text(a.as_bytes(), c.as_bytes()), first);
            let keys = Key::default().text(&a).text(&b).cmp(&Key::default().text(&c).text(&d));
            prop_assert_eq!(keys, first.then(b.encode_utf16().cmp(d.encode_utf16())));
        }

        #[test]
        fn text_comes_back_as_it_went_in(text in TEXT) {
            let key = Key::default().text(&text).bytes(b"rest");
            prop_assert_eq!(split_text(&key), Some((Cow::from(&text), &b"rest"[..])));
        }

        #[test]
        fn a_prefix_range_holds_the_texts_that_begin_so(prefix in TEXT, text in TEXT) {
            let base = Key::default().text("base");
            let range = base.clone().text_prefix(&prefix).prefix_range();
            prop_assert_eq!(range.contains(&base.text(&text)), text.starts_with(&prefix));
        }
    }
}
