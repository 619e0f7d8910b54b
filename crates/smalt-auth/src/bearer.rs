//! Bearer tokens: JSON Web Tokens as Microsoft Entra issues them.
//!
//! Those of the server's token endpoint are always taken. Under `--oauth` so are others: those of a key set, and those of
//! `smalt token`, whose key is derived from an account's so that no server need be asked.

use std::time::Duration;

use base64::prelude::*;
use http::StatusCode;
use jsonwebtoken::Algorithm;
use serde::Deserialize;
use smalt_base::Time;
use smalt_protocol::{Code, Error, Request, Result, Version};

use crate::entra::{ISSUERS, KeySet, TenantId};
use crate::{AccountKeys, OtherTokens, Realm, SharedKeyForm, SigningKey, Tenant, entra};

const RESOURCE: &str = "https://storage.azure.com";
/// The application id of Azure Storage.
const RESOURCE_ID: &str = "e406a681-f3d4-42a8-90b6-c2b029497af1";
const MANAGEMENT: [&str; 2] = ["https://management.azure.com", "https://management.core.windows.net"];
const CLOUDS: [&str; 4] = ["windows.net", "chinacloudapi.cn", "usgovcloudapi.net", "cloudapi.de"];
/// The user of a token that names none.
const NOBODY: &str = "00000000-0000-0000-0000-000000000000";

/// Whom a token stands for.
#[derive(Debug, Clone)]
pub struct User {
    pub object_id: String,
    pub groups: Vec<String>,
    pub tenant_id: String,
    /// Whether the tenant vouches for it. Otherwise whoever has an account's key, which may be the public one, could have
    /// written the token.
    pub is_vouched_for: bool,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    aud: Audience,
    /// In seconds since 1970.
    nbf: Option<f64>,
    exp: f64,
    oid: Option<String>,
    tid: Option<String>,
    #[serde(default)]
    groups: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Audience {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
}

fn token_key(key: &SigningKey) -> SigningKey {
    SigningKey::new(&key.sign("bearer token"))
}

/// A token that this account accepts, and every other one that has its first key.
pub fn mint(account: &AccountKeys, object_id: &str, groups: &[String], now: Time, lifetime: Duration) -> String {
    let tenant_id = account.tenant.id.unwrap_or_default().to_string();
    let claims = serde_json::json!({
        "iss": format!("{}{tenant_id}/", ISSUERS[0]),
        "aud": RESOURCE,
        "iat": now.seconds(),
        "nbf": now.seconds(),
        "exp": (now + lifetime).seconds(),
        "oid": object_id,
        "tid": tenant_id,
        "groups": groups,
    });
    let signed =
        [r#"{"typ":"JWT","alg":"HS256"}"#, &claims.to_string()].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
    let signed = signed.join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(token_key(&account.keys[0]).sign(&signed)))
}

/// The token in a request, if that is how it is authorized.
pub fn of(request: &Request) -> Option<&str> {
    let (scheme, token) = request.header("authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| token.trim())
}

/// Adds the challenge from which SDKs learn where to get a token, if the version has one.
pub fn challenge(realm: &Realm, version: Version, code: Code) -> Option<Error> {
    let tenant_id = realm.keys.tenant.id.unwrap_or_default();
    let challenge = format!(
        "Bearer authorization_uri=https://login.microsoftonline.com/{tenant_id}/oauth2/authorize resource_id={RESOURCE}"
    );
    let error = Error::from(code).with_status(StatusCode::UNAUTHORIZED).header("www-authenticate", challenge);
    version
        .since(if realm.shared_key == SharedKeyForm::Short {
            Version::TABLE_BEARER_CHALLENGE
        } else {
            Version::BEARER_CHALLENGE
        })
        .then_some(error)
}

pub fn verify(realm: &Realm, request: &Request, version: Version, token: &str) -> Result<User> {
    if !request.peer.secure {
        return Err(Error::unauthenticated("A bearer token is not allowed over HTTP; use https:// in the URL."));
    } else if !version.since(Version::BEARER_TOKENS) {
        return Err(Error::unauthenticated("A bearer token needs version 2017-11-09 or later."));
    }
    let is_own = |audience: &str| is_audience(realm, request, audience);
    check(&realm.keys.tenant, &realm.keys.keys, token, is_own, realm.now).map_err(|problem| {
        match challenge(realm, version, Code::InvalidAuthenticationInfo) {
            Some(error) => error.detail("AuthenticationErrorDetail", problem),
            None => Error::unauthenticated(problem),
        }
    })
}

/// For the management API. `now` is real time.
pub fn verify_for_management(tenant: &Tenant, request: &Request, now: Time) -> Result<User> {
    let missing = || Code::AuthenticationFailed.saying("Authentication failed. The 'Authorization' header is missing.");
    let is_own = |audience: &str| MANAGEMENT.contains(&audience) || audience.eq_ignore_ascii_case(&request.origin());
    let user = of(request).ok_or_else(missing).and_then(|token| {
        let user = check(tenant, &[], token, is_own, now).and_then(|user| match user.is_vouched_for {
            true => Ok(user),
            false => Err("The management API takes no token whose signature is not checked."),
        });
        user.map_err(|problem| Code::InvalidAuthenticationToken.because(problem))
    });
    let challenge = format!(r#"Bearer authorization_uri="{}/{}""#, request.origin(), tenant.id.unwrap_or_default());
    user.map_err(|error| error.with_status(StatusCode::UNAUTHORIZED).header("www-authenticate", challenge))
}

fn decode<T: for<'a> Deserialize<'a>>(part: &str) -> Option<T> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok()?).ok()
}

fn check(
    tenant: &Tenant,
    keys: &[SigningKey],
    token: &str,
    is_audience: impl Fn(&str) -> bool,
    now: Time,
) -> Result<User, &'static str> {
    const MALFORMED: &str = "The token is not a JSON Web Token with an issuer, an audience and an expiry.";
    let (signed, signature) = token.rsplit_once('.').ok_or(MALFORMED)?;
    let (header, claims) = signed.split_once('.').ok_or(MALFORMED)?;
    let (header, claims): (Header, Claims) = decode(header).zip(decode(claims)).ok_or(MALFORMED)?;
    let is_own =
        tenant.issuers.all().any(|issuer| header.kid.as_ref() == Some(&issuer.key_id) && issuer.has_signed(token));
    let signer = match &tenant.other_tokens {
        _ if is_own => Signer::Endpoint,
        OtherTokens::Refused => {
            return Err(
                "Signature validation failed. The token is not from this server's token endpoint, and others need --oauth.",
            );
        }
        OtherTokens::Unsigned => Signer::Unchecked,
        OtherTokens::Signed(set) => {
            signer(tenant, keys, set, &header, signed, signature).ok_or("Signature validation failed.")?
        }
    };
    let tenant_id = check_issuer(tenant, &claims, signer)?;
    let audiences = match &claims.aud {
        Audience::One(audience) => std::slice::from_ref(audience),
        Audience::Many(audiences) => audiences,
    };
    let now = now.seconds() as f64;
    if !audiences.iter().any(|audience| is_audience(audience.trim_end_matches('/'))) {
        Err("Audience validation failed. The token is for another service or another account.")
    } else if now >= claims.exp {
        Err("Lifetime validation failed. The token is expired.")
    } else if claims.nbf.is_some_and(|start| now < start) {
        Err("Lifetime validation failed. The token is not valid yet.")
    } else {
        let is_vouched_for = matches!(signer, Signer::Endpoint | Signer::KeySet);
        Ok(User {
            object_id: claims.oid.unwrap_or_else(|| NOBODY.into()),
            tenant_id,
            groups: claims.groups,
            is_vouched_for,
        })
    }
}

