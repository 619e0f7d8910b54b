//! Encrypting with a key that is never stored.
//!
//! Each piece of content has a key of its own, derived from the caller's and from its id. It is cut into *frames*, which are
//! encrypted with AES-256-GCM under their numbers. A frame with its tag is one chunk, so checksums, replication and backups
//! see only bytes, and need no key.

use std::ops::Range;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};
use ring::rand::SystemRandom;

use super::Content;
use super::chunks::CHUNK;
use crate::{Error, Result};

const TAG: usize = 16;
pub(super) const FRAME: usize = CHUNK - TAG;
const SALT: usize = 24;

#[derive(Clone)]
pub struct ContentKey(Box<Prk>);

pub(super) struct Cipher(Box<LessSafeKey>);

impl ContentKey {
    pub fn new(secret: &[u8; 32]) -> Self {
        Self(Salt::new(HKDF_SHA256, b"smalt content").extract(secret).into())
    }

    /// Ids have 16 bytes and salts have more, so no two uses share a key.
    fn derive(&self, name: &[u8]) -> Cipher {
        let name = [name];
        Cipher(LessSafeKey::new(self.0.expand(&name, &AES_256_GCM).expect("a key is short").into()).into())
    }

    pub(super) fn cipher_for(&self, content: &Content) -> Cipher {
        self.derive(&content.id().to_be_bytes())
    }

    /// What [`Content::key_mark`] is under this key. It is never zero.
    pub fn mark(&self) -> u32 {
        let mut tag = Vec::new();
        self.derive(b"mark").seal(0, &mut tag, 0);
        u32::from_le_bytes([tag[0], tag[1], tag[2], tag[3]]).max(1)
    }

    /// For a small value that a record keeps.
    pub fn encrypt(&self, value: &[u8]) -> Vec<u8> {
        let salt: [u8; SALT] = ring::rand::generate(&SystemRandom::new()).expect("the system has randomness").expose();
        let mut stored = [&salt, value].concat();
        self.derive(&salt).seal(0, &mut stored, value.len());
        stored
    }

    pub fn decrypt(&self, stored: &[u8]) -> Result<Vec<u8>> {
        let (salt, frame) = stored.split_at_checked(SALT).ok_or_else(forged)?;
        let mut value = frame.to_vec();
        let length = self.derive(salt).open(0, &mut value)?;
        value.truncate(length);
        Ok(value)
    }
}

pub(super) fn forged() -> Error {
    Error::Damaged("encrypted data does not match its key".into())
}

fn nonce(index: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&index.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

impl Cipher {
    /// Encrypts the last `length` bytes of `stored`, and adds their tag. Returns the length of both.
    pub(super) fn seal(&self, index: u64, stored: &mut Vec<u8>, length: usize) -> usize {
        let start = stored.len() - length;
        let tag = self.0.seal_in_place_separate_tag(nonce(index), Aad::empty(), &mut stored[start..]);
        stored.extend_from_slice(tag.expect("a frame is short").as_ref());
        length + TAG
    }

    /// Decrypts a frame where it is. Returns the length of its data, which is at its start.
    pub(super) fn open(&self, index: u64, frame: &mut [u8]) -> Result<usize> {
        self.0.open_in_place(nonce(index), Aad::empty(), frame).map(|data| data.len()).map_err(|_| forged())
    }
}

impl Content {
    /// With the tags, if it is encrypted, and without the chunks' checksums.
    pub(super) fn stored_length(&self) -> u64 {
        let frames = if self.key_mark == 0 { 0 } else { self.length.div_ceil(FRAME as u64) };
        self.length.saturating_add(frames * TAG as u64)
    }

    /// Where the frames that hold a range of encrypted content are stored.
    pub(super) fn frames_of(&self, range: &Range<u64>) -> Range<u64> {
        let (frame, chunk) = (FRAME as u64, CHUNK as u64);
        range.start / frame * chunk..self.stored_length().min(range.end.div_ceil(frame) * chunk)
    }
}
