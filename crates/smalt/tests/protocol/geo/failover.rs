use super::SECONDARY;
use super::follower::{LIVE, pair};
use crate::harness::TestServer;

const UNPLANNED: &str = r#"{"unplanned":true}"#;
const DISCARD: &str = r#"{"discardDivergedData":true}"#;

#[tokio::test]
async fn a_planned_failover_swaps_the_roles_and_loses_nothing() {
    let (first, second) = pair().await;
    first.geo("pause").await;
    first.write("b").await;
    second.geo("failover").await;
    second.write("c").await;
    first.blob("DELETE /docs/a").await.fails(403, "InsufficientAccountPermissions");
    // The new secondary's clock stays behind the time from which the message is visible.
    second.clock.advance(1);
    first.geo("wait").await;
    first.has(SECONDARY, &["a", "b", "c"]).await;

    second.geo("failover").await;
    first.write("d").await;
    first.geo("wait").await;
    second.has(SECONDARY, &["a", "b", "c", "d"]).await;
}

#[tokio::test]
async fn an_unplanned_failover_bounds_the_loss_and_fences_the_old_primary() {
    let (old, new) = pair().await;
    old.admin("POST /geo/failover").json(UNPLANNED).await.is(409).says("on the follower");
    old.geo("pause").await;
    old.clock.advance(5);
    old.write("lost").await;
    assert_eq!(new.admin("POST /geo/failover").json(UNPLANNED).await.is(200).json()["lastSyncTime"], old.iso_in(-5));
    new.write("b").await;
    new.has("/test", &["a", "b"]).await;

    old.put_large("more").await.fails(403, "InsufficientAccountPermissions").says("failover");
    old.admin("POST /geo/failover").json(UNPLANNED).await.is(409).says("--promote-fenced");
    new.write("c").await;
    assert_eq!(new.admin("GET /geo").await.json()["lastSyncTime"], old.iso_in(-5));
    assert_eq!(old.admin("GET /geo").await.json()["canRejoin"], true);
    old.admin("POST /geo/rejoin").await.is(409).says("--discard-diverged-data");
    old.has("/test", &["a", "lost"]).await;
    old.admin("POST /geo/rejoin").json(DISCARD).await.is(200);
    old.until_all(LIVE).await;
    old.has(SECONDARY, &["a", "b", "c"]).await;
    old.admin("POST /geo/rejoin").json(DISCARD).await.is(409);
}

#[tokio::test]
async fn a_fenced_copy_takes_over_again_only_when_that_is_asked_for() {
    let (old, new) = pair().await;
    new.admin("POST /geo/failover").json(UNPLANNED).await.is(200);
    old.admin("POST /geo/failover").json(r#"{"unplanned":true,"promoteFenced":true}"#).await.is(200);
    old.write("b").await;
    new.put_large("more").await.fails(403, "InsufficientAccountPermissions");
}

#[tokio::test]
async fn one_process_fails_over_both_ways_and_keeps_its_addresses() {
    let smalt = TestServer::on_disk_with("geo_lag = '1h'").await;
    smalt.create_parents().await;
    smalt.write("a").await;
    assert_eq!(smalt.geo("failover").await.json()["services"]["table"]["lagSeconds"], 3600.0);
    smalt.write("lost").await;
    smalt.has(SECONDARY, &["a"]).await;

    smalt.admin("POST /geo/failover").json(UNPLANNED).await.is(200);
    let smalt = smalt.restart().await;
    smalt.write("b").await;
    smalt.has("/test", &["a", "b"]).await;
    smalt.stats_are("unavailable", None).await;
    smalt.blob("GET /docs/lost").root(SECONDARY).await.fails(503, "ServerBusy");
    smalt.admin("POST /geo/rejoin").json(DISCARD).await.is(200);
    smalt.until_all(LIVE).await;
    smalt.has(SECONDARY, &["a", "b"]).await;
}
