//! Lifecycle policies.

use serde_json::{Value, json};

use super::{DAY, TO_QUEUE};
use crate::blob::{create, list, put};
use crate::harness::TestServer;

pub(super) fn policy(filters: Value, actions: Value) -> Value {
    let mut all = json!({ "blobTypes": ["blockBlob"] });
    all.as_object_mut().unwrap().extend(filters.as_object().unwrap().clone());
    json!({ "rules": [{ "name": "age", "type": "Lifecycle", "definition": { "filters": all, "actions": actions } }] })
}

fn modified(days: u32) -> Value {
    json!({ "daysAfterModificationGreaterThan": days })
}

fn created(days: u32) -> Value {
    json!({ "daysAfterCreationGreaterThan": days })
}

pub(super) fn delete_after(days: u32) -> Value {
    json!({ "baseBlob": { "delete": modified(days) } })
}

async fn start(account: &str, filters: Value, actions: Value) -> TestServer {
    let smalt = TestServer::with("", &format!("{account}\n{TO_QUEUE}")).await;
    smalt.admin("POST /lifecycle?account=test").json(policy(filters, actions)).await.is(200);
    smalt.settle().await;
    smalt
}

/// The names in `docs` after some more days.
async fn after(smalt: &TestServer, days: u64, query: &str) -> Vec<String> {
    smalt.clock.advance(days * DAY + 1);
    smalt.settle().await;
    list(smalt, query).await.is(200).all("Name")
}

async fn tier(smalt: &TestServer, name: &str) -> String {
    smalt.blob(&format!("HEAD /docs/{name}")).await.is(200).header("x-ms-access-tier")
}

#[tokio::test]
async fn a_blob_goes_through_the_tiers_and_is_deleted_with_an_event_for_each_step() {
    let actions = json!({ "tierToCool": modified(30), "tierToCold": modified(60), "tierToArchive": modified(90), "delete": modified(365) });
    let smalt = start("", json!({}), json!({ "baseBlob": actions })).await;
    put(&smalt, "a", "text").await.is(201);
    for (days, expected) in [(29, "Hot"), (1, "Cool"), (70, "Archive")] {
        after(&smalt, days, "").await;
        assert_eq!(tier(&smalt, "a").await, expected);
    }
    // Its messages have expired, but for the last.
    assert_eq!(smalt.heard().await, ["BlobTierChanged SetBlobTier a"]);
    assert!(after(&smalt, 265, "").await.is_empty());
    assert_eq!(smalt.heard().await, ["BlobDeleted DeleteBlob a"]);
    smalt.assert_sound().await;
}

#[tokio::test]
async fn filters_choose_by_prefix_type_and_tags() {
    let filters = json!({ "prefixMatch": ["docs/logs/a", "docs/logs/b", "do-not"], "blobIndexMatch": [{ "name": "kind", "op": "==", "value": "temp" }] });
    let smalt = start("", filters, delete_after(1)).await;
    for (name, tags) in
        [("logs/a1", "kind=temp"), ("logs/b1", "kind=kept"), ("logs/c", "kind=temp"), ("Logs/a", "kind=temp")]
    {
        put(&smalt, name, "").header("x-ms-tags", tags).await.is(201);
    }
    create(&smalt, "logs/append", "AppendBlob").header("x-ms-tags", "kind=temp").await.is(201);
    assert_eq!(after(&smalt, 2, "").await, ["Logs/a", "logs/append", "logs/b1", "logs/c"]);
    let tags = "<Tags><TagSet><Tag><Key>kind</Key><Value>temp</Value></Tag></TagSet></Tags>";
    smalt.blob("PUT /docs/logs/b1?comp=tags").body(tags).await.is(204);
    assert_eq!(after(&smalt, 0, "").await, ["Logs/a", "logs/append", "logs/c"]);
}

#[tokio::test]
async fn holds_policies_leases_and_the_website_are_spared_and_soft_delete_applies() {
    let smalt = start("blob_soft_delete_days = 7\nstatic_website = {}", json!({}), delete_after(1)).await;
    smalt.blob("PUT /$web/a").header("x-ms-blob-type", "BlockBlob").await.is(201);
    put(&smalt, "plain", "").await.is(201);
    put(&smalt, "held", "").header("x-ms-legal-hold", true).await.is(201);
    put(&smalt, "immutable", "")
        .header("x-ms-immutability-policy-until-date", smalt.date_in(5 * DAY as i64))
        .await
        .is(201);
    put(&smalt, "leased", "").await.is(201);
    let lease = |action| smalt.blob("PUT /docs/leased?comp=lease").header("x-ms-lease-action", action);
    lease("acquire").header("x-ms-lease-duration", -1).await.is(201);
    assert_eq!(after(&smalt, 2, "").await, ["held", "immutable", "leased"]);
    assert_eq!(after(&smalt, 3, "include=deleted").await.len(), 4);
    assert_eq!(after(&smalt, 0, "").await, ["held", "leased"]);
    smalt.blob("PUT /docs/held?comp=legalhold").header("x-ms-legal-hold", false).await.is(200);
    lease("break").await.is(202);
    assert!(after(&smalt, 0, "").await.is_empty());
    smalt.blob("GET /$web/a").await.is(200);
}

