//! User delegation keys, with which the holder of a token signs a SAS.
//!
//! A key is derived from the fields that every SAS made with it repeats, so it is not stored. For a user whom the tenant
//! vouches for it comes from the installation's secret, and for any other from the account's key.

use std::time::Duration;

use base64::prelude::*;
use serde::Deserialize;
use smalt_base::Time;
use smalt_protocol::time::{Iso, parse_iso};
use smalt_protocol::xml::Xml;
use smalt_protocol::{Error, Response, Result, Version, xml};

use crate::bearer::User;
use crate::{Realm, SigningKey};

/// A SAS's parameters that describe its key, in the order that they are signed.
pub(crate) const KEY_FIELDS: [&str; 6] = ["skoid", "sktid", "skt", "ske", "sks", "skv"];
const KEY_ELEMENTS: [&str; 6] =
    ["SignedOid", "SignedTid", "SignedStart", "SignedExpiry", "SignedService", "SignedVersion"];
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Clients write the key's times again in their own way, so it depends on their values and not on their text.
pub(crate) fn derive(key: &SigningKey, fields: [&str; 6], delegated_tenant: &str) -> [u8; 32] {
    let fields = fields.map(|field| parse_iso(field).map_or_else(|| field.to_owned(), |time| time.0.to_string()));
    key.sign(&format!("user delegation key {fields:?} {delegated_tenant:?}"))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct KeyInfo {
    start: Option<String>,
    expiry: String,
    delegated_user_tid: Option<String>,
}

/// Answers the document of Get User Delegation Key.
pub fn issue(realm: &Realm, user: &User, version: Version, document: &[u8]) -> Result<Response> {
    let asked: KeyInfo = xml::parse("KeyInfo", document)?;
    let now = realm.now;
    let whole_seconds = |time: Time| Time(time.seconds() * Time::TICKS_PER_SECOND);
    let time = |element, text: &str, earliest: Time| {
        let time = parse_iso(text.trim()).map(whole_seconds).filter(|time| (earliest..=now + LIFETIME).contains(time));
        time.ok_or_else(|| Error::invalid_element(element, text))
    };
    let start = asked.start.filter(|start| !start.trim().is_empty());
    let start = start.map_or(Ok(whole_seconds(now)), |start| time("Start", &start, now - LIFETIME))?;
    let expiry = time("Expiry", &asked.expiry, start.max(now))?;

    let [start, expiry] = [start, expiry].map(|time| Iso::short(time).to_string());
    let (service, version) = (realm.service_letter(), version.to_string());
    let fields = [&user.object_id, &user.tenant_id, &start, &expiry, &service, &version].map(String::as_str);
    let root = match user.is_vouched_for {
        true => realm.keys.tenant.issuers.current().delegation_key(realm.account, realm.keys.delegation_epoch),
        false => realm.keys.keys[0].clone(),
    };
    let key = derive(&root, fields, asked.delegated_user_tid.as_deref().unwrap_or_default());
    Ok(Response::ok().xml(Xml::document("UserDelegationKey", &[], |xml| {
        for (element, value) in KEY_ELEMENTS.into_iter().zip(fields) {
            xml.text(element, value);
        }
        xml.optional("SignedDelegatedUserTid", asked.delegated_user_tid).text("Value", BASE64_STANDARD.encode(key));
    })))
}
