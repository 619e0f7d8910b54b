//! The token endpoint.

use base64::prelude::*;
use serde_json::Value;

use crate::harness::{ADMIN_TOKEN, KEY, Request, TestServer, encode};
use crate::roles::identity;

const STORAGE: &str = "https://storage.azure.com";

async fn start() -> TestServer {
    TestServer::on_disk_with(&(identity("one", &[("Storage Blob Data Reader", "test")]) + &identity("two", &[]))).await
}

/// An identity's secret and its client id.
async fn credentials(smalt: &TestServer, name: &str) -> [String; 2] {
    let variables = smalt.admin("GET /environment").query("identity", name).await.is(200).json();
    ["IDENTITY_HEADER", "AZURE_CLIENT_ID"].map(|name| variables[name].as_str().unwrap().into())
}

fn open(smalt: &TestServer, line: &str) -> Request {
    smalt.admin(line).without("Authorization")
}

fn managed(smalt: &TestServer, secret: &str) -> Request {
    open(smalt, "GET /msi/token?api-version=2019-08-01").query("resource", STORAGE).header("X-IDENTITY-HEADER", secret)
}

fn client(smalt: &TestServer, tenant: &str, fields: &[(&str, &str)]) -> Request {
    let form = Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}={}", encode(value)))).join("&");
    open(smalt, &format!("POST /{tenant}/oauth2/v2.0/token")).body(format!("grant_type=client_credentials&{form}"))
}

fn token_in(reply: &Value) -> &str {
    reply["access_token"].as_str().unwrap()
}

fn list(smalt: &TestServer, token: &str) -> Request {
    smalt.blob("GET /?comp=list").bearer(token)
}

#[tokio::test]
async fn a_managed_identity_gets_a_token_for_an_hour_that_outlasts_a_restart() {
    let smalt = start().await;
    let [secret, id] = credentials(&smalt, "one").await;
    let reply = managed(&smalt, &secret).query("client_id", id.to_uppercase()).await.is(200).json();
    assert_eq!((&reply["expires_on"], &reply["resource"]), (&"1893459600".into(), &STORAGE.into()));

    let smalt = smalt.restart().await;
    list(&smalt, token_in(&reply)).await.is(200);
    managed(&smalt, &secret).await.is(200);
    list(&smalt, token_in(&reply)).without_tls().await.fails(403, "AuthenticationFailed");
    smalt.clock.advance(3600);
    list(&smalt, token_in(&reply)).await.fails(401, "InvalidAuthenticationInfo").says("expired");
}

#[tokio::test]
async fn a_client_gets_a_token_for_its_secret_or_its_federated_token() {
    let smalt = start().await;
    let [secret, id] = credentials(&smalt, "one").await;
    for (tenant, field) in [("adfs", "client_secret"), ("contoso.example", "client_assertion")] {
        let ask = |scope| client(&smalt, tenant, &[("client_id", &id), (field, &secret), ("scope", scope)]);
        list(&smalt, token_in(&ask("openid https://storage.azure.com/.default").await.is(200).json())).await.is(200);
        list(&smalt, token_in(&ask("https://vault.azure.net/.default").await.is(200).json()))
            .await
            .is(401)
            .says("Audience");
        ask(STORAGE).await.is(400).says("/.default");
    }
}

#[tokio::test]
async fn no_token_is_given_without_the_identitys_own_secret() {
    let smalt = start().await;
    let ([_, id], [anothers, _]) = (credentials(&smalt, "one").await, credentials(&smalt, "two").await);
    for wrong in ["", "00", ADMIN_TOKEN, KEY, &id] {
        managed(&smalt, wrong).await.is(401);
    }
    for wrong in ["", ADMIN_TOKEN, &anothers] {
        let scope = ("scope", "https://storage.azure.com/.default");
        assert_eq!(
            client(&smalt, "adfs", &[("client_id", &id), ("client_secret", wrong), scope]).await.is(401).json()["error"],
            "invalid_client"
        );
    }
    managed(&smalt, &anothers).query("client_id", &id).await.is(400).says("Identity not found");
    for line in ["GET /environment", "GET /identities", "POST /tokens", "GET /accounts"] {
        smalt.admin(line).bearer(&anothers).await.is(401);
        smalt.admin(line).bearer(&smalt.token("owner").await).await.is(401);
    }
    assert!(!smalt.admin("GET /requests").await.text().contains(&anothers));
}

#[tokio::test]
async fn a_token_with_other_claims_or_from_another_server_is_refused() {
    let (smalt, other) = (start().await, start().await);
    let (own, owners) = (smalt.token("two").await, smalt.token("owner").await);
    list(&smalt, &owners).await.is(200);
    let [header, _, signature] = own.split('.').collect::<Vec<_>>()[..] else { panic!("{own}") };
    let claims = owners.split('.').nth(1).unwrap();
    let unsigned = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#);
    for token in [format!("{header}.{claims}.{signature}"), format!("{unsigned}.{claims}."), other.token("owner").await]
    {
        list(&smalt, &token).await.fails(401, "InvalidAuthenticationInfo").says("Signature validation");
    }
}

#[tokio::test]
async fn with_a_tenant_no_other_is_known() {
    const TENANT: &str = "aaaaaaaa-0000-0000-0000-00000000000a";
    let smalt = TestServer::with(&format!("tenant_id = '{TENANT}'"), "").await;
    let discover = |tenant| open(&smalt, &format!("GET /{tenant}/v2.0/.well-known/openid-configuration"));
    let issuer = format!("https://{}/{TENANT}/v2.0", smalt.address("Admin"));
    for tenant in [TENANT, "adfs"] {
        assert_eq!(discover(tenant).await.is(200).json()["issuer"], issuer);
    }
    discover("bbbbbbbb-0000-0000-0000-00000000000b").await.is(400);
}