#[tokio::test]
async fn a_current_blob_goes_only_after_its_versions_and_snapshots() {
    let actions = json!({ "baseBlob": { "delete": modified(1) }, "version": { "tierToCool": created(2), "delete": created(10) }, "snapshot": { "delete": created(5) } });
    let smalt = start("versioning = true", json!({}), actions).await;
    put(&smalt, "a", "old").await.is(201);
    smalt.blob("PUT /docs/a?comp=snapshot").await.is(201);
    let all = "include=versions,snapshots";
    assert_eq!(after(&smalt, 3, all).await.len(), 3);
    assert_eq!(list(&smalt, all).await.all("AccessTier"), ["Hot", "Cool", "Hot"]);
    assert_eq!(after(&smalt, 3, all).await.len(), 2);
    assert!(after(&smalt, 5, all).await.is_empty());
    smalt.assert_sound().await;
}

#[tokio::test]
async fn reads_keep_a_blob_hot_and_bring_it_back_once_in_thirty_days() {
    let actions =
        json!({ "tierToCool": { "daysAfterLastAccessTimeGreaterThan": 10 }, "enableAutoTierToHotFromCool": true });
    let smalt = start("last_access_tracking = true", json!({}), json!({ "baseBlob": actions })).await;
    put(&smalt, "a", "text").await.is(201);
    for (days, before, read) in
        [(8, "Hot", "Hot"), (8, "Hot", "Hot"), (11, "Cool", "Hot"), (11, "Cool", "Cool"), (20, "Cool", "Hot")]
    {
        after(&smalt, days, "").await;
        assert_eq!(tier(&smalt, "a").await, before);
        smalt.blob("GET /docs/a").await.is(200);
        assert_eq!(tier(&smalt, "a").await, read);
    }
}

#[tokio::test]
async fn a_blob_from_before_tracking_counts_as_read_when_that_began() {
    let smalt =
        TestServer::in_folder(tempfile::tempdir().unwrap(), "", "containers = ['docs']\nlast_access_tracking = false")
            .await;
    put(&smalt, "a", "text").await.is(201);
    let rules = policy(json!({}), json!({ "baseBlob": { "delete": { "daysAfterLastAccessTimeGreaterThan": 10 } } }));
    smalt.admin("POST /lifecycle?account=test").json(&rules).await.is(400).says("last access tracking");
    smalt.clock.advance(100 * DAY);
    let smalt = smalt.restart_with("tracking = false", "tracking = true").await;
    smalt.admin("POST /lifecycle?account=test").json(&rules).await.is(200);
    assert_eq!(after(&smalt, 9, "").await, ["a"]);
    assert!(after(&smalt, 1, "").await.is_empty());
}

#[tokio::test]
async fn a_rehydrated_blob_stays_out_of_the_archive_for_as_long_as_the_rule_says() {
    let archive = json!({ "daysAfterModificationGreaterThan": 1, "daysAfterLastTierChangeGreaterThan": 7 });
    let smalt = start("", json!({}), json!({ "baseBlob": { "tierToArchive": archive } })).await;
    put(&smalt, "a", "text").await.is(201);
    after(&smalt, 2, "").await;
    smalt.blob("PUT /docs/a?comp=tier").header("x-ms-access-tier", "Hot").await.is(202);
    for (days, expected) in [(6, "Hot"), (2, "Archive")] {
        after(&smalt, days, "").await;
        assert_eq!(tier(&smalt, "a").await, expected);
    }
}

#[tokio::test]
async fn in_a_tree_emptied_directories_go_and_a_renamed_one_meets_its_new_rule() {
    let smalt = start("hierarchical_namespace = true", json!({ "prefixMatch": ["docs/old"] }), delete_after(1)).await;
    for path in ["old/a/b", "new/c"] {
        put(&smalt, path, "").await.is(201);
    }
    assert_eq!(after(&smalt, 2, "").await, ["new", "new/c"]);
    smalt.blob("PUT /docs/older").header("x-ms-rename-source", "/docs/new").await.is(201);
    assert!(after(&smalt, 0, "").await.is_empty());
    smalt.assert_sound().await;
}

