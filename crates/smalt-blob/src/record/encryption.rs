//! The customer's key or the encryption scope that a blob was written under.

use prost::Message;

/// It has a key's hash or a scope, and never both.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Encryption {
    /// The key's SHA-256, in base64.
    #[prost(string, optional, tag = "1")]
    pub(crate) key_hash: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub(crate) scope: Option<String>,
    /// Under a key: the blob's metadata, encrypted. Empty if it has none.
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) metadata: Vec<u8>,
}
