//! A secondary that is a server of its own.

use super::{SECONDARY, SERVICES, STATS};
use crate::harness::TestServer;

pub(super) const SECRET: &str = "geo_secret = 'ours'";
pub(super) const LIVE: &str = "\"status\":\"live\"";

/// A primary with the item "a", and its follower.
pub(super) async fn pair() -> (TestServer, TestServer) {
    let primary = TestServer::with(SECRET, "").await;
    primary.create_parents().await;
    primary.write("a").await;
    let follower = TestServer::secondary_of(&primary, "ours").await;
    follower.until_all(LIVE).await;
    (primary, follower)
}

#[tokio::test]
async fn a_follower_copies_then_follows_and_serves_under_either_name() {
    let (primary, follower) = pair().await;
    primary.write("b").await;
    follower.geo("wait").await;
    for root in ["/test", SECONDARY] {
        follower.has(root, &["a", "b"]).await;
        follower.blob("DELETE /docs/a").root(root).await.fails(403, "InsufficientAccountPermissions");
        follower.queue(STATS).root(root).await.is(200).says("<Status>live</Status>");
    }
    let elsewhere = format!("http://{}", follower.address("Table"));
    primary.table("GET /rows()").root(SECONDARY).await.fails(400, "InvalidUri").says(&elsewhere);

    follower.geo("pause").await;
    primary.write("c").await;
    follower.has(SECONDARY, &["a", "b"]).await;
    primary.geo("resume").await;
    primary.geo("wait").await;
    follower.has(SECONDARY, &["a", "b", "c"]).await;
}

#[tokio::test]
async fn without_its_primary_a_follower_serves_what_it_has() {
    let (primary, follower) = pair().await;
    let last_sync = primary.date_in(0);
    drop(primary);
    follower.until_all("the link to").await;
    follower.stats_are("unavailable", Some(last_sync)).await;
    follower.has(SECONDARY, &["a"]).await;
    follower.admin("POST /geo/failover").await.is(502);
}

#[tokio::test]
async fn a_follower_with_another_secret_gets_nothing_and_serves_only_stats() {
    let primary = TestServer::with(SECRET, "").await;
    primary.create_parents().await;
    let follower = TestServer::secondary_of(&primary, "theirs").await;
    follower.until_all("--geo-secret").await;
    follower.stats_are("unavailable", None).await;
    for service in SERVICES {
        service(&follower, "GET /?restype=service&comp=properties").await.fails(503, "ServerBusy");
    }
    follower.admin("POST /geo/failover").json(r#"{"unplanned":true}"#).await.is(409).says("no whole copy");
    primary.has(SECONDARY, &[]).await;
    primary.admin("POST /geo/pause").await.is(409).says("--secondary-of");
    primary.admin("POST /link/2").bearer("ours").body("not a message").await.is(409);
}

#[tokio::test]
async fn a_paused_follower_learns_that_its_primarys_clock_was_set_back() {
    let (primary, follower) = pair().await;
    primary.geo("pause").await;
    primary.clock.step_back(3600);
    primary.clock.advance(5);
    follower.until_all(&primary.iso_in(-5)).await;
}

#[tokio::test]
async fn a_follower_takes_its_primarys_tokens_and_answers_only_the_reads_of_management() {
    let (primary, follower) = pair().await;
    follower.clock.advance(2);
    let token = follower.token_for("owner", "https://management.azure.com").await;
    follower.blob("GET /docs/a").root(SECONDARY).bearer(&primary.token("owner").await).await.is(200);
    let group = |server: &TestServer, method| {
        let path = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/smalt?api-version=1";
        server.admin(&format!("{method} {path}")).json(r#"{"location": "local"}"#).bearer(&token)
    };
    group(&follower, "GET").await.is(200);
    group(&follower, "PUT").await.is(409).says("not the primary");
    group(&primary, "PUT").await.is(200);
}
