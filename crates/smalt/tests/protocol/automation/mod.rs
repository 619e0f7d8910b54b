//! What an account does by itself: events, the change feed, lifecycle rules and the static website.

mod change_feed;
mod events;
mod lifecycle;
mod management;
mod webhooks;
mod website;

use base64::prelude::*;
use serde_json::Value;

use crate::harness::TestServer;

const DAY: u64 = 24 * 60 * 60;
const TO_QUEUE: &str = "containers = ['docs']\n[[accounts.test.events]]\nname = 'all'\nqueue = 'events'\n";

impl TestServer {
    /// Lets the server work, and takes the events out of a queue.
    async fn events_in(&self, queue: &str) -> Vec<Value> {
        self.settle().await;
        // A message is visible from a few ticks after the clock's time.
        self.clock.advance(1);
        let mut events = Vec::new();
        loop {
            let taken =
                self.queue(&format!("GET /{queue}/messages?numofmessages=32&visibilitytimeout=600")).await.is(200);
            let texts = taken.all("MessageText");
            if texts.is_empty() {
                self.queue(&format!("DELETE /{queue}/messages")).await.is(204);
                return events;
            }
            events.extend(
                texts
                    .iter()
                    .map(|text| serde_json::from_slice::<Value>(&BASE64_STANDARD.decode(text).unwrap()).unwrap()),
            );
        }
    }

    /// The events in the queue `events`, each as its type, its operation and its blob's name.
    async fn heard(&self) -> Vec<String> {
        self.events_in("events").await.iter().map(brief).collect()
    }
}

fn brief(event: &Value) -> String {
    let (kind, subject) = (event["eventType"].as_str().unwrap(), event["subject"].as_str().unwrap());
    let name = subject.split_once("/blobs/").unwrap().1;
    format!("{} {} {name}", kind.trim_start_matches("Microsoft.Storage."), event["data"]["api"].as_str().unwrap())
}
