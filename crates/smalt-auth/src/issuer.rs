//! The secret of an installation, and what is made from it: tokens, the identities' secrets and user delegation keys.
//!
//! It is a P-256 key, so that anyone can check a token against the published half.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use base64::prelude::*;
use parking_lot::RwLock;
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, UnparsedPublicKey,
};
use serde_json::{Value, json};

use crate::SigningKey;
use crate::rbac::Identity;

/// Checking a signature takes longer than a small request, so this many good tokens are remembered.
const REMEMBERED: usize = 1000;

pub struct Issuer {
    pair: EcdsaKeyPair,
    key: SigningKey,
    pub(crate) key_id: String,
    /// The digests, under `key`, of tokens that it has signed.
    checked: RwLock<HashSet<[u8; 32]>>,
}

/// The issuers that a server trusts.
#[derive(Default)]
pub struct Issuers {
    stored: RwLock<Option<Arc<Issuer>>>,
    /// That of this process alone, for when there is none in the store and none can be put there.
    local: OnceLock<Arc<Issuer>>,
}

impl Issuer {
    /// A new secret, in PKCS #8.
    pub fn generate() -> Vec<u8> {
        let document = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
        document.expect("the system has randomness").as_ref().to_vec()
    }

    fn new(secret: &[u8]) -> Option<Self> {
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, secret, &SystemRandom::new()).ok()?;
        let key = SigningKey::new(secret);
        Some(Self { key_id: hex::encode(&key.sign("key id")[..8]), pair, key, checked: RwLock::default() })
    }

    /// A JSON Web Token.
    pub fn sign(&self, claims: &Value) -> String {
        let header = json!({ "typ": "JWT", "alg": "ES256", "kid": self.key_id });
        let signed = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self.pair.sign(&SystemRandom::new(), signed.as_bytes()).expect("the system has randomness");
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    pub(crate) fn has_signed(&self, token: &str) -> bool {
        let digest = self.key.sign(token);
        if self.checked.read().contains(&digest) {
            return true;
        }
        let (signed, signature) = token.rsplit_once('.').unwrap_or_default();
        let public = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, self.pair.public_key());
        if !BASE64_URL_SAFE_NO_PAD
            .decode(signature)
            .is_ok_and(|signature| public.verify(signed.as_bytes(), &signature).is_ok())
        {
            return false;
        }
        let mut checked = self.checked.write();
        if checked.len() >= REMEMBERED {
            checked.clear();
        }
        checked.insert(digest);
        true
    }

    /// The public half, as a JSON Web Key.
    pub fn public_key(&self) -> Value {
        // The first byte says that the point is not compressed.
        let (x, y) = self.pair.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|coordinate| BASE64_URL_SAFE_NO_PAD.encode(coordinate));
        json!({ "kty": "EC", "crv": "P-256", "alg": "ES256", "use": "sig", "kid": self.key_id, "x": x, "y": y })
    }

    /// What an identity shows to get a token.
    pub fn secret_of(&self, identity: &Identity) -> String {
        hex::encode(self.key.sign(&secret_text(identity)))
    }

    pub(crate) fn delegation_key(&self, account: &str, epoch: u64) -> SigningKey {
        SigningKey::new(&self.key.sign(&format!("delegation {account} {epoch}")))
    }
}

fn secret_text(identity: &Identity) -> String {
    format!("identity {} {}", identity.name.to_lowercase(), identity.object_id)
}

impl Issuers {
    /// Takes on the secret that is in the store.
    pub fn update(&self, secret: Option<&[u8]>) {
        *self.stored.write() = secret.and_then(Issuer::new).map(Arc::new);
    }

    pub fn is_stored(&self) -> bool {
        self.stored.read().is_some()
    }

    /// The one to sign with.
    pub fn current(&self) -> Arc<Issuer> {
        let local = || Issuer::new(&Issuer::generate()).expect("it was just made").into();
        self.stored.read().clone().unwrap_or_else(|| self.local.get_or_init(local).clone())
    }

    pub fn all(&self) -> impl Iterator<Item = Arc<Issuer>> {
        self.stored.read().clone().into_iter().chain(self.local.get().cloned())
    }

    /// The comparison takes constant time.
    pub fn is_secret_of(&self, identity: &Identity, shown: &str) -> bool {
        hex::decode(shown.trim())
            .is_ok_and(|shown| self.all().any(|issuer| issuer.key.has_signed(&secret_text(identity), &shown)))
    }
}
