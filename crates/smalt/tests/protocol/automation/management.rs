//! The same features, set up through the management API.

use serde_json::json;

use super::lifecycle::{delete_after, policy};
use super::webhooks::Receiver;
use crate::blob::{list, put};
use crate::management::Manager;

const ACCOUNT: &str = "/subscriptions/11111111-0000-0000-0000-000000000000/resourceGroups/smalt/providers/Microsoft.Storage/storageAccounts/test";
const HAS_BOTH: &str = "containers = ['docs']\nqueues = ['events']";

#[tokio::test]
async fn a_subscription_is_made_read_changed_and_deleted() {
    let manager = Manager::start("", HAS_BOTH).await;
    let path = "@test/providers/Microsoft.EventGrid/eventSubscriptions/Mine";
    let queue = json!({ "endpointType": "StorageQueue", "properties": { "resourceId": ACCOUNT, "queueName": "events", "queueMessageTimeToLiveInSeconds": -1 } });
    let properties = json!({ "destination": queue, "filter": { "subjectEndsWith": ".jpg" }, "labels": ["a"], "expirationTimeUtc": "" });
    manager.set(&format!("PUT {path}"), properties).await.is(201);
    let shown = manager.properties(path).await;
    assert_eq!(
        (&shown["destination"], &shown["labels"], &shown["retryPolicy"]["maxDeliveryAttempts"]),
        (&queue, &json!(["a"]), &json!(30))
    );
    manager.ask(&format!("PATCH {path}")).json(json!({ "filter": { "subjectEndsWith": ".png" } })).await.is(201);
    for name in ["a.jpg", "a.png"] {
        put(&manager.smalt, name, "").await.is(201);
    }
    assert_eq!(manager.smalt.heard().await, ["BlobCreated PutBlob a.png"]);
    manager
        .set(&format!("PUT {path}"), json!({ "destination": { "endpointType": "EventHub" } }))
        .await
        .fails(400, "NotImplemented");
    let viewer = manager.smalt.token_for("viewer", "https://management.azure.com/").await;
    manager.ask(&format!("DELETE {path}")).bearer(&viewer).await.fails(403, "AuthorizationFailed");
    manager.ask(&format!("DELETE {path}")).await.is(200);
    manager.ask(&format!("GET {path}")).await.is(404);
}

#[tokio::test]
async fn a_system_topic_leads_to_its_accounts_subscriptions_and_only_get_full_url_shows_a_secret() {
    let (manager, receiver) = (Manager::start("", HAS_BOTH).await, Receiver::start().await);
    let topic = "/resourceGroups/team/providers/Microsoft.EventGrid/systemTopics/blobs";
    let asked = json!({ "location": "westeurope", "properties": { "source": ACCOUNT, "topicType": "Microsoft.Storage.StorageAccounts" } });
    manager.ask(&format!("PUT {topic}")).json(&asked).await.is(201);
    manager.ask(&format!("PUT {topic}2")).json(&asked).await.is(409);
    let (path, hook) = (
        format!("{topic}/eventSubscriptions/hook"),
        json!({ "endpointType": "WebHook", "properties": { "endpointUrl": receiver.url } }),
    );
    let made = manager.set(&format!("PUT {path}"), json!({ "destination": hook })).await.is(201).says("Succeeded");
    assert!(!made.text().contains("secret"));
    assert_eq!(manager.ask(&format!("POST {path}/getFullUrl")).await.json()["endpointUrl"], receiver.url);
    manager.ask("GET @test/providers/Microsoft.EventGrid/eventSubscriptions").await.says("hook");
    manager.ask(&format!("DELETE {topic}")).await.is(200);
    assert_eq!(
        manager.ask("GET @test/providers/Microsoft.EventGrid/eventSubscriptions").await.json()["value"],
        json!([])
    );
}

#[tokio::test]
async fn the_policy_and_the_change_feed_are_settings_of_the_account() {
    let (manager, path) = (Manager::start("", HAS_BOTH).await, "@test/managementPolicies/default");
    manager.ask(&format!("GET {path}")).await.fails(404, "ManagementPolicyNotFound");
    manager
        .set(&format!("PUT {path}"), json!({ "policy": policy(json!({}), json!({})) }))
        .await
        .fails(400, "InvalidManagementPolicyRule");
    manager.set(&format!("PUT {path}"), json!({ "policy": policy(json!({}), delete_after(0)) })).await.is(200);
    assert_eq!(manager.properties(path).await["policy"]["rules"][0]["enabled"], true);
    let feed = json!({ "enabled": true, "retentionInDays": 7 });
    manager.set("PUT @test/blobServices/default", json!({ "changeFeed": feed })).await.is(200);
    assert_eq!(manager.properties("@test/blobServices/default").await["changeFeed"], feed);
    put(&manager.smalt, "a", "").await.is(201);
    manager.smalt.clock.advance(1);
    manager.smalt.settle().await;
    assert!(list(&manager.smalt, "").await.all("Name").is_empty());
    manager.smalt.blob("GET /$blobchangefeed/log/00/2030/01/01/0000/00000.avro").await.is(200);
    manager.ask(&format!("DELETE {path}")).await.is(200);
    assert!(
        manager.properties("@test").await["primaryEndpoints"]["web"]
            .as_str()
            .unwrap()
            .starts_with("https://test.web.localhost:")
    );
}
