//! URLs with which a browser reads one blob or file for a short time.
//!
//! A download or a picture is fetched by the browser itself, which cannot send the admin token. Its URL stays in the
//! browser's history, so it holds only a signature of its target and its expiry.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use smalt_protocol::Request;

use super::STORAGE;
use crate::refusal::{Answer, Refusal};
use crate::route::Json;
use crate::{Admin, Secret};

pub(crate) const PATH: &str = "/console/tickets";
const PARAMETER: &str = "ticket=";
/// A download must begin within this time, and may take any.
const LIFETIME: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub(crate) struct TicketRequest {
    /// A path and a query, as the browser will send them.
    target: String,
}

fn signature(admin: &Admin, target: &str, expiry: i64) -> Secret {
    admin.token.derive(&format!("ticket {expiry} {target}"))
}

pub(crate) fn issue(admin: &Admin, Json(TicketRequest { target }): Json<TicketRequest>) -> Answer<Json<Value>> {
    // In Queue, a GET can take messages.
    if !target.strip_prefix(STORAGE).is_some_and(|rest| rest.starts_with("blob/") || rest.starts_with("file/")) {
        return Err(Refusal::malformed("a ticket is for a blob or a file"));
    }
    let expiry = (admin.env.clock.real() + LIFETIME).seconds();
    let (joint, signature) = (if target.contains('?') { '&' } else { '?' }, signature(admin, &target, expiry));
    Ok(Json(json!({ "url": format!("{target}{joint}{PARAMETER}{expiry}.{}", signature.reveal()) })))
}

/// The target of a request that has a valid ticket. It is without the ticket, which so reaches no log.
pub(crate) fn redeem(admin: &Admin, request: &Request) -> Option<String> {
    let (target, last) = request.uri.path_and_query()?.as_str().rsplit_once(['?', '&'])?;
    let (expiry, shown) = last.strip_prefix(PARAMETER)?.split_once('.')?;
    let expiry = expiry.parse().ok().filter(|expiry| admin.env.clock.real().seconds() < *expiry)?;
    signature(admin, target, expiry).is(shown).then(|| target.to_owned())
}
