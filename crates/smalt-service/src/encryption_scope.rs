//! An account's encryption scopes. They decide what may be read and written, and encrypt nothing.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct EncryptionScope {
    /// In the case that it was made with.
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bool, tag = "2")]
    pub is_disabled: bool,
    /// In this and the next, zero means that only the configuration has it.
    #[prost(sfixed64, tag = "3")]
    pub created: i64,
    #[prost(sfixed64, tag = "4")]
    pub modified: i64,
}

impl EncryptionScope {
    /// What a container shows that has no scope of its own.
    pub const OF_ACCOUNT: &str = "$account-encryption-key";
    /// How many an account may have.
    pub const MOST: usize = 10_000;

    /// With the key that it is found by.
    pub fn named(name: &str) -> Result<(String, Self), String> {
        if !(3..=63).contains(&name.len()) || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(format!("the encryption scope `{name:.100}` must have 3 to 63 letters, digits and hyphens"));
        }
        Ok((name.to_ascii_lowercase(), Self { name: name.into(), ..Self::default() }))
    }
}