/// Gives the tenant of the token's user.
fn check_issuer(tenant: &Tenant, claims: &Claims, signer: Signer) -> Result<String, &'static str> {
    if matches!(signer, Signer::Endpoint) {
        return Ok(tenant.id.unwrap_or_default().to_string());
    }
    let issuer = entra::tenant_of(&claims.iss).ok_or("Issuer validation failed. The issuer is not Microsoft Entra.")?;
    let is_of = |tenant: TenantId| tenant.is(issuer) && claims.tid.as_deref().is_none_or(|tid| tenant.is(tid));
    match (tenant.id, signer) {
        (Some(own), _) if is_of(own) => Ok(own.to_string()),
        // `smalt token` works without the server's settings, and then names no tenant.
        (Some(own), Signer::Account | Signer::Unchecked) if is_of(TenantId::default()) => Ok(own.to_string()),
        (None, Signer::Account | Signer::Unchecked) => Ok(claims.tid.clone().unwrap_or_else(|| NOBODY.into())),
        _ => Err("Issuer validation failed. Issuer did not match."),
    }
}

#[derive(Clone, Copy)]
enum Signer {
    Unchecked,
    /// The secret of the installation.
    Endpoint,
    /// The key that is derived from one of the account's.
    Account,
    KeySet,
}

fn signer(
    tenant: &Tenant,
    keys: &[SigningKey],
    set: &KeySet,
    header: &Header,
    signed: &str,
    signature: &str,
) -> Option<Signer> {
    match header.alg.parse().ok()? {
        Algorithm::HS256 => {
            let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
            keys.iter().any(|key| token_key(key).has_signed(signed, &signature)).then_some(Signer::Account)
        }
        // A public key must never serve as the secret of an HMAC.
        Algorithm::HS384 | Algorithm::HS512 => None,
        algorithm => {
            let mut only_signature = jsonwebtoken::Validation::new(algorithm);
            only_signature.required_spec_claims.clear();
            (only_signature.validate_exp, only_signature.validate_aud) = (false, false);
            let token = format!("{signed}.{signature}");
            let has_signed = |key| jsonwebtoken::decode::<serde::de::IgnoredAny>(&token, key, &only_signature).is_ok();
            set.keys(tenant.id?, header.kid.as_deref()).any(has_signed).then_some(Signer::KeySet)
        }
    }
}

/// Azure Storage as a whole, or the account's own endpoint: in one of Azure's clouds, or as the request names it.
fn is_audience(realm: &Realm, request: &Request, audience: &str) -> bool {
    if [RESOURCE, RESOURCE_ID].contains(&audience) {
        return true;
    }
    let service = realm.service.to_ascii_lowercase();
    let is_endpoint = |label: &str| {
        let own = format!("https://{}.{label}.", realm.account);
        let cloud = audience.strip_prefix(&own).map(|rest| rest.strip_prefix("core."));
        cloud.is_some_and(|cloud| cloud.is_some_and(|cloud| CLOUDS.contains(&cloud)) || audience == request.origin())
    };
    let is_path_style =
        audience.strip_prefix(&request.origin()).and_then(|rest| rest.strip_prefix('/')) == Some(realm.account);
    is_path_style || is_endpoint(&service) || (service == "blob" && is_endpoint("dfs"))
}
