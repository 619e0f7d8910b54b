//! Importing queues and messages from Azurite.

use serde::Deserialize;
use smalt_azurite::{Imported, Instant, Piece, Row, unusable};
use smalt_protocol::Result;
use smalt_protocol::time::LATEST;
use smalt_service::{Account, Parent};
use smalt_store::{Time, Transaction};
use uuid::Uuid;

use crate::record::{Message, Queue};
use crate::wire;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageRow {
    queue_name: String,
    message_id: String,
    insertion_time: Instant,
    expiration_time: Instant,
    time_next_visible: Instant,
    dequeue_count: u32,
    persistency: Piece,
}

pub async fn import(account: &Account, row: Row<'_>) -> Result<Imported> {
    if row.collection == "$QUEUES_COLLECTION$" {
        return smalt_azurite::parent(account, row, "queues", |queue| {
            Parent::check_name(&queue.name, smalt_service::is_dns_label)
        })
        .await;
    }
    let found: MessageRow = row.parse()?;
    wire::check_length(found.persistency.count)?;
    let text = row.read(&found.persistency)?.collect::<Result<Vec<_>>>()?.concat();
    let expires = found.expiration_time.0;
    let message = Message {
        id: Uuid::try_parse(&found.message_id).map_err(unusable)?.as_bytes().to_vec(),
        inserted: found.insertion_time.0,
        expires: if Time(expires).seconds() == LATEST.seconds() { LATEST.0 } else { expires },
        visible: found.time_next_visible.0,
        dequeue_count: found.dequeue_count,
        text: String::from_utf8(text).map_err(unusable)?,
    };
    if message.has_expired(account.now()) {
        return Ok(Imported::Nothing);
    }
    let insert = async |tx: Transaction| {
        let queue = Queue::get(account, &tx, &found.queue_name).await?;
        let is_new = tx.get::<Message>(queue.message(message.visible, &message.id)).await?.is_none();
        if is_new {
            queue.insert(&tx, std::slice::from_ref(&message));
        }
        Ok(Imported::of("messages", is_new))
    };
    account.store.transact_uncontended(insert).await
}
