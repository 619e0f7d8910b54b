//! The rule for the names of containers, shares and queues.

/// Lower-case letters, digits and single inner hyphens.
pub fn is_dns_label(name: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    name.split('-').all(is_word)
}
