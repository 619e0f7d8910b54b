//! Bearer tokens, user delegation keys, and the signatures made with those.

use base64::prelude::*;
use serde_json::{Value, json};
use smalt_store::Clock;

use crate::auth::{Sas, sas_by};
use crate::blob::put;
use crate::harness::{Reply, Request, TestServer};

const USER: &str = "11111111-1111-1111-1111-111111111111";

/// A server that takes unsigned tokens, with the blob `docs/a`.
async fn start() -> TestServer {
    let smalt = TestServer::on_disk_with("tls = true\noauth = 'basic'").await;
    smalt.blob("PUT /docs?restype=container").await.is(201);
    put(&smalt, "a", "text").await.is(201);
    smalt
}

/// A token for the next hour, with these claims in place of the usual ones.
pub fn token(smalt: &TestServer, changes: Value) -> String {
    let now = smalt.clock.real().seconds();
    let mut claims = json!({
        "iss": "https://sts.windows.net/directory/", "aud": "https://storage.azure.com",
        "nbf": now, "exp": now + 3600, "oid": USER, "tid": "directory",
    });
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    [r#"{"alg":"RS256"}"#, &claims.to_string(), "signature"].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".")
}

pub fn ask_for_key(smalt: &TestServer, request: fn(&TestServer, &str) -> Request, seconds: i64) -> Request {
    let (start, expiry) = (smalt.iso_in(0), smalt.iso_in(seconds));
    request(smalt, "POST /?restype=service&comp=userdelegationkey")
        .body(format!("<KeyInfo><Start>{start}</Start><Expiry>{expiry}</Expiry></KeyInfo>"))
}

pub async fn key(smalt: &TestServer, request: fn(&TestServer, &str) -> Request) -> Reply {
    ask_for_key(smalt, request, 600).bearer(&token(smalt, json!({}))).await.is(200)
}

/// A SAS that may read, where `K` in the layout stands for the key's fields.
pub fn delegated(key: &Reply, layout: &str, resource: &str, fields: &[(&'static str, &str)]) -> Sas {
    let elements = ["Oid", "Tid", "Start", "Expiry", "Service", "Version"];
    let values = elements.map(|element| key.all(&format!("Signed{element}")).remove(0));
    let names = ["skoid", "sktid", "skt", "ske", "sks", "skv"];
    let mut all = vec![("sp", "r"), ("se", "2031-01-01")];
    all.extend(names.into_iter().zip(values.iter().map(String::as_str)).chain(fields.iter().copied()));
    sas_by(&key.all("Value")[0], &layout.replace('K', &names.join(" ")), resource, &all)
}

fn blob_sas(key: &Reply, version: &str, layout: &str, fields: &[(&'static str, &str)]) -> Sas {
    let layout = format!("sp st se R K {layout} rscc rscd rsce rscl rsct");
    delegated(key, &layout, "/blob/test/docs/a", &[&[("sv", version), ("sr", "b")], fields].concat())
}

const LAYOUT_2025: &str = "saoid suoid scid skdutid sduoid sip spr sv sr - ses";

#[tokio::test]
async fn a_tokens_issuer_audience_and_lifetime_are_checked() {
    let smalt = start().await;
    let now = smalt.clock.real().seconds();
    let read = |changes| smalt.blob("GET /docs/a").bearer(&token(&smalt, changes));
    for audience in
        ["https://storage.azure.com/", "https://test.blob.core.windows.net", "https://test.dfs.core.windows.net/"]
    {
        read(json!({ "aud": audience })).await.is(200);
    }
    for (changes, cause) in [
        (json!({ "iss": "https://example.com/" }), "Issuer"),
        (json!({ "aud": "https://other.blob.core.windows.net" }), "Audience"),
        (json!({ "exp": now }), "expired"),
        (json!({ "nbf": now + 1 }), "not valid yet"),
        (json!({ "exp": null }), "not a JSON Web Token"),
    ] {
        read(changes).await.fails(401, "InvalidAuthenticationInfo").says(cause).header("WWW-Authenticate");
    }
    smalt.queue("PUT /jobs").bearer(&token(&smalt, json!({}))).await.is(201);
    smalt.table("GET /Tables").bearer(&token(&smalt, json!({}))).await.is(200);
}

#[tokio::test]
async fn naming_a_tenant_ends_the_tokens_and_the_keys_of_any_other() {
    const TENANT: &str = "aaaaaaaa-0000-0000-0000-00000000000a";
    let smalt = start().await;
    let sas = blob_sas(&key(&smalt, TestServer::blob).await, "2025-07-05", LAYOUT_2025, &[]);
    let smalt = smalt.restart_with("tls = true", &format!("tls = true\ntenant_id = '{TENANT}'")).await;
    smalt.blob("GET /docs/a").sas(&sas).await.fails(403, "AuthenticationFailed").says("another tenant");
    let read = |changes| smalt.blob("GET /docs/a").bearer(&token(&smalt, changes));
    let refused = read(json!({})).await.fails(401, "InvalidAuthenticationInfo");
    assert!(refused.header("WWW-Authenticate").contains(TENANT));
    read(json!({ "iss": format!("https://sts.windows.net/{TENANT}/"), "tid": TENANT })).await.is(200);
}

#[tokio::test]
async fn a_caller_without_credentials_is_told_where_tokens_come_from() {
    let smalt = start().await;
    let refused = smalt.blob("GET /docs/a").anonymous().await.fails(401, "NoAuthenticationInformation");
    let challenge = refused.header("WWW-Authenticate");
    assert!(challenge.starts_with("Bearer authorization_uri=https://"), "{challenge}");
    assert!(challenge.ends_with("/oauth2/authorize resource_id=https://storage.azure.com"), "{challenge}");
    smalt
        .blob("GET /docs/a")
        .bearer("bad")
        .header("x-ms-version", "2019-02-02")
        .await
        .fails(403, "AuthenticationFailed");
}

#[tokio::test]
async fn tokens_need_their_flag_and_tls() {
    let list = |smalt: &TestServer| smalt.blob("GET /?comp=list").bearer(&token(smalt, json!({})));
    list(&TestServer::on_disk_with("tls = true").await).await.fails(401, "InvalidAuthenticationInfo").says("--oauth");
    list(&TestServer::on_disk_with("oauth = 'basic'").await).await.fails(403, "AuthenticationFailed").says("https://");
}

#[tokio::test]
async fn plain_http_on_a_tls_port_is_told_so() {
    start().await.blob("GET /docs/a").without_tls().await.fails(400, "AccountRequiresHttps");
}

#[tokio::test]
async fn only_a_token_gets_a_key_and_for_a_week_at_most() {
    let smalt = start().await;
    assert_eq!(key(&smalt, TestServer::blob).await.all("SignedOid"), [USER]);
    ask_for_key(&smalt, TestServer::blob, 600).await.fails(403, "AuthenticationFailed");
    for seconds in [-1, 7 * 24 * 3600 + 1] {
        ask_for_key(&smalt, TestServer::blob, seconds)
            .bearer(&token(&smalt, json!({})))
            .await
            .fails(400, "InvalidXmlNodeValue");
    }
}

#[tokio::test]
async fn each_version_of_a_delegation_sas_has_its_layout() {
    let smalt = start().await;
    let key = key(&smalt, TestServer::blob).await;
    let smalt = smalt.restart().await;
    let layouts = [
        ("2018-11-09", "sip spr sv sr -"),
        ("2020-02-10", "saoid suoid scid sip spr sv sr -"),
        ("2020-12-06", "saoid suoid scid sip spr sv sr - ses"),
        ("2025-07-05", LAYOUT_2025),
        ("2026-04-06", &format!("{LAYOUT_2025} - -")),
    ];
    for (version, own) in layouts {
        for (_, layout) in layouts {
            let reply = smalt.blob("GET /docs/a").sas(&blob_sas(&key, version, layout, &[])).await;
            reply.is(if layout == own { 200 } else { 403 });
        }
    }
}

#[tokio::test]
async fn a_delegation_sas_ends_with_its_key_which_cannot_be_stretched() {
    let smalt = start().await;
    let key = key(&smalt, TestServer::blob).await;
    let read = |fields| smalt.blob("GET /docs/a").sas(&blob_sas(&key, "2025-07-05", LAYOUT_2025, fields));
    read(&[]).await.is(200);
    smalt.clock.advance(601);
    read(&[]).await.fails(403, "AuthenticationFailed").says("expired");
    read(&[("ske", "2031-01-01")]).await.fails(403, "AuthenticationFailed").says("did not match");
}

#[tokio::test]
async fn a_sas_that_is_bound_to_a_user_needs_that_users_token() {
    let smalt = start().await;
    let sas = blob_sas(&key(&smalt, TestServer::blob).await, "2025-07-05", LAYOUT_2025, &[("sduoid", USER)]);
    let read = || smalt.blob("GET /docs/a").sas(&sas);
    read().await.fails(403, "AuthenticationFailed");
    read().bearer(&token(&smalt, json!({ "oid": "another" }))).await.fails(403, "AuthenticationFailed");
    read().bearer(&token(&smalt, json!({}))).await.is(200);
}

#[tokio::test]
async fn a_queue_has_delegation_keys_of_its_own() {
    let smalt = start().await;
    smalt.queue("PUT /jobs").await.is(201);
    for (service, status) in [(TestServer::queue as fn(&TestServer, &str) -> Request, 200), (TestServer::blob, 403)] {
        let layout = "sp st se R K skdutid sduoid sip spr sv";
        let sas = delegated(&key(&smalt, service).await, layout, "/queue/test/jobs", &[("sv", "2026-10-06")]);
        smalt.queue("GET /jobs/messages?peekonly=true").sas(&sas).await.is(status);
    }
}

#[tokio::test]
async fn a_key_with_an_empty_start_starts_now() {
    let smalt = start().await;
    let body = format!("<KeyInfo><Start /><Expiry>{}</Expiry></KeyInfo>", smalt.iso_in(600));
    let asked = ask_for_key(&smalt, TestServer::blob, 600).body(body).bearer(&token(&smalt, json!({}))).await.is(200);
    assert_eq!(asked.all("SignedStart"), key(&smalt, TestServer::blob).await.all("SignedStart"));
}

#[tokio::test]
async fn a_session_is_refused_with_the_error_that_sdks_fall_back_on() {
    let smalt = start().await;
    let session = smalt.blob("POST /docs?restype=container&comp=session").bearer(&token(&smalt, json!({})));
    session.await.fails(400, "FeatureNotEnabled");
}