#[tokio::test]
async fn a_policy_reaches_blobs_that_were_there_before_it_and_a_preview_does_nothing() {
    let smalt = TestServer::with("", TO_QUEUE).await;
    for number in 0..1100 {
        put(&smalt, &format!("{number:04}"), "").await.is(201);
    }
    let (rules, mut from, mut count) = (policy(json!({}), delete_after(30)), Value::Null, 0);
    let preview = |after, from| {
        smalt
            .admin("POST /lifecycle/preview?account=test")
            .json(json!({ "policy": rules, "after": after, "from": from }))
    };
    assert_eq!(preview("29d", Value::Null).await.is(200).json(), json!({ "actions": [], "next": null }));
    while count == 0 || !from.is_null() {
        let mut page = preview("31d", from).await.is(200).says(r#""action":"delete""#).json();
        (count, from) = (count + page["actions"].as_array().unwrap().len(), page["next"].take());
    }
    assert_eq!((count, after(&smalt, 31, "").await.len()), (1100, 1100));
    smalt.admin("POST /lifecycle?account=test").json(&rules).await.is(200);
    assert!(after(&smalt, 0, "").await.is_empty());
}

#[tokio::test]
async fn a_preview_foresees_what_follows_from_its_own_actions() {
    let actions = json!({ "baseBlob": { "delete": modified(1) }, "version": { "delete": created(1) } });
    for (account, expected) in [
        ("versioning = true", ["a/b/c", "a/b/c"].as_slice()),
        ("hierarchical_namespace = true", &["a", "a/b", "a/b/c"]),
    ] {
        let smalt = start(account, json!({ "prefixMatch": ["docs/a", "docs/kept"] }), actions.clone()).await;
        put(&smalt, "a/b/c", "").await.is(201);
        create(&smalt, "kept/log", "AppendBlob").await.is(201);
        let page = smalt.admin("POST /lifecycle/preview?account=test").json(json!({ "after": "2d" })).await.json();
        assert_eq!(
            Vec::from_iter(page["actions"].as_array().unwrap().iter().map(|action| action["name"].as_str().unwrap())),
            expected
        );
    }
}

#[tokio::test]
async fn nothing_is_committed_while_nothing_is_due() {
    let smalt = start("", json!({}), delete_after(30)).await;
    put(&smalt, "a", "").await.is(201);
    after(&smalt, 4, "").await;
    let commits = async || {
        smalt
            .admin("GET /metrics")
            .await
            .text()
            .lines()
            .find(|line| line.starts_with(r#"smalt_commits_total{service="Blob"#))
            .map(String::from)
    };
    let before = commits().await;
    after(&smalt, 25, "").await;
    assert!(before.is_some() && before == commits().await);
}

#[tokio::test]
async fn a_bad_policy_is_refused_with_the_rule_and_the_field() {
    let smalt = TestServer::start().await;
    for (filters, actions, cause) in [
        (json!({ "blobTypes": ["pageBlob"] }), delete_after(1), "definition.filters.blobTypes must list"),
        (json!({ "prefixMatch": ["/docs"] }), delete_after(1), "prefixMatch[0] must begin with a container"),
        (json!({ "prefixMatches": ["docs"] }), delete_after(1), "has no field"),
        (
            json!({ "blobIndexMatch": [{ "name": "a", "op": ">", "value": "b" }] }),
            delete_after(1),
            "blobIndexMatch[0].op must be ==",
        ),
        (json!({ "prefixMatch": ["docs"], "PrefixMatch": [] }), delete_after(1), "twice"),
        (json!({}), json!({}), "definition.actions needs at least one"),
        (json!({}), json!({ "baseBlob": { "delete": {} } }), "baseBlob.delete needs exactly one"),
        (json!({}), json!({ "version": { "delete": modified(1) } }), "version.delete has no field"),
        (
            json!({}),
            json!({ "baseBlob": { "delete": { "daysAfterCreationGreaterThan": -1 } } }),
            "GreaterThan must be a number",
        ),
        (
            json!({ "blobTypes": ["appendBlob"] }),
            json!({ "baseBlob": { "tierToCool": modified(1) } }),
            "not for append blobs",
        ),
    ] {
        smalt
            .admin("POST /lifecycle?account=test")
            .json(policy(filters, actions))
            .await
            .is(400)
            .says("the rule \\\"age\\\"")
            .says(cause);
    }
    smalt.admin("POST /lifecycle?account=test").json(json!({ "rules": [] })).await.is(400).says("1 to 100");
}
